/* Counting is the last pass of a packet over one limit. It adds the packet to the limit's counters
 * and to the bucket's drops, and tells the features what became of it. */
#pragma once

#include "bpf/check.h"
#include "bpf/feature/fragment.h"
#include "bpf/tally.h"

/* `refused` is the limit's count of drops, or of the drops that it would have made. */
LB_INLINE void count_refusal(lb_memory memory, struct lb_lane *lane, const struct lb_limit *limit,
			     struct lb_step *step, struct lb_bucket *bucket,
			     struct lb_tally *refused)
{
	const struct lb_packet *packet = &lane->packet;
	__u64 serial = refused->packets;

	tally_add(refused, packet);
	if (!bucket)
		return;
	if (LB_UNLIKELY(!record_drops(bucket, step->history, packet->segments, serial)))
		record_carry(memory, bucket, step, packet->segments);
	if (LB_UNLIKELY(limit->flags & LB_AT_REFUSAL))
		features_at_refusal(memory, lane, bucket, limit, step);
}

LB_INLINE void count_drop(lb_memory memory, struct lb_lane *lane, const struct lb_limit *limit,
			  struct lb_step *step, struct lb_bucket *bucket)
{
	lane->outcome.drop = true;
	lane->outcome.reason = step->reason;
	lane->outcome.limit_id = limit->id;
	if (LB_UNLIKELY(step->extras & LB_STEP_LABELLED))
		usage_count(memory, &lane->packet, step, true);
	if (LB_UNLIKELY(lane->packet.is_first_fragment))
		fragment_note(memory, lane);
	count_refusal(memory, lane, limit, step, bucket,
		      &tally_cell(memory, limit)->counters.dropped);
}

LB_FUNCTION int count_would_drop(lb_memory memory, struct lb_lane *lane,
				 const struct lb_limit *limit, struct lb_step *step, __u32 reason)
{
	if (!memory || !lane || !limit || !step)
		return 0;
	step->reason = (__u8)reason;
	if (!lane->outcome.reason) {
		lane->outcome.reason = step->reason;
		lane->outcome.limit_id = limit->id;
	}
	count_refusal(memory, lane, limit, step, table_bucket(memory, step->slot),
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
	if (step->reason == LB_REASON_FULL)
		features_at_overflow(memory, table_bucket(memory, step->slot), limit, step);
	return 0;
}

/* Counts a packet that passes. If `reason` is set, the limit is a dry run that would
 * have dropped it. */
LB_INLINE void count_pass(lb_memory memory, struct lb_lane *lane, const struct lb_limit *limit,
			  struct lb_step *step, __u32 reason)
{
	if (LB_UNLIKELY(reason == LB_STEP_LAPSED))
		return;
	tally_add(&tally_cell(memory, limit)->counters.passed, &lane->packet);
	if (LB_UNLIKELY(reason))
		count_would_drop(memory, lane, limit, step, reason);
	if (LB_UNLIKELY((limit->flags & LB_AT_PASS) | step->extras))
		features_at_pass(memory, lane, limit, step);
}
