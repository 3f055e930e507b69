/* While `lbctl top` runs, packets are sampled for it, before anything is dropped.
 *
 * Each lane pours its samples into a small leaky bucket. The fuller that is, the smaller the chance
 * that a packet is taken, and the more packets a sample stands for. So light traffic is seen whole,
 * and any flood costs about 4,000 samples a second on each CPU. */
#pragma once

#include "bpf/clock.h"
#include "bpf/table/bucket.h"

#define LB_TOP_SAMPLE_COST (1ULL << 18)
/* The chance halves with each 32 samples in the bucket. */
#define LB_TOP_HALVING_SHIFT 23

LB_FUNCTION int top_sample(lb_memory memory, struct lb_lane *lane)
{
	struct lb_top *top = memory_top(memory);

	if (!memory || !top || !lane)
		return 0;

	__u64 now = clock_cached(memory);
	__u64 level = bucket_level(lane->top_word, now);
	__u64 weight = 1ULL << ((level >> LB_TOP_HALVING_SHIFT) & 31);

	lane->top_chance = bits_stir(lane->top_chance + now) + 1;
	if ((lane->top_chance >> 32) & (weight - 1))
		return 0;
	/* A reader that was killed has stopped asking. */
	if (now > LB_READ(top->until)) {
		memory_control(memory)->is_watched = false;
		return 0;
	}
	lane->top_word = now + level + LB_TOP_SAMPLE_COST;

	__u64 number = __sync_fetch_and_add(&top->written, 1);
	struct lb_top_sample *sample = &top->slots[number % LB_TOP_SAMPLES];

	(void)__sync_lock_test_and_set(&sample->sequence, 0);
	sample->weight = weight;
	sample->packet = lane->packet;
	(void)__sync_lock_test_and_set(&sample->sequence, number + 1);
	return 0;
}
