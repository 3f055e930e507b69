/* Children (--under) share the rate of a parent, with no lock and no queue in common.
 *
 * A parent is a leaky bucket that drops nothing. All that its children send is poured in, and its
 * level is a pressure on them: their packets cost more, as if their rates were lower. While they
 * send more than the parent's rate, the level rises and squeezes them all by the same factor. It
 * comes to rest where their rates add up to the parent's.
 *
 * A parent under another is squeezed in the same way, and hands that pressure on to its children at
 * once. Its own level corrects what it hands on, and goes below zero if its children need less.
 *
 * The level takes some milliseconds to follow a change. Meanwhile backstop.h holds the rate. */
#pragma once

#include "bpf/feature/parent_level.h"

#define LB_HIGHEST_PRESSURE (20ULL * LB_PRESSURE_STEPS)
#define LB_PARENT_PROBES 64
/* The level aims 1/64 below the rate, so that a queue in the calendar drains. */
#define LB_PARENT_HEADROOM 64
/* The level may sink this far below zero, so that a few packets together squeeze nobody. */
#define LB_PARENT_SLACK LB_SLOT_LENGTH

/* Returns the index plus one, or 0. */
LB_FUNCTION __u32 parent_find(const struct lb_parents *parents, __u64 key)
{
	LB_NO_UNROLL
	for (__u64 probe = 0; parents && probe < LB_PARENT_PROBES; probe++) {
		__u32 found = parents->places[(key + probe) % LB_PARENT_PLACES];

		if (!found || parents->items[(found - 1) % LB_PARENTS].key == key)
			return found;
	}
	return 0;
}

/* The part of a pressure that a child feels. It stops rising at `most`, where the child is down to
 * its minimum rate, and rises again beyond LB_PRESSURE_ON_MINIMUMS. */
LB_INLINE __u64 parent_felt(__u64 pressure, __u64 most)
{
	return bits_lesser(pressure, most) + pressure -
	       bits_lesser(pressure, LB_PRESSURE_ON_MINIMUMS);
}

/* The step's pressure is the one at which its rate shrinks to its minimum. This makes it the one at
 * which a boost does, by multiplying it with the ratio of the two rates, all as tiny floats. */
LB_FUNCTION int parent_keep_minimum(struct lb_step *step, const struct lb_terms *boost)
{
	const __u64 one = 1U << LB_SCALE_FRACTION_BITS, steps = LB_PRESSURE_STEPS;

	if (!step || !boost || step->pressure >= LB_PRESSURE_ON_MINIMUMS)
		return 0;

	__u64 from = step->terms.scale, to = boost->scale;
	/* It is doubled, so that it is at least 1. It stays below 8. */
	__u64 mantissa =
		2 * (steps + step->pressure % steps) * (one + from % one) / (one + to % one);
	__u64 excess = mantissa >= 4 * steps ? 2 : mantissa >= 2 * steps;
	__u64 sum = (step->pressure / steps + from / one + excess) * steps + (mantissa >> excess);

	step->pressure = (__u16)bits_min(sum - bits_min((to / one + 2) * steps, sum),
					 LB_PRESSURE_ON_MINIMUMS);
	return 0;
}

/* The pressure on the children of a parent that itself feels `own`. */
LB_INLINE __u64 parent_hands_on(const struct lb_parent *parent, __u64 word, __u64 own, __u64 now)
{
	__u32 shift = parent->shift & 63;

	return bits_min(bucket_level(word + (own << shift), now) >> shift, LB_HIGHEST_PRESSURE);
}

LB_INLINE const struct lb_parent *parent_of(const struct lb_parents *parents,
					    const struct lb_step *step)
{
	return &parents->items[(step->parent - 1U) % LB_PARENTS];
}

LB_INLINE const struct lb_parent *parent_on_path(const struct lb_parents *parents,
						 const struct lb_step *step, __u64 level)
{
	const struct lb_parent *own = parent_of(parents, step);

	if (level >= own->depth)
		return NULL;
	return &parents->items[own->path[level % LB_PARENT_DEPTH] % LB_PARENTS];
}

