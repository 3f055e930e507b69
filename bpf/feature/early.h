/* Under --drop early, a sender is told to slow down before its bucket overflows. The signal is an
 * ECN mark if the packet can carry one, and otherwise a drop.
 *
 * TCP shrinks its window once for each round trip that has a signal. A second signal should
 * therefore wait until the first has had its effect, but the round trip is not known.
 * early_for_queue() spaces the signals for a limit with --delay, and early_for_level() for one
 * without. The first keeps one word of state for each flow (turn.h), and the second one in the
 * bucket's record. */
#pragma once

#include "bpf/feature/ecn.h"
#include "bpf/table/bucket.h"
#include "bpf/table/record.h"

/* The target is the wait in the queue that draws no signal. It is longer than CoDel's 5 ms, which
 * cannot keep one cubic flow at the rate over a round trip of 100 ms. */
#define LB_EARLY_TARGET (17 * LB_MILLISECOND)
#define LB_EARLY_INTERVAL (100 * LB_MILLISECOND)
/* A signal takes up to three round trips to have its full effect. */
#define LB_EARLY_FIRST_GAP (3 * LB_EARLY_INTERVAL)
/* Gaps stop shrinking at the time of this many packets. A sender that ignores signals would else
 * come to lose whole runs of packets, and a parent would go unused between those runs. */
#define LB_EARLY_CLOSEST 4
/* With --delay, the state is the time at which the queue is next looked at. Its low bits count the
 * recent looks that found the queue too long. */
#define LB_EARLY_COUNT_MASK 0xffffULL
/* A flow whose queue stands must leave 1/16 of its own wait free in the bucket. So the flows with
 * the longest queues lose packets, and the bucket does not overflow for the others. */
#define LB_EARLY_RESERVE 16

/* Without --delay, a level above a threshold draws a signal. The state is the time at which that
 * threshold will have sunk back to half of the burst. It sinks at 1/16 of the rate. */
#define LB_EARLY_SINK_SHIFT 4
/* A flow that has had no signal for this long is treated as a new one. */
#define LB_EARLY_FORGOTTEN (30 * LB_SECOND)
/* Every packet is marked in the top 1/16 of the burst. With 1/8, a flow over 20 ms loses 3% of its
 * goodput, and with 1/32, one over 1 ms still overflows. */
#define LB_EARLY_ALWAYS_MARKED 16

LB_INLINE __u64 early_look_at(__u64 time, __u64 count)
{
	return (time & ~LB_EARLY_COUNT_MASK) | bits_min(count, LB_EARLY_COUNT_MASK);
}

/* This works as CoDel does: once the queue has stayed above the target for an interval, signals
 * come at ever shorter gaps. The gaps start longer than CoDel's, to spare a lone flow, and shrink
 * faster, to catch up with many flows. A signal waits in the queue before the sender can learn of
 * it, so the queue's length is added to the gap. */
LB_INLINE bool early_for_queue(__u64 *state, const struct lb_step *step, __u64 level)
{
	__u64 reach = LB_EARLY_FIRST_GAP + step->terms.capacity;
	bool recent = *state + reach - step->now <= 2 * reach + LB_EARLY_COUNT_MASK;
	__u64 count = recent ? *state & LB_EARLY_COUNT_MASK : 0;
	bool is_short = level <= LB_EARLY_TARGET;

	if (is_short && count < 2) {
		*state = 0;
		return false;
	}
	if (count && step->now < *state)
		return false;
	/* A short queue lets the count fade, so that many flows need not start from scratch. */
	if (is_short || !count) {
		*state = early_look_at(step->now + LB_EARLY_INTERVAL, count ? count * 3 / 4 : 1);
		return false;
	}

	__u64 gap = (LB_EARLY_FIRST_GAP + level) * 2 / (count + 1);

	*state = early_look_at(step->now + gap,
			       count + (count < 2 || gap > LB_EARLY_CLOSEST * step->need));
	return true;
}

