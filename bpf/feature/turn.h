/* Under --delay --drop early, the flows of a bucket share it equally.
 *
 * A packet's turn comes when the flow's packet before it has left, and its own cost has passed at
 * the rate of one share. It leaves then, or at its place in the bucket's queue if that is sooner.
 * So a flow that sends less than a share does not wait, and the others use all that is left.
 * Neither time ever goes back, so no flow is reordered. A packet that goes ahead is charged as any
 * other is, so it gains its bucket no rate.
 *
 * The share is found as a parent finds its children's (parent.h). What the flows use of their
 * shares is poured into a second level, which is a pressure on the share. A flow with a queue uses
 * a whole one, however its packets come. With a call of 2 and four downloads on a rate of 12, the
 * level comes to rest where 2 and four shares are just under 12.
 *
 * A flow has no bucket of its own. It hashes to two cells, which other flows can only make later.
 * If busy flows have both, it waits in the bucket's queue. */
#pragma once

#include "bpf/feature/early.h"
#include "bpf/table/table.h"

/* The share halves with each 32 full frames of the second level, within these times. With fewer,
 * single packets shake it, and a call that is close to its share has to wait. */
#define LB_TURN_HALVING_FRAMES 32
#define LB_TURN_FRAME_BYTES 1514
#define LB_TURN_SHORTEST_HALVING (8 * LB_MILLISECOND)
#define LB_TURN_LONGEST_HALVING (350 * LB_MILLISECOND)
#define LB_TURN_HALVINGS 12
/* The shares add up to 1/32 less than the rate, so that what left too early is made up for. */
#define LB_TURN_HEADROOM 32
/* A turn within this time is taken even if the bucket has no queue, since a parent may have one. */
#define LB_TURN_SHORT (8 * LB_MILLISECOND)
#define LB_TURN_TOO_FAR 0xffffffffU
#define LB_TURN_TIME_SHIFT 6
/* Another CPU may have stored a time that is this much later than the packet's. */
#define LB_TURN_MOST_SKEW (LB_SECOND >> LB_TURN_TIME_SHIFT)

struct lb_turn_cells {
	struct lb_turn *own;   /* the earlier, which is nearer the truth */
	struct lb_turn *other; /* of the flow's two */
	__u64 *newcomers;
};

LB_INLINE bool turn_find(lb_memory memory, const struct lb_packet *packet,
			 const struct lb_step *step, struct lb_turn_cells *cells)
{
	struct lb_turns *turns = memory_turns(memory);
	const struct lb_key *key = &packet->key;
	__u64 hash = bits_stir(bits_stir(step->hash ^ key->rest) ^ key->src.halves[0]);

	if (!turns)
		return false;
	hash = bits_stir(bits_stir(hash + key->src.halves[1]) ^ key->dst.halves[0]);
	hash = bits_stir(bits_stir(hash + key->dst.halves[1]));

	struct lb_turn *first = &turns->flows[(hash >> 48) % LB_TURN_CELLS],
		       *second = &turns->flows[(hash >> 32) % LB_TURN_CELLS];
	bool is_first = LB_READ(first->leaves) <= LB_READ(second->leaves);

	cells->own = is_first ? first : second;
	cells->other = is_first ? second : first;
	cells->newcomers = &turns->newcomers[step->near % LB_NEWCOMER_CELLS];
	return true;
}

/* The room that so many full frames take in the bucket. */
LB_INLINE __u64 turn_frames(const struct lb_step *step, __u32 count)
{
	__u64 room = cost_of(&step->terms,
			     count * (step->terms.unit == LB_UNIT_BYTES ? LB_TURN_FRAME_BYTES : 1));

	return step->extras & LB_STEP_UNDER ? cost_squeezed(room, step->pressure) : room;
}

/* The level that halves the share, divided by the steps of a halving. */
LB_INLINE __u64 turn_level_of_a_step(const struct lb_step *step)
{
	__u64 frames = turn_frames(step, LB_TURN_HALVING_FRAMES);

	return bits_max(bits_min(frames, LB_TURN_LONGEST_HALVING), LB_TURN_SHORTEST_HALVING) /
	       LB_PRESSURE_STEPS;
}

/* A flow that has been silent is not in the share yet. So such flows queue among themselves at the
 * bucket's rate, or any number of them could leave at once. */
LB_INLINE bool turn_is_newcomer(__u64 last, const struct lb_step *step)
{
	return last + LB_EARLY_TARGET < step->now;
}

/* Notes in the step how long it is until the packet's turn. Returns an enum lb_early, which goes by
 * the flow's own queue. */
LB_FUNCTION __u32 turn_check(lb_memory memory, const struct lb_packet *packet, struct lb_step *step)
{
	struct lb_turn_cells cells;

	if (!packet || !step || !turn_find(memory, packet, step, &cells))
		return LB_EARLY_QUIET;

	__u64 last = LB_READ(cells.own->leaves), level = bucket_level(step->word, step->now);
	__u64 turn = last + cost_squeezed(step->need * packet->segments, step->share_pressure);

	if (turn_is_newcomer(last, step))
		turn = bits_max(turn, LB_READ(*cells.newcomers));

	__u64 queue = bucket_level(last, step->now), wait = bucket_level(turn, step->now);

	step->extras &= (__u8) ~(LB_STEP_AHEAD | LB_STEP_BEHIND);
	step->extras |= LB_STEP_HAS_TURN | (queue > level ? LB_STEP_BEHIND : 0);
	if (wait < bits_min(bits_max(level, LB_TURN_SHORT), LB_TURN_TOO_FAR)) {
		step->extras |= LB_STEP_AHEAD;
		step->until_turn = (__u32)bits_max(bits_min(wait, level), queue);
	} else {
		/* The packet before it may have taken a turn that was later than its place. */
		step->until_turn = (__u32)bits_min(queue, LB_TURN_SHORT);
	}
	return early_for_flow(&cells.own->early_state, step, bits_min(queue, level),
			      turn_frames(step, 2));
}