LB_INLINE struct lb_parent_state *parent_state(lb_memory memory, const struct lb_parent *parent)
{
	return parent ? memory_parent(memory, parent) : NULL;
}

/* Works out the pressure on the step's child, from the top parent down. On entry,
 * step->pressure is the pressure at which the child is down to its minimum. On return, it is
 * the one that it feels. */
LB_FUNCTION int parent_squeeze(lb_memory memory, const struct lb_parents *parents,
			       struct lb_step *step)
{
	__u64 pressure = 0;

	if (!parents || !step)
		return 0;
	LB_NO_UNROLL
	for (__u64 level = 0; level < LB_PARENT_DEPTH; level++) {
		const struct lb_parent *parent = parent_on_path(parents, step, level);
		const struct lb_parent_state *state = parent_state(memory, parent);

		if (!parent || !state)
			break;
		pressure = parent_hands_on(parent, LB_READ(state->word),
					   parent_felt(pressure, parent->most_pressure), step->now);
	}
	step->pressure = (__u16)parent_felt(pressure, step->pressure);
	return 0;
}

LB_FUNCTION int parent_note_visit(struct lb_lane *lane, __u64 key)
{
	LB_NO_UNROLL
	for (__u64 i = 0; lane && i < LB_VISITED_PARENTS; i++) {
		if (i == lane->visited_count) {
			lane->visited[i] = key;
			lane->visited_count++;
			break;
		}
		if (lane->visited[i] == key)
			return false;
	}
	return true;
}

/* False if this packet has been to that parent already, under another limit. */
LB_INLINE bool parent_visit(struct lb_lane *lane, __u64 key)
{
	return !lane->earlier_count || parent_note_visit(lane, key);
}

/* Moves the booking on to a slot in which this parent has room. */
LB_INLINE void parent_put_off(struct lb_parent_state *state, struct lb_booking *booking, __u64 cost,
			      __u64 now)
{
	__u64 end = (now >> LB_SLOT_SHIFT) + LB_SLOTS_AHEAD;
	__u64 room = backstop_first_room(state, booking->slot, end), late = room - booking->slot;

	booking->is_refused = room >= end;
	if (booking->is_refused || !booking->may_borrow || !backstop_lends(state, cost, late, now))
		booking->slot = room;
}

/* Pours the packet into the parent at one level of the step's path, and sees if that has room. */
LB_FUNCTION int parent_pour(lb_memory memory, const struct lb_parents *parents,
			    struct lb_lane *lane, const struct lb_step *step, __u64 level)
{
	if (!parents || !lane || !step)
		return 0;

	const struct lb_parent *parent = parent_on_path(parents, step, level);
	struct lb_parent_state *state = parent_state(memory, parent);
	struct lb_booking *booking = &lane->booking;

	booking->costs[level % LB_PARENT_DEPTH] = 0;
	if (!parent || !state)
		return 0;

	__u64 own = parent_felt(booking->pressure, parent->most_pressure),
	      word = LB_READ(state->word);
	__u64 cost = cost_dithered(&parent->terms, booking->units, word ^ step->start);
	__u64 slots = 0;

	booking->pressure = parent_hands_on(parent, word, own, step->now);
	if (!parent_visit(lane, parent->key))
		return 0;
	booking->costs[level % LB_PARENT_DEPTH] = cost;
	if (LB_READ(state->slot) != step->now >> LB_SLOT_SHIFT)
		slots = parent_begin_slot(
			state, step->now, (own << (parent->shift & 63)) + LB_PARENT_SLACK,
			booking->waits, parent_time_served(step, lane->packet.segments));
	if (!booking->is_refused && !booking->is_beyond_calendar) {
		if (!booking->waits)
			booking->is_refused = backstop_window_is_full(state, step);
		else if (!booking->may_go_ahead || !backstop_lets_ahead(state, cost, step->now))
			parent_put_off(state, booking, cost, step->now);
		if (booking->is_refused)
			__sync_fetch_and_add(&state->dropped, lane->packet.segments);
	}
	if (booking->pressure < LB_HIGHEST_PRESSURE)
		parent_add(state, step, booking,
			   cost_squeezed(cost + cost / LB_PARENT_HEADROOM, own), slots);
	/* No parent after the last can refuse the packet, so count it here and save a lookup. */
	if (parent == parent_of(parents, step) && !booking->is_refused && !booking->waits) {
		__sync_fetch_and_add(&state->passed, booking->costs[level % LB_PARENT_DEPTH]);
		booking->costs[level % LB_PARENT_DEPTH] = 0;
	}
	return 0;
}

