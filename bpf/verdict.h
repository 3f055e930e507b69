/* What becomes of a parsed packet. */
#pragma once

#include "allow.h"
#include "stack.h"

/* Counts what only walk_frame() can find. Returns whether the frame is exempt. */
LB_FUNCTION int verdict_count_oddities(lb_memory memory, const struct lb_packet *packet)
{
	struct lb_counters *counters = memory_counters(memory);

	if (!packet || !counters)
		return 0;
	if (packet->exempt)
		tally_add(&counters->interface.exempt, packet);
	else if (packet->kind == LB_KIND_FRAGMENT)
		tally_add(&counters->interface.fragments, packet);
	else if (packet->unread)
		tally_add(&counters->interface.truncated, packet);
	return packet->exempt;
}

LB_FUNCTION __u64 verdict_unexpired(const struct lb_policy *policy, __u64 limits, __u64 now)
{
	if (!policy)
		return limits;

	__u64 expiring = limits & policy->expiring;

	LB_NO_UNROLL
	for (__u32 i = 0; i < LB_LIMITS && expiring; i++, expiring &= expiring - 1) {
		__u32 index = bits_lowest_index(expiring);
		__u64 lapsed = (policy->limits[index].deadline - 1 - now) >> 63;

		limits &= ~(lapsed << index);
	}
	return limits;
}

/* Each trial is judged on its own, and only on what the real limits pass. */
LB_FUNCTION int verdict_try_trials(lb_memory memory, const struct lb_policy *policy,
				   const struct lb_packet *packet, struct lb_stack *stack,
				   __u64 trials)
{
	if (!stack)
		return 0;
	LB_NO_UNROLL
	for (__u32 i = 0; i < LB_LIMITS && trials; i++, trials &= trials - 1) {
		stack->limits = trials & -trials;
		stack_judge(memory, policy, packet, stack);
	}
	return 0;
}

LB_FUNCTION int verdict_by_stack(lb_memory memory, const struct lb_policy *policy,
				 const struct lb_packet *packet, struct lb_stack *stack)
{
	if (!policy || !stack)
		return 0;

	__u64 limits = stack->limits;

	if (limits & policy->expiring)
		limits = verdict_unexpired(policy, limits, stack->outcome.now);
	stack->limits = limits & ~policy->trials;
	if (stack->limits && stack_judge(memory, policy, packet, stack))
		stack->outcome.drop = true;
	else if (limits & policy->trials)
		verdict_try_trials(memory, policy, packet, stack, limits & policy->trials);
	return 0;
}

/* The short way, for a packet that meets one limit with nothing but a rate and a burst. It returns
 * false, having charged and counted nothing, if it loses a race. */
LB_INLINE bool verdict_by_plain_limit(lb_memory memory, const struct lb_policy *policy,
				      const struct lb_packet *packet, struct lb_stack *stack)
{
	const struct lb_limit *limit =
		&policy->limits[stack->limits == 1 ? 0 : bits_lowest_index(stack->limits)];
	struct lb_step step = {.now = stack->outcome.now, .generation = stack->generation};
	__u32 reason;

	step_place(memory, policy, limit, packet, &step, false);

	struct lb_bucket *bucket = table_find(memory, &step);

	if (bucket) {
		reason = step_check(memory, bucket, limit, packet, &step, false);
		if (!reason)
			reason = step_pour(bucket, packet, &step);
	} else {
		reason = (__u32)step_open(memory, limit, packet, &step);
	}

	struct lb_cell *cell = step_cell(memory, limit);

	if (LB_UNLIKELY(reason == LB_STEP_STALE || !cell))
		return false;
	if (!reason) {
		tally_add(&cell->counters.passed, packet);
		return true;
	}
	step_count_refusal(memory, bucket, &cell->counters.dropped, packet, &step);
	stack->outcome.drop = true;
	stack->outcome.reason = (__u8)reason;
	stack->outcome.limit_id = limit->id;
	return true;
}

LB_INLINE void verdict_count_allowed(lb_memory memory, const struct lb_packet *packet)
{
	struct lb_counters *counters = memory_counters(memory);

	if (counters)
		tally_add(&counters->interface.allowed, packet);
}

/* Takes a zeroed stack with the policy's generation in it, and fills in its outcome. */
LB_INLINE void verdict_decide(lb_memory memory, const struct lb_policy *policy,
			      const struct lb_packet *packet, struct lb_stack *stack)
{
	__u64 limits = match_limits(policy, packet);

	if (!limits)
		return;
	if (policy->has_allows && allow_covers(memory, policy, packet)) {
		verdict_count_allowed(memory, packet);
		return;
	}
	stack->limits = limits;
	stack->outcome.now = memory_clock(memory, limits & policy->precise);
	if ((limits & ((limits - 1) | policy->special)) ||
	    LB_UNLIKELY(!verdict_by_plain_limit(memory, policy, packet, stack)))
		verdict_by_stack(memory, policy, packet, stack);
}
