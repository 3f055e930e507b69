/* Most packets are everyday TCP or UDP, and meet one limit with a bucket or none. This is their
 * way, with the instances LB_SOLE and LB_ALONE (way.h). The packet and its step are local variables
 * that no function sees, so the compiler keeps them in registers as far as it can, and drops the
 * fields that nothing reads. */
#pragma once

#include "bpf/charge.h"
#include "bpf/count.h"
#include "bpf/feature/allow.h"
#include "bpf/parse/parse.h"

enum lb_quick_verdict {
	LB_QUICK_PASS,
	LB_QUICK_DROP,
	/* These two hand the packet over to verdict_decide(). After the first, no allow covers it,
	 * and lb_lane_own.matched has the limits that it meets. */
	LB_QUICK_MATCHED,
	LB_QUICK_UNMATCHED,
	LB_QUICK_NEW_KEY, /* for quick_conclude() */
	/* These two do not leave this file. */
	LB_QUICK_LOCATED, /* the step knows where its bucket is */
	LB_QUICK_COUNT,	  /* it passes, and the limits that only count have yet to see it */
};

/* A packet that is handed over has been parsed for nothing. So once a lane has handed over this
 * many in a row, as under a flood that meets several limits, it tries only one in LB_QUICK_RETRY.
 */
#define LB_QUICK_PATIENCE 8
#define LB_QUICK_RETRY 64

/* The instance that a packet starts in. */
LB_INLINE enum lb_instance quick_pick(lb_memory memory, const struct lb_policy *policy,
				      __u32 direction)
{
	__u32 run = memory_counters(memory)->own.general_run;

	if (memory_control(memory)->duties || (run >= LB_QUICK_PATIENCE && run % LB_QUICK_RETRY))
		return LB_GENERAL;
	return policy->sole_limits[direction & 1] ? LB_SOLE : LB_ALONE;
}

LB_INLINE bool quick_is_final(__u32 verdict)
{
	return verdict <= LB_QUICK_DROP;
}

/* Finds the one limit that needs a step, among those that the packet meets. */
LB_INLINE enum lb_quick_verdict quick_match(const struct lb_way *way, __u64 *index)
{
	const struct lb_policy *policy = way->policy;
	const struct lb_packet *packet = way->packet;

	if (way->instance == LB_SOLE) {
		*index = policy->sole_limits[direction_of(packet)] - 1U;
		return LB_QUICK_LOCATED;
	}

	__u64 limits = policy->directions[direction_of(packet)];

	if (policy->fields) {
		limits =
			match_tables(&policy->limit_matcher, packet, policy->fields, false, limits);
		if (limits & policy->searched)
			return LB_QUICK_UNMATCHED;
	}
	if (!limits)
		return LB_QUICK_PASS;
	if (allow_may_cover(way))
		return LB_QUICK_UNMATCHED;
	memory_counters(way->memory)->own.matched = limits;

	__u64 judging = limits & ~policy->only_counting;

	if (judging & (~policy->quick | (judging - 1)))
		return LB_QUICK_MATCHED;
	if (!judging)
		return LB_QUICK_COUNT;
	*index = check_index(judging, 0);
	return LB_QUICK_LOCATED;
}

/* All the work that reads the packet's fields. */
LB_INLINE enum lb_quick_verdict quick_begin(const struct lb_way *way, const struct lb_limit **limit,
					    struct lb_step *step)
{
	__u64 index;
	enum lb_quick_verdict verdict = quick_match(way, &index);

	if (verdict != LB_QUICK_LOCATED)
		return verdict;
	*limit = check_limit(way->policy, index);
	memory_counters(way->memory)->own.limit = (__u32)index;
	clock_begin(way->memory);

	__u32 stop = check_begin(way, *limit, step);

	if (LB_LIKELY(!stop))
		return LB_QUICK_LOCATED;
	return stop == LB_STEP_LAPSED ? LB_QUICK_COUNT : LB_QUICK_MATCHED;
}

/* Taking a slot is as much code as all the rest. So the instances leave that to one function, which
 * runs after them, and does not add to their stack. */
LB_INLINE void quick_leave_new_key(const struct lb_way *way, const struct lb_step *step)
{
	struct lb_lane_own *own = &memory_counters(way->memory)->own;

	if (way->instance == LB_SOLE)
		own->matched = 0;
	own->bytes = way->packet->bytes;
	own->cost = (__u32)step->cost;
	own->hash = step->hash;
}

_Static_assert(LB_NAME_AT_ONCE_COST < 1ULL << 32, "lb_lane_own.cost holds it");