LB_FUNCTION int parent_book(lb_memory memory, const struct lb_parents *parents,
			    const struct lb_booking *booking, const struct lb_step *step,
			    __u64 level)
{
	if (!parents || !booking || !step)
		return 0;

	struct lb_parent_state *state = parent_state(memory, parent_on_path(parents, step, level));
	__u64 cost = booking->costs[level % LB_PARENT_DEPTH], slot = booking->slot;
	__u64 end = (step->now >> LB_SLOT_SHIFT) + LB_SLOTS_AHEAD;

	if (!state)
		return 0;
	__sync_fetch_and_add(&state->passed, cost);
	LB_NO_UNROLL
	for (__u64 tries = 0; booking->waits && tries < LB_SLOTS_AHEAD && cost && slot < end;
	     tries++, slot++)
		cost = backstop_book(state, slot, cost);
	return 0;
}

/* Asks the parents of a step that has been charged for room, and returns an enum lb_reason. A
 * packet that goes ahead of its bucket's queue (turn.h) is booked at its place in that queue. It is
 * put off as far as that place is, unless its flow has next to no queue.
 *
 * A refused packet stays charged, so that the pressure goes on rising until none is refused. */
LB_FUNCTION __u32 parent_admit(lb_memory memory, const struct lb_parents *parents,
			       struct lb_lane *lane, const struct lb_limit *limit,
			       struct lb_step *step)
{
	if (!parents || !lane || !limit || !step)
		return LB_REASON_NONE;

	const struct lb_parent *own = parent_of(parents, step);
	struct lb_booking *booking = &lane->booking;

	booking->units = cost_units(&own->terms, limit, &lane->packet);
	booking->pressure = booking->is_refused = 0;
	booking->waits = (limit->flags & LB_LIMIT_DELAY) && step->cost;
	booking->slot = step->start >> LB_SLOT_SHIFT;
	/* A queue may be longer than the calendar. There only the pressure holds the rate. */
	booking->is_beyond_calendar =
		booking->waits && booking->slot >= (step->now >> LB_SLOT_SHIFT) + LB_SLOTS_AHEAD;
	booking->may_go_ahead = (step->extras & LB_STEP_AHEAD) && step->until_turn < LB_SLOT_LENGTH;
	booking->may_borrow = booking->slot <= (step->now >> LB_SLOT_SHIFT) + 1 &&
			      !(step->extras & LB_STEP_BEHIND);
	LB_NO_UNROLL
	for (__u64 level = 0; level < LB_PARENT_DEPTH && level < LB_READ(own->depth); level++)
		parent_pour(memory, parents, lane, step, level);
	if (booking->is_refused) {
		step->cost = 0;
		return LB_REASON_PARENT;
	}
	LB_NO_UNROLL
	for (__u64 level = 0; level < LB_PARENT_DEPTH && level < LB_READ(own->depth); level++)
		if (booking->costs[level])
			parent_book(memory, parents, booking, step, level);
	if (!booking->waits)
		return LB_REASON_NONE;

	__u64 late = bucket_level(booking->slot << LB_SLOT_SHIFT, step->start);

	step->start += late;
	step->until_turn = (__u32)bits_max(step->until_turn, late);
	return LB_REASON_NONE;
}