/* The high half of the bucket's state is when its latest packet came, in units of 64 ns. The low
 * half is the second level at that time. It may hold any value, since a ban uses the same field. */
LB_INLINE __u64 turn_elapsed(__u64 state, __u64 now)
{
	__u64 units = (__u32)((now >> LB_TURN_TIME_SHIFT) - (state >> 32));

	return units > ~0U - LB_TURN_MOST_SKEW ? 0 : units << LB_TURN_TIME_SHIFT;
}

LB_INLINE __u64 turn_second_level(__u64 state, __u64 now)
{
	return bucket_level((__u32)state, turn_elapsed(state, now));
}

/* Notes in the step the pressure on the share, and for a parent what the bucket has let out. */
LB_FUNCTION int turn_read_bucket(lb_memory memory, const struct lb_packet *packet,
				 struct lb_step *step)
{
	const struct lb_record *record = step ? record_of(memory, step) : NULL;

	if (!packet || !step || !record)
		return 0;

	__u64 state = LB_READ(record->early_state);
	__u64 pressure = turn_second_level(state, step->now) / turn_level_of_a_step(step);
	__u64 idle = bucket_level(step->now, step->word & LB_WORD_TIME);
	__u64 busy = bucket_level(turn_elapsed(state, step->now), idle);
	__u64 cost = bits_max(step->need * packet->segments, 1);

	step->share_pressure = (__u16)bits_min(pressure, LB_TURN_HALVINGS * LB_PRESSURE_STEPS);
	step->served = state && idle < LB_EARLY_INTERVAL
			       ? (__u16)bits_min((busy * LB_ALL_SERVED + cost / 2) / cost, 0xffff)
			       : LB_ALL_SERVED;
	return 0;
}

/* `busy` is for how long the flow has used a share since its packet before. */
LB_FUNCTION int turn_pour(lb_memory memory, const struct lb_step *step, __u64 busy)
{
	struct lb_record *record = step ? record_of(memory, step) : NULL;
	const struct lb_bucket *bucket = step ? table_bucket(memory, step->slot) : NULL;

	if (!step || !record || !bucket)
		return 0;

	__u64 state = LB_READ(record->early_state);
	__u64 used =
		busy * LB_PRESSURE_STEPS / cost_squeezed(LB_PRESSURE_STEPS, step->share_pressure);
	__u64 level = turn_second_level(state, step->now) + used + used / LB_TURN_HEADROOM;
	__u64 most = turn_level_of_a_step(step) * LB_TURN_HALVINGS * LB_PRESSURE_STEPS;
	__u64 time = (state >> 32) + (turn_elapsed(state, step->now) >> LB_TURN_TIME_SHIFT);

	/* Another CPU may have begun a ban since the packet was charged. */
	if (!(LB_READ(LB_AFTER(state, bucket)->word) & LB_WORD_BANNED))
		__sync_val_compare_and_swap(&record->early_state, state,
					    time << 32 | bits_min(level, most));
	return 0;
}

LB_INLINE void turn_mark(struct lb_turn *cell, const struct lb_step *step)
{
	if (LB_READ(cell->leaves) > step->start)
		return;
	LB_WRITE(cell->came, step->now);
	LB_WRITE(cell->leaves, step->start);
}

/* For every packet that passes, once its time is settled. Returns `busy` for turn_pour(). */
LB_FUNCTION __u64 turn_note(lb_memory memory, const struct lb_packet *packet,
			    const struct lb_step *step)
{
	struct lb_turn_cells cells;

	if (!packet || !step || !turn_find(memory, packet, step, &cells))
		return 0;

	__u64 last = LB_READ(cells.own->leaves);

	if (turn_is_newcomer(last, step)) {
		__u64 free = bits_max(LB_READ(*cells.newcomers), step->now);

		LB_WRITE(*cells.newcomers,
			 bits_max(free, bits_min(free, step->start) + step->need));
	}

	__u64 end = bits_min(step->now, last + cost_squeezed(step->cost, step->share_pressure));
	__u64 busy = bucket_level(end, LB_READ(cells.own->came));

	turn_mark(cells.own, step);
	turn_mark(cells.other, step);
	return bits_min(busy, 1ULL << 48);
}

LB_INLINE void turn_passed(lb_memory memory, const struct lb_packet *packet, struct lb_step *step)
{
	if (step->extras & LB_STEP_AHEAD)
		step->start = step->now + step->until_turn;
	else if (step->extras & LB_STEP_HAS_TURN)
		step->start = bits_max(step->start, step->now + step->until_turn);

	__u64 busy = turn_note(memory, packet, step);

	if (step->extras & LB_STEP_HAS_TURN)
		turn_pour(memory, step, busy);
}
