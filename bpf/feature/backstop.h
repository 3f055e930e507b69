/* The backstop holds a parent to its rate while the pressure on its children is still catching up
 * with a change (parent.h).
 *
 * Time is cut into slots of 8 ms. A packet that can wait books its time on the link in a
 * calendar of the coming slots, and is put off to the first slot with room. A packet that cannot
 * wait is refused if the window, which is the last second, has had all that the rate allows.
 * That leaves room for the clumps in which TCP sends when no queue spaces it, and still no
 * second is over the rate. */
#pragma once

#include "bpf/table/bucket.h"

#define LB_SLOT_LENGTH (1ULL << LB_SLOT_SHIFT)
#define LB_FULL_WINDOW ((LB_SLOTS_BEHIND + 1) * LB_SLOT_LENGTH)
/* With more, a parent that sends at its aim would refuse packets. */
#define LB_WINDOW_RESERVE (2 * LB_SLOT_LENGTH)

/* Moves the window up to the present slot. After a packet that overfilled it, it moves no faster
 * than time does, so that the rate holds even if one packet takes longer than a second.
 * Returns by how many slots, which is 0 if another CPU has moved it. */
LB_FUNCTION __u64 backstop_move_window(struct lb_parent_state *state, __u64 present)
{
	if (!state)
		return 0;

	__u64 last = LB_READ(state->slot), passed = LB_READ(state->passed);

	if (last == present || last == present + 1 ||
	    __sync_val_compare_and_swap(&state->slot, last, present) != last)
		return 0;
	LB_NO_UNROLL
	for (__u64 back = 0; back <= LB_SLOTS_BEHIND && back != present - last; back++)
		state->marks[(present - back) % LB_SLOTS] = passed;

	__u64 start = state->window_start;
	__u64 step = state->marks[(present - LB_SLOTS_BEHIND) % LB_SLOTS] - start;

	if (passed - start > LB_FULL_WINDOW)
		step = bits_min(step, (present - last) * LB_SLOT_LENGTH);
	LB_WRITE(state->window_start, start + step);
	return present - last;
}

/* The end of the window is closed to a child as far as its own bucket is full. So those that send
 * more than their share lose packets, and not whoever happens to come next. */
LB_INLINE bool backstop_window_is_full(const struct lb_parent_state *state,
				       const struct lb_step *step)
{
	__u64 start = LB_READ(state->window_start);
	__u64 used = LB_READ(LB_AFTER(start, state)->passed) - start;

	if (LB_LIKELY(used <= LB_FULL_WINDOW - LB_WINDOW_RESERVE))
		return false;

	__u64 sixteenths = bucket_level(step->start, step->now) / (step->terms.capacity / 16 + 1);

	return used + LB_WINDOW_RESERVE / 16 * bits_min(sixteenths, 16) > LB_FULL_WINDOW;
}

LB_INLINE __u64 backstop_booked(__u64 entry, __u64 slot)
{
	return (__u32)(entry >> 32) == (__u32)slot ? (__u32)entry : 0;
}

/* The first slot from that one on which has room, or else `end`. */
LB_FUNCTION __u64 backstop_first_room(const struct lb_parent_state *state, __u64 slot, __u64 end)
{
	LB_NO_UNROLL
	for (__u64 tries = 0; state && tries < LB_SLOTS_AHEAD && slot < end; tries++, slot++)
		if (backstop_booked(LB_READ(state->calendar[slot % LB_SLOTS]), slot) <
		    LB_SLOT_LENGTH)
			break;
	return slot;
}

/* Books the cost in one slot, and returns what does not fit there. */
LB_FUNCTION __u64 backstop_book(struct lb_parent_state *state, __u64 slot, __u64 cost)
{
	if (!state)
		return 0;

	__u64 *entry = &state->calendar[slot % LB_SLOTS];
	__u64 seen = LB_READ(*entry), taken = bits_min(cost, LB_SLOT_LENGTH);

	if ((__u32)(seen >> 32) != (__u32)slot)
		__sync_val_compare_and_swap(entry, seen, slot << 32);
	else if ((__u32)seen >= LB_SLOT_LENGTH)
		return cost;
	return cost -
	       bits_min(taken, LB_SLOT_LENGTH - bits_min((__u32)__sync_fetch_and_add(entry, taken),
							 LB_SLOT_LENGTH));
}

/* Busy children book their slots well ahead, so a child with no queue would find none free and wait
 * the longest. Such a child's packet may leave `slots` earlier than it could book, as long as the
 * time that is lent in this way adds up to about one slot. */
LB_INLINE bool backstop_lends(struct lb_parent_state *state, __u64 cost, __u64 slots, __u64 now)
{
	__u64 repaid = bits_max(LB_READ(state->repaid), now);

	if (!slots || repaid - now > slots * LB_SLOT_LENGTH)
		return false;
	LB_WRITE(state->repaid, repaid + cost * slots);
	return true;
}

/* A flow with next to no queue need not wait for a free slot. When many such flows start at once,
 * only the parent's rate of them is let by, and two slots more. */
LB_INLINE bool backstop_lets_ahead(struct lb_parent_state *state, __u64 cost, __u64 now)
{
	__u64 level = bucket_level(LB_READ(state->gone_ahead), now);

	if (level > 2 * LB_SLOT_LENGTH)
		return false;
	LB_WRITE(state->gone_ahead, now + level + cost);
	return true;
}