/* With no queue to space them, the packets of a TCP window arrive in one clump, so the level rises
 * and falls in each round trip. Each signal therefore lifts the threshold above the present level,
 * and another follows only if the level keeps climbing.
 *
 * A new flow doubles its rate in each round trip, and would overshoot. A mark loses no data, so a
 * flow that can be marked gets its first signal much sooner. */
LB_INLINE bool early_for_level(__u64 *state, const struct lb_step *step, __u64 level, bool markable)
{
	__u64 capacity = step->terms.capacity;
	__u64 lift = bucket_level(*state, step->now) >> LB_EARLY_SINK_SHIFT;
	__u64 threshold = capacity / 2 + (lift <= capacity / 2 ? lift : 0);

	if (markable && (!*state || *state + LB_EARLY_FORGOTTEN < step->now))
		threshold = capacity / 6;
	/* Over a short round trip a window grows back within milliseconds, far sooner than the
	 * threshold sinks. Only a mark in every round trip holds it. */
	if (markable)
		threshold = bits_min(threshold, capacity - capacity / LB_EARLY_ALWAYS_MARKED);
	if (level <= bits_max(threshold, step->need))
		return false;
	threshold = level + (capacity - level) * 3 / 8;
	*state = step->now + (bucket_level(threshold, capacity / 2) << LB_EARLY_SINK_SHIFT);
	return true;
}

enum lb_early {
	LB_EARLY_QUIET,
	LB_EARLY_SIGNAL,
	LB_EARLY_NO_ROOM, /* not even for a packet that could be marked */
};

/* Of two CPUs that see one signal fall due, only one gives it. */
LB_INLINE enum lb_early early_commit(__u64 *stored, __u64 before, __u64 state, bool signal)
{
	signal &= state != before && __sync_val_compare_and_swap(stored, before, state) == before;
	return signal ? LB_EARLY_SIGNAL : LB_EARLY_QUIET;
}

/* Whether the flow's queue has been too long for a while, so that it is more than one clump. */
LB_INLINE bool early_queue_stands(__u64 state, __u64 now)
{
	__u64 count = state & LB_EARLY_COUNT_MASK;

	return count > 1 || (count && state - LB_EARLY_INTERVAL + LB_EARLY_TARGET < now);
}

/* With --delay, for a flow whose own packets will have left after `wait`. `two_frames` is the room
 * that two full frames take. */
LB_INLINE enum lb_early early_for_flow(__u64 *stored, const struct lb_step *step, __u64 wait,
				       __u64 two_frames)
{
	__u64 before = LB_READ(*stored), state = before;
	__u64 room = bucket_level(step->terms.capacity,
				  bucket_level(step->word, step->now) + step->need);
	__u64 reserve = wait / LB_EARLY_RESERVE;

	/* On a slow line, that alone would be no room for a packet. */
	reserve += bits_min(2 * reserve, two_frames);
	/* This comes first, so that a signal that is due waits for a packet that will carry it. */
	if (reserve > room && early_queue_stands(state, step->now))
		return LB_EARLY_NO_ROOM;

	bool signal = early_for_queue(&state, step, wait);

	return early_commit(stored, before, state, signal);
}

/* Without --delay. Returns an enum lb_early. The state may hold any value, since a ban uses the
 * same field and the terms may have changed. */
LB_FUNCTION __u32 early_for_bucket(lb_memory memory, const struct lb_packet *packet,
				   const struct lb_step *step)
{
	if (!packet || !step)
		return LB_EARLY_QUIET;

	struct lb_record *record = record_of(memory, step);

	if (!record)
		return LB_EARLY_QUIET;

	__u64 before = LB_READ(record->early_state), state = before;
	bool signal = early_for_level(&state, step, bucket_level(step->word, step->now),
				      packet->traffic_class & LB_ECN_MASK);

	return early_commit(&record->early_state, before, state, signal);
}
