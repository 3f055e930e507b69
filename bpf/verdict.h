/* The one way that a parsed packet takes. It is matched against the limits and the allows. Then it
 * goes over the matching limits three times: to check them all, to charge them all, and to count.
 * The first limit that refuses it ends the way, and gets the blame. A dry run takes the
 * same way, but its refusal is only counted.
 *
 * The limit that is checked last is charged first, while its bucket is at hand. The others, called
 * the earlier ones, are each checked and charged by a call. */
#pragma once

#include "bpf/charge.h"
#include "bpf/count.h"
#include "bpf/feature/allow.h"
#include "bpf/feature/manual_ban.h"
#include "bpf/feature/top.h"
#include "bpf/fetch.h"

/* What comes before the limits, for an unusual frame or an interface with other duties. Returns
 * whether that has settled the outcome. */
LB_FUNCTION int verdict_before_limits(lb_memory memory, const struct lb_policy *policy,
				      struct lb_lane *lane)
{
	if (!memory || !policy || !lane)
		return false;

	struct lb_interface_counters *counters = &memory_counters(memory)->interface;
	const struct lb_packet *packet = &lane->packet;

	lane->matched = 0;
	if (packet->exempt) {
		tally_add(&counters->exempt, packet);
		return true;
	}
	if (packet->kind == LB_KIND_FRAGMENT)
		tally_add(&counters->fragments, packet);
	else if (packet->unread)
		tally_add(&counters->truncated, packet);
	if (memory_control(memory)->is_watched)
		top_sample(memory, lane);
	if (memory_control(memory)->has_bans && manual_ban_settles(memory, policy, lane))
		return true;
	if (packet->is_first_fragment)
		fragment_note(memory, lane);
	if (packet->kind != LB_KIND_FRAGMENT || !fragment_follows_first(memory, policy, lane))
		return false;
	lane->notes = 0;
	clock_begin(memory);
	if (policy->counting_dropped)
		lane->matched = match_limits(memory, policy, packet);
	return true;
}

/* Narrowest first, and dry runs after all the others, so that they see only what those let by. */
LB_INLINE __u64 verdict_next_limit(const struct lb_policy *policy, __u64 pending)
{
	__u64 candidates = (pending & ~policy->dry_runs) ?: pending;

	return candidates & -candidates;
}

LB_INLINE struct lb_step *verdict_earlier_step(struct lb_lane *lane, __u64 number)
{
	struct lb_step *step = &lane->earlier[number & (LB_LIMITS - 1)];

	LB_OPAQUE(step);
	return step;
}

LB_INLINE bool verdict_is_drop(const struct lb_limit *limit, __u32 reason)
{
	return reason && reason != LB_STEP_LAPSED && !(limit->flags & LB_LIMIT_DRY_RUN);
}

/* Checks the next of the pending limits. False if it drops the packet. */
LB_FUNCTION int verdict_check_earlier(lb_memory memory, const struct lb_policy *policy,
				      struct lb_lane *lane, __u64 number)
{
	if (!memory || !policy || !lane)
		return true;

	struct lb_step *step = verdict_earlier_step(lane, number);
	__u64 bit = verdict_next_limit(policy, lane->pending);
	__u64 index = check_index(bit, number & (LB_LIMITS - 1));
	const struct lb_limit *limit = check_limit(policy, index);
	struct lb_bucket *bucket = NULL;

	lane->pending ^= bit;
	lane->earlier_count = (__u16)(number + 1);

	__u32 reason = check_step(memory, policy, lane, limit, step, &bucket);

	step->limit = (__u8)index;
	step->reason = (__u8)reason;
	if (LB_UNLIKELY(lane->outcome.drop)) {
		count_dropped_elsewhere(memory, lane, limit, step);
		return true;
	}
	if (!verdict_is_drop(limit, reason))
		return true;
	count_drop(memory, lane, limit, step, bucket);
	return false;
}

/* An earlier limit has refused the packet after all, so the others give back what they charged. */
LB_INLINE void verdict_undo(lb_memory memory, struct lb_lane *lane, const struct lb_limit *limit,
			    struct lb_step *step)
{
	charge_refund(memory, &lane->last);
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_LIMITS && i < LB_READ(lane->earlier_count); i++)
		charge_refund(memory, &lane->earlier[i]);
	count_drop(memory, lane, limit, step, table_bucket(memory, step->slot));
}

LB_FUNCTION int verdict_admit_earlier(lb_memory memory, const struct lb_policy *policy,
				      struct lb_lane *lane, const struct lb_limit *limit,
				      struct lb_step *step)
{
	if (!memory || !policy || !lane || !limit || !step)
		return true;
	if (!step->reason && (step->extras & LB_STEP_UNDER))
		step->reason = (__u8)parent_admit(memory, &policy->parents, lane, limit, step);
	if (!verdict_is_drop(limit, step->reason))
		return true;
	verdict_undo(memory, lane, limit, step);
	return false;
}

enum lb_charge {
	LB_CHARGED,
	LB_NEEDS_PARENT,
	LB_NEEDS_SETTLING,
};

/* Returns an enum lb_charge. */
LB_FUNCTION int verdict_charge_earlier(lb_memory memory, const struct lb_policy *policy,
				       struct lb_lane *lane, __u64 number)
{
	if (!memory || !policy || !lane)
		return LB_CHARGED;

