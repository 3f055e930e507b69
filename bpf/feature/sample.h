/* While `lbctl monitor` runs, some dropped packets are copied to a ring for it. A leaky bucket
 * bounds how many, so that watching a flood costs little. */
#pragma once

#include "bpf/clock.h"
#include "bpf/maps.h"
#include "bpf/parse/walk.h"
#include "bpf/table/bucket.h"

#define LB_SAMPLE_COST (LB_SECOND / LB_SAMPLES_PER_SECOND)

LB_INLINE bool sample_is_wanted(lb_memory memory, const struct lb_lane *lane)
{
	return lane->outcome.reason && LB_UNLIKELY(clock_last(memory) < control.listen_until);
}

/* Copies the start of a frame, and returns how many bytes that was. */
LB_INLINE __u16 sample_copy(lb_reader *read, void *source, __u32 length, void *to, __u64 room)
{
	/* In this form the verifier sees that it is between 1 and the size of the buffer. */
	__u64 last = bits_min(length, room) - 1;

	LB_OPAQUE(last);
	return last < room && read(source, 0, to, (__u32)last + 1) ? (__u16)(last + 1) : 0;
}

LB_INLINE void sample_keep(lb_memory memory, lb_reader *read, void *source, __u32 length,
			   const struct lb_lane *lane)
{
	const struct lb_outcome *outcome = &lane->outcome;
	struct lb_samples *samples = map_entry(&lb_samples, 0);

	if (!samples)
		return;

	__u64 budget = LB_READ(samples->budget);
	__u64 level = bucket_level(budget, clock_last(memory));

	if (level >= LB_SAMPLE_BURST * LB_SAMPLE_COST ||
	    __sync_val_compare_and_swap(&samples->budget, budget,
					clock_last(memory) + level + LB_SAMPLE_COST) != budget)
		return;

	__u64 number = __sync_fetch_and_add(&samples->written, 1);
	struct lb_sample *sample = &samples->slots[number % LB_SAMPLES];

	__sync_lock_test_and_set(&sample->sequence, 0);
	sample->time = bpf_ktime_get_ns();
	sample->limit_id = outcome->limit_id;
	sample->length = length;
	sample->direction = frozen.config.direction;
	sample->reason = outcome->reason;
	sample->source_class = (__u8)lane->source_class;
	sample->answer = lane->answer;
	sample->vlan = lane->packet.vlan;
	sample->mark = lane->packet.mark;
	sample->ifindex = lane->packet.ifindex;
	sample->has_ethernet = frozen.config.has_ethernet;
	sample->dry_run = !outcome->drop;
	sample->captured = sample_copy(read, source, length, sample->frame, sizeof(sample->frame));
	__sync_lock_test_and_set(&sample->sequence, number + 1);
}
