/* Has the datapath sample all packets, before any is dropped, and reads the samples. The sampling
 * stops by itself a second after the last read. */
#pragma once

#include "live/ring.h"
#include "report/samples/kinds.h"
#include "state/find/attachment.h"

#define MAPS_SAMPLED (MAP_BIT(CONTROL) | MAP_BIT(TOP) | MAP_BIT(PROOFS))
/* The time between reads. A flood on fifty CPUs takes longer than that to fill the ring. */
#define SAMPLER_INTERVAL (10 * NS_PER_MS)

struct sampler {
	struct ring_cursor cursor;
	uint64_t read;
};

int sampler_start(struct sampler *sampler, struct attachment *attachment);
/* Appends those that have come since the last call. */
int sampler_read(struct sampler *sampler, struct attachment *attachment,
		 struct top_samples *samples);

/* Samples that were overwritten are taken to be like the others. This is the factor that makes up
 * for those since the last call. */
double sampler_loss_factor(struct sampler *sampler);
