/* The instance LB_SOLE (way.h) takes everyday TCP and UDP that meets no limit, or only one that can
 * refuse it. The packet and its step are local variables that no function sees. So the compiler
 * keeps them in registers as far as it can, and drops the fields that nothing reads. */
#pragma once

#include "bpf/charge.h"
#include "bpf/count.h"
#include "bpf/feature/allow.h"
#include "bpf/parse/parse.h"

enum lb_sole_verdict {
	LB_SOLE_PASS,
	LB_SOLE_DROP,
	LB_SOLE_HANDED_OVER,
	LB_SOLE_GOES_ON,
};

/* What sole_begin() leaves for sole_finish(). */
struct lb_sole {
	const struct lb_limit *limit;
	__u64 counting; /* the packet's other limits, which only count */
	struct lb_step step;
};

/* Whether the packet is known to be of a connection, without asking the kernel. */
typedef bool lb_connection_test(const struct lb_packet *packet);

/* A packet that is handed over is parsed twice. So after this many in a row, as under a flood or
 * where every packet is a customer's, only one packet in so many more is tried. */
#define LB_SOLE_PATIENCE 8
#define LB_SOLE_PAUSE 64

LB_INLINE __u32 *sole_hand_overs(lb_memory memory, __u32 direction)
{
	return &memory_counters(memory)->own.hand_overs[direction & 1];
}

LB_INLINE bool sole_is_worth_trying(lb_memory memory, const struct lb_policy *policy,
				    __u32 direction)
{
	__u32 *hand_overs = sole_hand_overs(memory, direction);

	if (!policy->directions[direction & 1] || memory_control(memory)->duties)
		return false;
	return LB_LIKELY(*hand_overs < LB_SOLE_PATIENCE) || ++*hand_overs % LB_SOLE_PAUSE == 0;
}

/* Returns the verdict that it is given. */
LB_INLINE enum lb_sole_verdict sole_note(lb_memory memory, __u32 direction,
					 enum lb_sole_verdict verdict)
{
	__u32 *hand_overs = sole_hand_overs(memory, direction);

	*hand_overs = verdict == LB_SOLE_HANDED_OVER ? *hand_overs + 1 : 0;
	return verdict;
}

/* Charges a new key that found no room in its near set. That is as much code as all the rest, so it
 * is a function, which makes a step of its own. Returns whether the packet is charged. */
LB_FUNCTION int sole_charge_far(lb_memory memory, const struct lb_limit *limit, __u64 hash,
				__u64 cost)
{
	if (!memory || !limit || (limit->flags & LB_LIMIT_TOTAL))
		return false;

	struct lb_step step = {.terms = limit->terms,
			       .now = clock_last(memory),
			       .need = cost,
			       .cost = cost,
			       .hash = hash,
			       .near = key_near_set(memory_hashing(memory), hash),
			       .slot = LB_NO_SLOT};

	return !charge_must_name(&step) && charge_pour(memory, limit, &step, NULL) == LB_POURED;
}

/* All the work that reads the packet's fields. */
LB_INLINE enum lb_sole_verdict sole_begin(const struct lb_way *way,
					  lb_connection_test *is_connected, struct lb_sole *sole)
{
	const struct lb_policy *policy = way->policy;
	__u64 limits = policy->directions[direction_of(way->packet)];

	if (policy->fields) {
		limits = match_everyday(&policy->limit_matcher, way->packet, false);
		if ((limits & policy->unsolicited) && is_connected(way->packet))
			limits &= ~policy->unsolicited;
		if (!limits)
			return LB_SOLE_PASS;
	}
	if ((limits & ~policy->sole) || allow_may_cover(way, true))
		return LB_SOLE_HANDED_OVER;
	sole->counting = 0;
	if (LB_UNLIKELY(bits_several(limits))) {
		__u64 judging = (limits & ~policy->only_counting) ?: limits & -limits;

		if (bits_several(judging))
			return LB_SOLE_HANDED_OVER;
		sole->counting = limits ^ judging;
		limits = judging;
	}
	sole->limit = check_limit(policy, check_index(limits, 0));
	clock_begin(way->memory);
	return check_begin(way, sole->limit, &sole->step) ? LB_SOLE_HANDED_OVER : LB_SOLE_GOES_ON;
}

LB_INLINE enum lb_sole_verdict sole_finish(const struct lb_way *way, struct lb_sole *sole)
{
	const struct lb_limit *limit = sole->limit;
	struct lb_step *step = &sole->step;
	struct lb_bucket *bucket = NULL;
	__u32 reason = check_finish(way, limit, step, &bucket);

	if (reason) {
		/* `lbctl monitor` wants the whole packet. */
		if (LB_UNLIKELY(reason == LB_STEP_HANDED_OVER || !check_drops(way, limit, reason) ||
				step->now < memory_control(way->memory)->listen_until))
			return LB_SOLE_HANDED_OVER;
		step->reason = (__u8)reason;
		count_drop(way, limit, step, bucket);
		return LB_SOLE_DROP;
	}
	way_renew_terms(way, limit, step);
	if (step_has_bucket(step) && LB_UNLIKELY(!charge_at_once(way, limit, step, bucket)) &&
	    (bucket || !sole_charge_far(way->memory, limit, step->hash, step->cost)))
		return LB_SOLE_HANDED_OVER;
	count_passed(way, limit);
	count_only(way, sole->counting);
	return LB_SOLE_PASS;
}

LB_INLINE bool sole_parse(const struct lb_frame *frame, enum lb_family family,
			  struct lb_packet *packet)
{
	/* In XDP, a packet may go on past the first buffer. */
	if (!parse_common(frame, 1U << family, packet) || packet->bytes > frame->length)
		return false;
	packet->segments = 1;
	packet->bytes = packet->segment_bytes = parse_bytes_on_wire(frame);
	return true;
}

/* Each family gets a copy of the first half, which knows the family. A super-packet is settled
 * here only if it meets no limit. */
LB_INLINE enum lb_sole_verdict sole_judge(lb_memory memory, const struct lb_policy *policy,
					  const struct lb_frame *frame,
					  lb_connection_test *is_connected)
{
	struct lb_outcome unread = {0};
	struct lb_packet packet;
	const struct lb_way way = {LB_SOLE, memory, policy, &packet, &unread, NULL};
	enum lb_sole_verdict verdict = LB_SOLE_HANDED_OVER;
	struct lb_sole sole = {0};

	/* NOLINTBEGIN(bugprone-branch-clone) */
	if (LB_LIKELY(sole_parse(frame, LB_IPV4, &packet)))
		verdict = sole_begin(&way, is_connected, &sole);
	else if (sole_parse(frame, LB_IPV6, &packet))
		verdict = sole_begin(&way, is_connected, &sole);
	/* NOLINTEND(bugprone-branch-clone) */
	if (verdict == LB_SOLE_GOES_ON)
		verdict = frame->segment_size ? LB_SOLE_HANDED_OVER : sole_finish(&way, &sole);
	return sole_note(memory, frame->direction, verdict);
}
