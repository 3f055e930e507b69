/* How a parent's level takes in what its children send (parent.h).
 *
 * A packet that comes to a long queue is served much later, at the price of now. If TCP's windows
 * moved the pressure as they came, it would swing, and the children would get what their windows
 * take. So where the step says what the child's queue has let out meanwhile (turn.h), that is
 * poured instead. The difference is kept as `unpoured`. It follows slowly, so that the sum stays
 * exact. */
#pragma once

#include "bpf/feature/backstop.h"

/* Where packets cannot wait, TCP that has lost some often falls silent for 200 ms. The parent is
 * then owed that time, as any other bucket is. But only so many slots without a packet earn it. If
 * a lull did too, all children would overshoot together after each one. */
#define LB_PARENT_CREDIT 250000000ULL
#define LB_PARENT_SILENCE 5
/* In each slot, 1/16 of what is unpoured is poured after all, but at most 1/8 of a slot's worth. */
#define LB_PARENT_POUR_SHIFT 4
#define LB_PARENT_MOST_POURED (LB_SLOT_LENGTH / 8)
/* If a packet is put off by this many slots, and as many times its own cost, then more is coming
 * than the parent can send. */
#define LB_PARENT_OVERBOOKED 3

/* How far below its usual floor the level may be, which has sunk that far in so many slots. */
LB_INLINE __u64 parent_credit(__u64 sunk, __u64 slots)
{
	if (slots < LB_PARENT_SILENCE)
		sunk = bucket_level(sunk, slots << LB_SLOT_SHIFT);
	return bits_min(sunk, LB_PARENT_CREDIT);
}

/* How long the child's queue has gone on sending since its packet before. */
LB_INLINE __u64 parent_time_served(const struct lb_step *step, __u64 segments)
{
	if (!(step->extras & LB_STEP_HAS_TURN))
		return 0;
	return step->need * segments * step->served / LB_ALL_SERVED;
}

/* How much of what is unpoured to pour, after so many slots. A flood fills its queue in a moment,
 * but that is no overload: the queue leaves at the child's rate. Poured quickly, it would squeeze
 * every child to a trickle, and calls would lose packets. When queues have emptied, `unpoured` is
 * negative. That is not held back, or the parent would stay overbooked long after a flood. */
LB_INLINE __u64 parent_due(__s64 unpoured, __u64 slots)
{
	__u64 due = (__u64)(unpoured >> LB_PARENT_POUR_SHIFT) *
		    bits_min(slots, 1U << LB_PARENT_POUR_SHIFT);

	return unpoured < 0 ? due : bits_min(due, slots * LB_PARENT_MOST_POURED);
}

/* What need not be done for each packet. `depth` is how far the level may sink below zero.
 * Returns how many slots have begun since the parent's packet before. */
LB_FUNCTION __u64 parent_begin_slot(struct lb_parent_state *state, __u64 now, __u64 depth,
				    int waits, __u64 time_served)
{
	__u64 slots = state ? backstop_move_window(state, now >> LB_SLOT_SHIFT) : 0;

	if (!state || !slots)
		return 0;
	/* If no packet came for 40 ms, the queues went on sending, and that is poured only now. So
	 * the level keeps what it has sunk meanwhile, or every pause would end in a squeeze. */
	depth += bits_min(time_served, (slots - 1) << LB_SLOT_SHIFT);

	__u64 poured = parent_due(LB_READ(state->unpoured), slots);
	__u64 sunk = bucket_level(now, LB_READ(state->word) + poured + depth);

	if (!waits)
		sunk -= parent_credit(sunk, slots);
	__sync_fetch_and_add(&state->unpoured, -(__s64)poured);
	__sync_fetch_and_add(&state->word, poured + sunk);
	return slots;
}

/* Whether a difference may be left unpoured. It may not if the parent is really overloaded, or if
 * more is unpoured already than the child's queue could explain. */
LB_INLINE bool parent_may_defer(const struct lb_parent_state *state, const struct lb_step *step,
				const struct lb_booking *booking, __u64 cost)
{
	__u64 late = bucket_level(booking->slot << LB_SLOT_SHIFT, step->start);

	return !booking->is_refused && late < LB_PARENT_OVERBOOKED * (LB_SLOT_LENGTH + cost) &&
	       LB_READ(state->unpoured) < (__s64)bits_min(step->terms.capacity, LB_FULL_WINDOW);
}

/* `slots` is what parent_begin_slot() has returned, or 0. */
LB_INLINE void parent_add(struct lb_parent_state *state, const struct lb_step *step,
			  const struct lb_booking *booking, __u64 cost, __u64 slots)
{
	__u64 served = cost;

	if ((step->extras & LB_STEP_HAS_TURN) && parent_may_defer(state, step, booking, cost)) {
		/* A child that sends in clumps reports a long time at once. If all that were poured
		 * now, the clump would pay for it with a steep price, and the link would idle. */
		served = bits_min(cost * step->served / LB_ALL_SERVED,
				  cost + bits_max(slots, 1) * LB_SLOT_LENGTH);
		__sync_fetch_and_add(&state->unpoured, (__s64)(cost - served));
	}
	__sync_fetch_and_add(&state->word, served);
}
