/* --drop early: when to tell a sender to slow down, before the bucket overflows. */
#pragma once

#include "bucket.h"
#include "record.h"

/* Times here are in ticks of 1,024 ns, and wrap. */
#define LB_EARLY_TICK_SHIFT 10
#define LB_EARLY_INTERVAL (100000000U >> LB_EARLY_TICK_SHIFT)
#define LB_EARLY_TARGET 10000000ULL

union lb_early {
	struct {
		__u32 next_look;
		__u32 memory; /* with --delay the signals so far, without it the last level */
	};
	__u64 whole;
};

LB_INLINE __u32 early_square_root(__u32 count)
{
	__u32 root = 1 + count / 8;

	LB_UNROLL
	for (__u32 i = 0; i < 4; i++)
		root = (root + count / root + 1) / 2;
	return root;
}

/* As CoDel: once the queue has stood above the target for an interval, ever closer signals. */
LB_INLINE bool early_for_queue(union lb_early *state, __u32 now, __u64 level, __u64 need)
{
	if (level <= bits_max(LB_EARLY_TARGET, need)) {
		state->whole = 0;
		return false;
	}
	if (state->memory && (__s32)(now - state->next_look) < 0)
		return false;
	state->next_look = now + LB_EARLY_INTERVAL / early_square_root(state->memory);
	state->memory = (__u32)bits_min(state->memory + 1, 1024);
	return state->memory > 1;
}

/* Without a queue, a level that is high and still rising means a sender above the rate. */
LB_INLINE bool early_for_level(union lb_early *state, __u32 now, __u64 level, __u64 capacity)
{
	__u32 ticks = (__u32)bits_min(level >> LB_EARLY_TICK_SHIFT, 0xffffffff);
	bool rising = ticks > state->memory;

	if (state->next_look - now - 1 < 2 * LB_EARLY_INTERVAL)
		return false;
	if (level < capacity / 4) {
		state->memory = 0;
		return false;
	}
	state->next_look = now + 2 * LB_EARLY_INTERVAL;
	state->memory = ticks;
	return rising;
}

LB_FUNCTION int early_signals(lb_memory memory, const struct lb_limit *limit,
			      const struct lb_step *step)
{
	if (!limit || !step)
		return false;

	struct lb_record *record = record_of(memory, step);
	__u32 now = (__u32)(step->now >> LB_EARLY_TICK_SHIFT);
	__u64 level = bucket_level(step->word, step->now);

	if (!record)
		return false;

	__u64 before = LB_READ(record->early_state);
	union lb_early state = {.whole = before};
	bool signal = limit->flags & LB_LIMIT_DELAY
			      ? early_for_queue(&state, now, level, step->need)
			      : early_for_level(&state, now, level, step->terms.capacity);

	/* Of two CPUs that see one signal fall due, only one gives it. */
	return state.whole != before &&
	       __sync_val_compare_and_swap(&record->early_state, before, state.whole) == before &&
	       signal;
}