/* Returns an enum lb_quick_verdict. */
LB_FUNCTION __u32 quick_admit_new_key(lb_memory memory, const struct lb_policy *policy)
{
	if (!memory || !policy)
		return LB_QUICK_UNMATCHED;

	const struct lb_lane_own *own = &memory_counters(memory)->own;
	const struct lb_limit *limit = check_limit(policy, own->limit);
	struct lb_step step = {.terms = limit->terms,
			       .now = clock_last(memory),
			       .need = own->cost,
			       .cost = own->cost,
			       .hash = own->hash,
			       .near = key_near_set(memory_hashing(memory), own->hash)};

	if (charge_pour(memory, limit, &step, NULL) != LB_POURED)
		return LB_QUICK_UNMATCHED;

	const struct lb_packet packet = {.segments = 1, .bytes = own->bytes};
	const struct lb_way way = {LB_ALONE, memory, policy, &packet, NULL, NULL};

	count_passed(&way, limit);
	count_only(&way);
	return LB_QUICK_PASS;
}

LB_INLINE enum lb_quick_verdict
quick_judge_bucket(const struct lb_way *way, const struct lb_limit *limit, struct lb_step *step)
{
	const enum lb_quick_verdict handed_over =
		way->instance == LB_SOLE ? LB_QUICK_UNMATCHED : LB_QUICK_MATCHED;
	struct lb_bucket *bucket = NULL;
	__u32 reason = check_finish(way, limit, step, &bucket);

	if (reason == LB_STEP_HANDED_OVER)
		return handed_over;
	if (reason) {
		/* `lbctl monitor` wants the whole packet. */
		if (LB_UNLIKELY(step->now < memory_control(way->memory)->listen_until))
			return handed_over;
		step->reason = (__u8)reason;
		if (check_drops(way, limit, reason)) {
			count_drop(way, limit, step, bucket);
			return LB_QUICK_DROP;
		}
		count_dry_refusal(way, limit, step, bucket);
	} else if (step_has_bucket(step)) {
		charge_prepare(way, limit, step);
		if (LB_UNLIKELY(!bucket)) {
			if ((limit->flags & LB_LIMIT_TOTAL) || charge_must_name(step))
				return handed_over;
			quick_leave_new_key(way, step);
			return LB_QUICK_NEW_KEY;
		}
		if (charge_pour(way->memory, limit, step, bucket) != LB_POURED)
			return handed_over;
	}
	count_passed(way, limit);
	return LB_QUICK_COUNT;
}

/* Takes what quick_begin() returned. */
LB_INLINE enum lb_quick_verdict quick_finish(const struct lb_way *way,
					     enum lb_quick_verdict verdict,
					     const struct lb_limit *limit, struct lb_step *step)
{
	if (verdict == LB_QUICK_LOCATED)
		verdict = quick_judge_bucket(way, limit, step);
	if (verdict != LB_QUICK_COUNT)
		return verdict;
	if (way->instance != LB_SOLE)
		count_only(way);
	return LB_QUICK_PASS;
}

/* Takes a packet of one segment that parse_common() has read. */
LB_INLINE enum lb_quick_verdict quick_judge(const struct lb_way *way)
{
	const struct lb_limit *limit = NULL;
	struct lb_step step = {0};
	enum lb_quick_verdict verdict = quick_begin(way, &limit, &step);

	return quick_finish(way, verdict, limit, &step);
}

LB_INLINE bool quick_parse(const struct lb_frame *frame, enum lb_family family,
			   struct lb_packet *packet)
{
	/* In XDP, a packet may go on past the first buffer. */
	if (!parse_common(frame, 1U << family, packet) || packet->bytes > frame->length)
		return false;
	parse_size(frame, packet);
	return true;
}

/* The same for a frame. Each family gets a copy of the first half, which knows the family. */
LB_INLINE enum lb_quick_verdict quick_judge_frame(enum lb_instance instance, lb_memory memory,
						  const struct lb_policy *policy,
						  const struct lb_frame *frame)
{
	struct lb_outcome unread = {0};
	struct lb_packet packet;
	const struct lb_way way = {instance, memory, policy, &packet, &unread, NULL};
	const struct lb_limit *limit = NULL;
	struct lb_step step = {0};
	enum lb_quick_verdict verdict;

	if (!memory || !policy || frame->segment_size)
		return LB_QUICK_UNMATCHED;
	if (LB_LIKELY(quick_parse(frame, LB_IPV4, &packet)))
		verdict = quick_begin(&way, &limit, &step);
	else if (quick_parse(frame, LB_IPV6, &packet))
		verdict = quick_begin(&way, &limit, &step);
	else
		return LB_QUICK_UNMATCHED;
	return quick_finish(&way, verdict, limit, &step);
}

/* Takes what an instance returned, or LB_QUICK_UNMATCHED if none has run. */
LB_INLINE __u32 quick_conclude(lb_memory memory, const struct lb_policy *policy, __u32 verdict)
{
	struct lb_lane_own *own = &memory_counters(memory)->own;

	if (verdict == LB_QUICK_NEW_KEY)
		verdict = quick_admit_new_key(memory, policy);
	own->general_run = quick_is_final(verdict) ? 0 : own->general_run + 1;
	return verdict;
}
