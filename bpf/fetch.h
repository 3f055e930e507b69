/* A bucket is seldom in the CPU's cache, and waiting for it takes longer than all the rest of a
 * limit's work. So a packet that meets several limits first works out where their buckets are, and
 * reads one word of each line that it will need. Those waits overlap, where the checks would wait
 * one after another. */
#pragma once

#include "bpf/check.h"

/* The verifier goes through each turn of a loop, so only the first limits of a packet get this,
 * and the instance LB_SEVERAL. */
#define LB_FETCHED_LIMITS 6

/* Narrowest first, and dry runs after all the others, so that they see only what those let by. */
LB_INLINE __u64 fetch_next_limit(const struct lb_policy *policy, __u64 pending)
{
	__u64 candidates = (pending & ~policy->dry_runs) ?: pending;

	return candidates & -candidates;
}

LB_INLINE struct lb_step *fetch_step(struct lb_lane *lane, __u64 number)
{
	struct lb_step *step = &lane->earlier[number & (LB_LIMITS - 1)];

	LB_OPAQUE(step);
	return step;
}

LB_INLINE void fetch_lines(const struct lb_way *way, const struct lb_limit *limit,
			   struct lb_step *step)
{
	struct lb_trace trace;

	if (LB_UNLIKELY((limit->flags & (LB_LIMIT_FAIR | LB_LIMIT_ONE_SOURCE)) == LB_LIMIT_FAIR)) {
		if (fair_trace(way->memory, limit, way->packet, &trace))
			(void)LB_READ(trace.set->acquaintances[0]);
		return;
	}
	step->terms.cost = limit->terms.cost;
	check_place(way->memory, limit, way->packet, step);

	const struct lb_set *set = memory_set(way->memory, step->near);

	if (set)
		(void)LB_READ(set->ways[0].word);
	/* If the last packet's key was new, as in a forged flood, this one's may well be new too.
	 */
	if (LB_UNLIKELY(step->slot == LB_NO_SLOT))
		(void)spill_is_live(way->memory, step);
}

/* Gives each of the first steps its limit and its place. */
LB_INLINE void fetch_ahead(lb_memory memory, const struct lb_policy *policy, struct lb_lane *lane)
{
	__u64 limits = lane->pending;

	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_FETCHED_LIMITS && limits; i++) {
		const struct lb_way turn = way_in_loop(memory, policy, lane);
		__u64 bit = fetch_next_limit(turn.policy, limits), index = check_index(bit, i);
		struct lb_step *step = fetch_step(turn.lane, i);

		limits ^= bit;
		step->limit = (__u8)index;
		fetch_lines(&turn, check_limit(turn.policy, index), step);
	}
}
