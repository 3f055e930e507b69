/* The instance LB_SOLE (way.h) takes everyday TCP and UDP, where one plain limit applies to all
 * packets. The packet and its step are local variables that no function sees. So the compiler keeps
 * them in registers as far as it can, and drops the fields that nothing reads. */
#pragma once

#include "bpf/charge.h"
#include "bpf/count.h"
#include "bpf/parse/parse.h"

enum lb_sole_verdict {
	LB_SOLE_PASS,
	LB_SOLE_DROP,
	LB_SOLE_HANDED_OVER,
};

LB_INLINE bool sole_applies(lb_memory memory, const struct lb_policy *policy, __u32 direction)
{
	return policy->sole_limits[direction & 1] && !memory_control(memory)->duties;
}

LB_INLINE const struct lb_limit *sole_limit(const struct lb_policy *policy, __u32 direction)
{
	return check_limit(policy, policy->sole_limits[direction & 1] - 1U);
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
LB_INLINE void sole_begin(const struct lb_way *way, const struct lb_limit *limit,
			  struct lb_step *step)
{
	clock_begin(way->memory);
	check_begin(way, limit, step);
}

LB_INLINE enum lb_sole_verdict sole_finish(const struct lb_way *way, const struct lb_limit *limit,
					   struct lb_step *step)
{
	struct lb_bucket *bucket = NULL;
	__u32 reason = check_finish(way, limit, step, &bucket);

	if (reason) {
		/* `lbctl monitor` wants the whole packet. */
		if (LB_UNLIKELY(reason == LB_STEP_HANDED_OVER ||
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
	return LB_SOLE_PASS;
}

LB_INLINE bool sole_parse(const struct lb_frame *frame, enum lb_family family,
			  struct lb_packet *packet)
{
	/* In XDP, a packet may go on past the first buffer. */
	if (!parse_common(frame, 1U << family, packet) || packet->bytes > frame->length)
		return false;
	parse_size(frame, packet);
	return true;
}

/* Each family gets a copy of the first half, which knows the family. */
LB_INLINE enum lb_sole_verdict sole_judge(lb_memory memory, const struct lb_policy *policy,
					  const struct lb_frame *frame)
{
	struct lb_outcome unread = {0};
	struct lb_packet packet;
	const struct lb_way way = {LB_SOLE, memory, policy, &packet, &unread, NULL};
	const struct lb_limit *limit = sole_limit(policy, frame->direction);
	struct lb_step step = {0};

	if (frame->segment_size)
		return LB_SOLE_HANDED_OVER;
	/* NOLINTBEGIN(bugprone-branch-clone) */
	if (LB_LIKELY(sole_parse(frame, LB_IPV4, &packet)))
		sole_begin(&way, limit, &step);
	else if (sole_parse(frame, LB_IPV6, &packet))
		sole_begin(&way, limit, &step);
	else
		return LB_SOLE_HANDED_OVER;
	/* NOLINTEND(bugprone-branch-clone) */
	return sole_finish(&way, limit, &step);
}
