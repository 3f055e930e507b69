/* A lane is the scratch memory and the counters that one packet has to itself while it is judged.
 *
 * Most kernels run a BPF program to its end before the next one starts on that CPU, so one lane for
 * each CPU is enough. Under PREEMPT_RT a packet can be interrupted by another at any point, so each
 * CPU has several lanes, and a packet takes the first that is free. */
#pragma once

#include "bpf/maps.h"

/* Returns the index of the lane, or one that no lane has if all are taken. */
LB_FUNCTION __u32 lane_take_free(void)
{
	LB_NO_UNROLL
	for (__u64 index = 0; index < LB_PREEMPTIBLE_LANES; index++) {
		struct lb_counters *counters = map_entry(&lb_counters, (__u32)index);

		if (counters && !__sync_lock_test_and_set(&counters->own.taken, 1))
			return counters->own.index = (__u32)index;
	}

	struct lb_counters *first = map_entry(&lb_counters, 0);

	if (first)
		__sync_fetch_and_add(&first->interface.untracked, 1);
	return ~0U;
}

/* A packet that gets none passes, and has been counted as untracked. */
LB_INLINE lb_memory lane_take(void)
{
	return map_entry(&lb_counters, frozen.kernel.lanes > 1 ? lane_take_free() : 0);
}

/* The scratch memory of a lane that has been taken. */
LB_INLINE struct lb_lane *lane_scratch(lb_memory memory)
{
	return map_entry(&lb_lanes, frozen.kernel.lanes > 1 ? memory->own.index : 0);
}

/* Frees the lane and returns the verdict. Taking the verdict as an argument makes sure that it is
 * worked out before another packet can overwrite the lane. */
LB_INLINE int lane_leave(lb_memory memory, int verdict)
{
	if (frozen.kernel.lanes > 1)
		__sync_lock_test_and_set(&memory->own.taken, 0);
	return verdict;
}