	struct lb_step *step = verdict_earlier_step(lane, number);
	const struct lb_limit *limit = check_limit(policy, step->limit);

	if (LB_UNLIKELY(step->reason))
		return LB_CHARGED;
	if (step_has_bucket(step) && LB_UNLIKELY(!charge_at_once(memory, lane, limit, step,
								 table_bucket(memory, step->slot))))
		return LB_NEEDS_SETTLING;
	return step->extras & LB_STEP_UNDER ? LB_NEEDS_PARENT : LB_CHARGED;
}

/* False if it drops the packet: another CPU has filled the bucket, or a parent is full. */
LB_INLINE bool verdict_settle_earlier(lb_memory memory, const struct lb_policy *policy,
				      struct lb_lane *lane, __u64 number, int charge)
{
	struct lb_step *step = verdict_earlier_step(lane, number);
	const struct lb_limit *limit = check_limit(policy, step->limit);

	if (charge == LB_NEEDS_SETTLING)
		step->reason = (__u8)charge_until_settled(memory, lane, limit, step);
	return verdict_admit_earlier(memory, policy, lane, limit, step);
}

/* Leaves only the last limit pending. */
LB_INLINE bool verdict_check_all_earlier(lb_memory memory, const struct lb_policy *policy,
					 struct lb_lane *lane)
{
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_LIMITS && bits_several(lane->pending); i++)
		if (!verdict_check_earlier(memory, policy, lane, i))
			return false;
	return true;
}

LB_INLINE bool verdict_pass_all_earlier(lb_memory memory, const struct lb_policy *policy,
					struct lb_lane *lane)
{
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_LIMITS && i < LB_READ(lane->earlier_count); i++) {
		int charge = verdict_charge_earlier(memory, policy, lane, i);

		if (charge != LB_CHARGED &&
		    !verdict_settle_earlier(memory, policy, lane, i, charge))
			return false;
	}
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_LIMITS && i < LB_READ(lane->earlier_count); i++) {
		struct lb_step *step = verdict_earlier_step(lane, i);

		count_pass(memory, lane, check_limit(policy, step->limit), step, step->reason);
	}
	return true;
}

/* --count-dropped: such a limit is charged for a packet that another has dropped. */
LB_INLINE void verdict_charge_dropped(lb_memory memory, const struct lb_policy *policy,
				      struct lb_lane *lane)
{
	lane->pending = lane->matched & policy->counting_dropped;
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_LIMITS && LB_READ(lane->pending); i++) {
		verdict_check_earlier(memory, policy, lane, 0);
		if (verdict_charge_earlier(memory, policy, lane, 0) == LB_NEEDS_SETTLING)
			charge_until_settled(memory, lane,
					     check_limit(policy, lane->earlier->limit),
					     lane->earlier);
	}
}

LB_INLINE void verdict_of_limits(lb_memory memory, const struct lb_policy *policy,
				 struct lb_lane *lane)
{
	__u64 limits = match_limits(memory, policy, &lane->packet), index = 0;

	lane->matched = limits;
	if (!limits)
		return;
	if (LB_UNLIKELY(policy->allows) && allow_may_cover(policy, &lane->packet) &&
	    allow_covers(memory, policy, lane)) {
		tally_add(&memory_counters(memory)->interface.allowed, &lane->packet);
		return;
	}
	lane->notes = 0;
	clock_begin(memory);
	if (LB_UNLIKELY(limits != 1)) {
		lane->pending = limits;
		if (bits_several(limits & policy->scattered))
			fetch_ahead(memory, policy, lane, limits & policy->scattered);
		if (!verdict_check_all_earlier(memory, policy, lane))
			return;
		index = check_index(lane->pending, lane->earlier_count & (LB_LIMITS - 1));
	}

	const struct lb_limit *limit = check_limit(policy, index);
	struct lb_step *step = &lane->last;
	struct lb_bucket *bucket = NULL;
	__u32 reason = check_step(memory, policy, lane, limit, step, &bucket);

	if (!reason && LB_LIKELY(step_has_bucket(step)) &&
	    LB_UNLIKELY(!charge_at_once(memory, lane, limit, step, bucket))) {
		reason = charge_until_settled(memory, lane, limit, step);
		bucket = table_bucket(memory, step->slot);
	}
	if (!reason && LB_UNLIKELY(step->extras & LB_STEP_UNDER))
		reason = parent_admit(memory, &policy->parents, lane, limit, step);
	if (verdict_is_drop(limit, reason)) {
		step->reason = (__u8)reason;
		count_drop(memory, lane, limit, step, bucket);
	} else if (LB_LIKELY(!lane->earlier_count) ||
		   verdict_pass_all_earlier(memory, policy, lane)) {
		count_pass(memory, lane, limit, step, reason);
	}
}

/* Judges lane->packet, and leaves the result in lane->outcome. A frame is usual if parse_common()
 * could read it. */
LB_INLINE void verdict_decide(lb_memory memory, const struct lb_policy *policy,
			      struct lb_lane *lane, bool is_usual)
{
	lane->outcome.whole = 0;
	if (LB_LIKELY(is_usual && !memory_control(memory)->duties) ||
	    !verdict_before_limits(memory, policy, lane))
		verdict_of_limits(memory, policy, lane);
	if (LB_UNLIKELY(policy->counting_dropped) && lane->outcome.drop)
		verdict_charge_dropped(memory, policy, lane);
}
