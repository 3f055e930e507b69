/* A packet that meets several limits gives them to the instance LB_SEVERAL (way.h) first. That goes
 * through them in two loops with no call, for as long as it can. earlier.h and verdict.h carry on
 * from where it stops. */
#pragma once

#include "bpf/charge.h"
#include "bpf/count.h"
#include "bpf/fetch.h"

/* Takes the step's limit from those that are pending. */
LB_INLINE void several_move_on(struct lb_lane *lane, __u64 number, const struct lb_step *step)
{
	lane->pending ^= 1ULL << (step->limit & (LB_LIMITS - 1));
	lane->earlier_count = (__u8)(number + 1);
}

/* Checks the first of the pending limits, which may be all. False if one drops the packet. */
LB_FUNCTION int several_check(lb_memory memory, const struct lb_policy *policy,
			      struct lb_lane *lane)
{
	if (!memory || !policy || !lane)
		return true;
	fetch_ahead(memory, policy, lane);
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_FETCHED_LIMITS && LB_READ(lane->pending); i++) {
		const struct lb_way way = way_in_loop(memory, policy, lane);
		struct lb_step *step = fetch_step(way.lane, i);
		__u64 index = step->limit & (LB_LIMITS - 1);
		const struct lb_limit *limit = check_limit(way.policy, index);
		struct lb_bucket *bucket = NULL;

		if (!(way.policy->quick >> index & 1))
			break;

		__u32 reason = check_step(&way, limit, step, &bucket);

		if (LB_UNLIKELY(reason == LB_STEP_HANDED_OVER))
			break;
		step->reason = (__u8)reason;
		several_move_on(way.lane, i, step);
		way.lane->quick_count = (__u8)(i + 1);
		if (LB_UNLIKELY(check_drops(&way, limit, reason))) {
			count_drop(&way, limit, step, bucket);
			return false;
		}
	}
	return true;
}

/* Charges the steps that several_check() made, up to the first that needs more than one try.
 * Returns whether that was all the earlier steps. It has then counted the packet for them too. */
LB_FUNCTION int several_pass(lb_memory memory, const struct lb_policy *policy, struct lb_lane *lane)
{
	if (!memory || !policy || !lane)
		return false;
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_FETCHED_LIMITS && i < LB_READ(lane->quick_count); i++) {
		const struct lb_way way = way_in_loop(memory, policy, lane);
		struct lb_step *step = fetch_step(way.lane, i);

		if (step->reason || (step_has_bucket(step) &&
				     !charge_at_once(&way, check_limit(way.policy, step->limit),
						     step, table_bucket(way.memory, step->slot))))
			return false;
		way.lane->charged_count = (__u8)(i + 1);
	}
	if (lane->charged_count != lane->earlier_count)
		return false;
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_FETCHED_LIMITS && i < LB_READ(lane->charged_count); i++) {
		const struct lb_way way = way_in_loop(memory, policy, lane);

		count_passed(&way, check_limit(way.policy, way.lane->earlier[i].limit));
	}
	return true;
}
