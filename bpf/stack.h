/* A packet against any number of limits, with any features: check all, charge all, and refund
 * if a race is lost on the way. */
#pragma once

#include "step.h"

#define LB_CHARGE_TRIES 4

struct lb_stack {
	struct lb_outcome outcome;
	__u64 limits; /* those to judge by */
	__u32 generation;
	__u32 at; /* the step that a pass over them has reached */
};

LB_INLINE const struct lb_limit *stack_limit(const struct lb_policy *policy,
					     const struct lb_step *step)
{
	return &policy->limits[step->limit & (LB_LIMITS - 1)];
}

LB_FUNCTION int stack_check(lb_memory memory, const struct lb_policy *policy,
			    const struct lb_packet *packet, struct lb_step *step)
{
	if (!policy || !packet || !step)
		return LB_REASON_NONE;

	const struct lb_limit *limit = stack_limit(policy, step);

	step->slot = LB_NO_SLOT;
	step->cost = 0;
	step->mark = false;
	step_place(memory, policy, limit, packet, step, true);
	if (!step_has_bucket(step))
		return step->terms.unit == LB_UNIT_BLOCK ? LB_REASON_BLOCKED : LB_REASON_NONE;

	struct lb_bucket *bucket = table_find(memory, step);

	return bucket ? (int)step_check(memory, bucket, limit, packet, step, true) : LB_REASON_NONE;
}

LB_FUNCTION int stack_charge(lb_memory memory, const struct lb_policy *policy,
			     const struct lb_packet *packet, struct lb_step *step)
{
	if (!policy || !packet || !step || !step_has_bucket(step))
		return LB_REASON_NONE;
	LB_NO_UNROLL
	for (__u32 tries = 0; tries < LB_CHARGE_TRIES; tries++) {
		struct lb_bucket *bucket = table_bucket(memory, step->slot);
		int result = bucket ? (int)step_pour(bucket, packet, step)
				    : step_open(memory, stack_limit(policy, step), packet, step);

		if (result != LB_STEP_STALE)
			return result;
		result = stack_check(memory, policy, packet, step);
		if (result != LB_REASON_NONE)
			return result;
	}

	struct lb_counters *counters = memory_counters(memory);

	if (counters)
		counters->interface.untracked++;
	return LB_REASON_NONE;
}

LB_FUNCTION int stack_refund(lb_memory memory, const struct lb_step *step)
{
	if (!step || !step->cost)
		return 0;
	return bucket_refund(table_bucket(memory, step->slot), step->word, step->cost);
}

LB_FUNCTION int stack_count_pass(lb_memory memory, const struct lb_policy *policy,
				 const struct lb_packet *packet, const struct lb_step *step,
				 struct lb_outcome *outcome)
{
	if (!policy || !packet || !step || !outcome)
		return 0;

	const struct lb_limit *limit = stack_limit(policy, step);
	struct lb_cell *cell = step_cell(memory, limit);

	if (!cell)
		return 0;
	tally_add(&cell->counters.passed, packet);
	if (!step->cost)
		return 0;
	if (limit->flags & LB_LIMIT_FAIR)
		fair_charge(memory, packet, step);
	if (limit->flags & LB_LIMIT_TRIAL)
		return 0;
	if (step->mark) {
		cell->counters.marked += packet->segments;
		outcome->mark = true;
	}
	if (limit->flags & LB_LIMIT_DELAY) {
		step_count_delay(cell, limit, packet, step->start - step->now);
		outcome->departure = bits_max(outcome->departure, step->start);
	}
	return 0;
}

LB_FUNCTION int stack_count_refusal(lb_memory memory, const struct lb_limit *limit,
				    const struct lb_packet *packet, const struct lb_step *step,
				    __u32 reason)
{
	if (!limit || !packet || !step)
		return 0;

	struct lb_bucket *bucket = table_bucket(memory, step->slot);
	struct lb_cell *cell = step_cell(memory, limit);
	bool trial = limit->flags & LB_LIMIT_TRIAL;
	bool overflow = reason == LB_REASON_FULL || reason == LB_REASON_UNFAIR;

	if (!cell)
		return 0;
	step_count_refusal(memory, bucket,
			   trial ? &cell->counters.would_drop : &cell->counters.dropped, packet,
			   step);
	if (trial)
		tally_add(&cell->counters.passed, packet);
	if (reason == LB_REASON_EARLY)
		cell->counters.early_drops += packet->segments;
	if (overflow && limit->ban && ban_begin(memory, bucket, limit, step))
		cell->counters.bans++;
	return 0;
}

/* Narrowest first, so the first to refuse is the one to blame. */
LB_FUNCTION int stack_check_all(lb_memory memory, const struct lb_policy *policy,
				const struct lb_packet *packet, struct lb_workspace *workspace,
				struct lb_stack *stack)
{
	if (!workspace || !stack)
		return LB_REASON_NONE;

	__u64 limits = stack->limits;
	int reason = LB_REASON_NONE;

	LB_NO_UNROLL
	for (__u32 i = 0; i < LB_LIMITS && limits && !reason; i++, limits &= limits - 1) {
		struct lb_step *step = &workspace->steps[i];

		stack->at = i;
		step->limit = (__u8)bits_lowest_index(limits);
		step->now = stack->outcome.now;
		step->generation = stack->generation;
		reason = stack_check(memory, policy, packet, step);
	}
	return reason;
}

LB_FUNCTION int stack_refund_all(lb_memory memory, const struct lb_workspace *workspace,
				 __u32 count)
{
	if (!workspace)
		return 0;
	LB_NO_UNROLL
	for (__u32 i = 0; i < LB_LIMITS && i < count; i++)
		stack_refund(memory, &workspace->steps[i]);
	return 0;
}

LB_FUNCTION int stack_charge_all(lb_memory memory, const struct lb_policy *policy,
				 const struct lb_packet *packet, struct lb_workspace *workspace,
				 struct lb_stack *stack)
{
	if (!workspace || !stack)
		return LB_REASON_NONE;
	LB_NO_UNROLL
	for (__u32 i = 0; i < LB_LIMITS && i <= LB_READ(stack->at); i++) {
		int reason = stack_charge(memory, policy, packet, &workspace->steps[i]);

		if (reason) {
			stack->at = i;
			stack_refund_all(memory, workspace, i);
			return reason;
		}
	}
	LB_NO_UNROLL
	for (__u32 i = 0; i < LB_LIMITS && i <= LB_READ(stack->at); i++)
		stack_count_pass(memory, policy, packet, &workspace->steps[i], &stack->outcome);
	return LB_REASON_NONE;
}

/* Returns whether one of stack->limits, which must not be empty, refused the packet. */
LB_FUNCTION int stack_judge(lb_memory memory, const struct lb_policy *policy,
			    const struct lb_packet *packet, struct lb_stack *stack)
{
	struct lb_workspace *workspace = memory_workspace(memory);

	if (!policy || !stack || !workspace)
		return false;

	int reason = stack_check_all(memory, policy, packet, workspace, stack);

	if (!reason)
		reason = stack_charge_all(memory, policy, packet, workspace, stack);
	if (!reason)
		return false;

	const struct lb_step *step = &workspace->steps[stack->at & (LB_LIMITS - 1)];
	const struct lb_limit *limit = stack_limit(policy, step);

	stack_count_refusal(memory, limit, packet, step, (__u32)reason);
	if (!stack->outcome.reason) {
		stack->outcome.reason = (__u8)reason;
		stack->outcome.limit_id = limit->id;
	}
	return true;
}
