/* A bucket is seldom in the CPU's cache, and waiting for it takes longer than all the rest of a
 * limit's work. So a packet that meets several limits first reads one word of each line that it
 * will need, and uses none of them. Those waits overlap, where the checks would wait one after
 * another. Nothing here changes a verdict. */
#pragma once

#include "bpf/check.h"

/* A CPU looks no further ahead than this many limits' hashing. */
#define LB_FETCHED_LIMITS 4

LB_INLINE void fetch_lines(lb_memory memory, const struct lb_limit *limit, struct lb_lane *lane)
{
	struct lb_trace trace;

	if (limit->flags & LB_LIMIT_FAIR) {
		if (fair_trace(memory, limit, &lane->packet, &trace))
			(void)LB_READ(trace.set->acquaintances[0]);
		return;
	}
	lane->last.terms = limit->terms;
	check_place(memory, limit, &lane->packet, &lane->last);

	const struct lb_set *set = memory_set(memory, lane->last.near);

	if (set)
		(void)LB_READ(set->ways[0].word);
}

LB_FUNCTION int fetch_ahead(lb_memory memory, const struct lb_policy *policy, struct lb_lane *lane,
			    __u64 limits)
{
	if (!memory || !policy || !lane)
		return 0;
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_FETCHED_LIMITS && limits; i++, limits &= limits - 1)
		fetch_lines(memory, check_limit(policy, check_index(limits & -limits, i)), lane);
	return 0;
}
