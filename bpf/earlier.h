/* When a packet meets several limits, their steps wait in the lane from the check to the charge.
 * These are called the earlier steps. The general instance checks and charges each with a call,
 * except for the packet's last limit, which verdict.h handles in place. */
#pragma once

#include "bpf/several.h"

/* Checks the next of the pending limits. False if it drops the packet. */
LB_FUNCTION int earlier_check(lb_memory memory, const struct lb_policy *policy,
			      struct lb_lane *lane, __u64 number)
{
	if (!memory || !policy || !lane)
		return true;

	const struct lb_way way = way_in_lane(LB_GENERAL, memory, policy, lane);
	struct lb_step *step = fetch_step(lane, number);
	__u64 index =
		check_index(fetch_next_limit(policy, lane->pending), number & (LB_LIMITS - 1));
	const struct lb_limit *limit = check_limit(policy, index);
	struct lb_bucket *bucket = NULL;

	/* This comes first, so that the index need not wait on the stack. */
	step->limit = (__u8)index;
	several_move_on(lane, number, step);

	__u32 reason = check_step(&way, limit, step, &bucket);

	step->reason = (__u8)reason;
	if (LB_UNLIKELY(lane->outcome.drop)) {
		count_dropped_elsewhere(memory, lane, limit, step);
		return true;
	}
	if (!check_drops(&way, limit, reason))
		return true;
	count_drop(&way, limit, step, bucket);
	return false;
}

/* Leaves one limit pending at most. False if one drops the packet. */
LB_INLINE bool earlier_check_rest(const struct lb_way *way)
{
	struct lb_lane *lane = way->lane;

	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_LIMITS && bits_several(LB_READ(lane->pending)); i++)
		if (!earlier_check(way->memory, way->policy, lane, lane->earlier_count))
			return false;
	return true;
}

/* An earlier limit has refused the packet after all, so the others give back what they charged. */
LB_INLINE void earlier_undo(const struct lb_way *way, const struct lb_limit *limit,
			    struct lb_step *step)
{
	struct lb_lane *lane = way->lane;

	charge_refund(way->memory, &lane->last);
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_LIMITS && i < LB_READ(lane->earlier_count); i++)
		charge_refund(way->memory, &lane->earlier[i]);
	count_drop(way, limit, step, table_bucket(way->memory, step->slot));
}

LB_FUNCTION int earlier_admit(lb_memory memory, const struct lb_policy *policy,
			      struct lb_lane *lane, const struct lb_limit *limit,
			      struct lb_step *step)
{
	if (!memory || !policy || !lane || !limit || !step)
		return true;

	const struct lb_way way = way_in_lane(LB_GENERAL, memory, policy, lane);

	if (!step->reason && (step->extras & LB_STEP_UNDER))
		step->reason = (__u8)parent_admit(memory, &policy->parents, lane, limit, step);
	if (!check_drops(&way, limit, step->reason))
		return true;
	earlier_undo(&way, limit, step);
	return false;
}

enum lb_charge {
	LB_CHARGED,
	LB_NEEDS_PARENT,
	LB_NEEDS_SETTLING,
};

/* Returns an enum lb_charge. */
LB_FUNCTION __u32 earlier_charge(lb_memory memory, const struct lb_policy *policy,
				 struct lb_lane *lane, __u64 number)
{
	if (!memory || !policy || !lane)
		return LB_CHARGED;

	const struct lb_way way = way_in_lane(LB_GENERAL, memory, policy, lane);
	struct lb_step *step = fetch_step(lane, number);
	const struct lb_limit *limit = check_limit(policy, step->limit);

	if (LB_UNLIKELY(step->reason))
		return LB_CHARGED;
	if (step_has_bucket(step) &&
	    LB_UNLIKELY(!charge_at_once(&way, limit, step, table_bucket(memory, step->slot))))
		return LB_NEEDS_SETTLING;
	return step->extras & LB_STEP_UNDER ? LB_NEEDS_PARENT : LB_CHARGED;
}

/* False if it drops the packet: another CPU has filled the bucket, or a parent is full. */
LB_INLINE bool earlier_settle(const struct lb_way *way, __u64 number, __u32 charge)
{
	if (LB_LIKELY(charge == LB_CHARGED))
		return true;

	struct lb_step *step = fetch_step(way->lane, number);
	const struct lb_limit *limit = check_limit(way->policy, step->limit);

	if (charge == LB_NEEDS_SETTLING)
		step->reason = (__u8)charge_until_settled(way->memory, way->lane, limit, step);
	return earlier_admit(way->memory, way->policy, way->lane, limit, step);
}

/* Charges and counts them all. False if one drops the packet after all. */
LB_INLINE bool earlier_pass_all(const struct lb_way *way)
{
	struct lb_lane *lane = way->lane;

	if (several_pass(way->memory, way->policy, lane))
		return true;
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_LIMITS && i < LB_READ(lane->earlier_count); i++)
		if (i >= LB_READ(lane->charged_count) &&
		    !earlier_settle(way, i, earlier_charge(way->memory, way->policy, lane, i)))
			return false;
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_LIMITS && i < LB_READ(lane->earlier_count); i++) {
		struct lb_step *step = fetch_step(lane, i);

		count_pass(way, check_limit(way->policy, step->limit), step, step->reason);
	}
	return true;
}
