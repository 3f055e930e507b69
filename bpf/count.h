/* Counting is the last pass of a packet over one limit. It adds the packet to the limit's counters
 * and to the bucket's drops, and tells the features what became of it. */
#pragma once

#include "bpf/check.h"
#include "bpf/feature/fragment.h"
#include "bpf/tally.h"

/* `refused` is the limit's count of drops, or of the drops that it would have made. */
LB_INLINE void count_refusal(const struct lb_way *way, const struct lb_limit *limit,
			     struct lb_step *step, struct lb_bucket *bucket,
			     struct lb_tally *refused)
{
	const struct lb_packet *packet = way->packet;
	__u64 serial = refused->packets;

	tally_add(refused, packet);
	if (!bucket)
		return;
	if (LB_UNLIKELY(!record_drops(bucket, step->history, packet->segments, serial)))
		record_carry(way->memory, bucket, step->slot, step->history, packet->segments);
	if (way_is_general(way) && LB_UNLIKELY(limit->flags & LB_AT_REFUSAL))
		features_at_refusal(way->memory, way->lane, bucket, limit, step);
}

LB_INLINE void count_drop(const struct lb_way *way, const struct lb_limit *limit,
			  struct lb_step *step, struct lb_bucket *bucket)
{
	way->outcome->drop = true;
	way->outcome->reason = step->reason;
	way->outcome->limit_id = limit->id;
	if (LB_UNLIKELY(way_extras(way, step, LB_STEP_LABELLED)))
		usage_count(way->memory, way->packet, step, true);
	if (way_uses_lane(way) && LB_UNLIKELY(way->packet->is_first_fragment))
		fragment_note(way->memory, way->lane);
	count_refusal(way, limit, step, bucket, &tally_cell(way->memory, limit)->counters.dropped);
}

LB_FUNCTION int count_would_drop(lb_memory memory, struct lb_lane *lane,
				 const struct lb_limit *limit, struct lb_step *step, __u32 reason)
{
	if (!memory || !lane || !limit || !step)
		return 0;

	const struct lb_way way = way_in_lane(LB_GENERAL, memory, NULL, lane);

	step->reason = (__u8)reason;
	if (!lane->outcome.reason) {
		lane->outcome.reason = step->reason;
		lane->outcome.limit_id = limit->id;
	}
	count_refusal(&way, limit, step, table_bucket(memory, step->slot),
		      &tally_cell(memory, limit)->counters.would_drop);
	return 0;
}

/* Under --count-dropped, a limit is also charged for packets that another limit has dropped. This
 * is called once such a packet has been checked. If it overflows the bucket, that begins a ban as
 * usual. The limit that dropped the packet is marked, so that it is not charged. */
LB_FUNCTION int count_dropped_elsewhere(lb_memory memory, struct lb_lane *lane,
					const struct lb_limit *limit, struct lb_step *step)
{
	if (!memory || !lane || !limit || !step)
		return 0;
	if (limit->id == lane->outcome.limit_id)
		step->reason = LB_STEP_LAPSED;
	if (step->reason == LB_REASON_FULL || step->reason == LB_REASON_UNPROVED)
		features_at_overflow(memory, lane, table_bucket(memory, step->slot), limit, step);
	return 0;
}

LB_INLINE void count_passed(const struct lb_way *way, const struct lb_limit *limit)
{
	tally_add(&tally_cell(way->memory, limit)->counters.passed, way->packet);
}

/* Counts a packet that passes. If `reason` is set, the limit is a dry run that would
 * have dropped it. */
LB_INLINE void count_pass(const struct lb_way *way, const struct lb_limit *limit,
			  struct lb_step *step, __u32 reason)
{
	if (LB_UNLIKELY(reason == LB_STEP_LAPSED))
		return;
	count_passed(way, limit);
	if (LB_UNLIKELY(reason))
		count_would_drop(way->memory, way->lane, limit, step, reason);
	if (LB_UNLIKELY((limit->flags & LB_AT_PASS) | step->extras))
		features_at_pass(way->memory, way->lane, limit, step);
}

/* Counts a packet that passes, for limits that only count. */
LB_INLINE void count_only(const struct lb_way *way, __u64 limits)
{
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_ONLY_COUNTING_LIMITS && limits; i++, limits &= limits - 1)
		count_passed(way, check_limit(way->policy, bits_lowest_index(limits)));
}
