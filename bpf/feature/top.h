/* While `lbctl top` runs, packets are sampled for it, before anything is dropped.
 *
 * Each lane pours its samples into a small leaky bucket. The fuller that is, the smaller the chance
 * that a packet is taken, and the more packets a sample stands for. So light traffic is seen whole,
 * and any flood costs about 4,000 samples a second on each CPU. */
#pragma once

#include "bpf/clock.h"
#include "bpf/feature/sample.h"
#include "bpf/table/bucket.h"

#define LB_TOP_SAMPLE_COST (1ULL << 18)
/* The chance halves with each 32 samples in the bucket. */
#define LB_TOP_HALVING_SHIFT 23

/* How many packets this one would stand for, or 0 if it is not to be sampled. */
LB_FUNCTION __u64 top_weigh(lb_memory memory, struct lb_lane *lane)
{
	struct lb_top *top = memory_top(memory);

	if (!memory || !top || !lane || lane->packet.exempt)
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
	return weight;
}

LB_INLINE void top_keep(lb_memory memory, lb_reader *read, void *source, __u32 length,
			const struct lb_packet *packet, __u64 weight)
{
	struct lb_top *top = memory_top(memory);

	if (!top)
		return;

	__u64 number = __sync_fetch_and_add(&top->written, 1);
	struct lb_top_sample *sample = &top->slots[number % LB_TOP_SAMPLES];

	LB_OPAQUE(sample);
	(void)__sync_lock_test_and_set(&sample->sequence, 0);
	sample->weight = weight;
	sample->time = bpf_ktime_get_ns();
	sample->length = length;
	sample->has_ethernet = frozen.config.has_ethernet;
	sample->packet = *packet;
	sample->captured = sample_copy(read, source, length, sample->frame, sizeof(sample->frame));
	(void)__sync_lock_test_and_set(&sample->sequence, number + 1);
}
