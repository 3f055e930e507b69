/* Reading the clock costs as much as the rest of a drop, so each lane keeps its last reading
 * until the kernel's tick changes. That cached time is never ahead, and is behind by less
 * than memory_clock_lag(). Two CPUs may be behind by different amounts, so the cached time is
 * used only where the verdict would be the same at any moment within that lag. A closer case
 * reads the clock. */
#pragma once

#include "bpf/platform.h"
/* The lane's last reading, whichever tick it was taken in. */
LB_INLINE __u64 clock_last(lb_memory memory)
{
	return memory_counters(memory)->own.clock;
}

/* The tick is read first, so that a reading is never kept into a later tick than its own. */
LB_INLINE __u64 clock_read(lb_memory memory)
{
	struct lb_lane_own *own = &memory_counters(memory)->own;

	own->tick = memory_tick(memory);
	own->clock_is_fresh = true;
	return own->clock = memory_clock(memory);
}

LB_INLINE __u64 clock_cached(lb_memory memory)
{
	return LB_LIKELY(memory_tick(memory) == memory_counters(memory)->own.tick)
		       ? clock_last(memory)
		       : clock_read(memory);
}

/* The cached time, for a packet that has just come. */
LB_INLINE __u64 clock_begin(lb_memory memory)
{
	memory_counters(memory)->own.clock_is_fresh = false;
	return clock_cached(memory);
}

/* Reads the clock unless that was done for this packet already. */
LB_INLINE __u64 clock_precise(lb_memory memory)
{
	return memory_counters(memory)->own.clock_is_fresh ? clock_last(memory)
							   : clock_read(memory);
}

/* Whether a moment has come. It may move the step's time on. */
LB_INLINE bool clock_has_reached(lb_memory memory, struct lb_step *step, __u64 moment)
{
	if (LB_LIKELY(step->now + memory_clock_lag(memory) < moment))
		return false;
	if (step->now < moment)
		step->now = clock_precise(memory);
	return step->now >= moment;
}
