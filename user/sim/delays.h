/* How long packets wait, in a histogram of fixed size. */
#pragma once

#include "util/base.h"

#define DELAY_BINS_PER_DOUBLING 32

struct delays {
	uint64_t packets;
	uint64_t delayed; /* those that wait at all */
	double sum;
	struct delay_bin {
		uint64_t packets;
		uint64_t longest;
	} bins[64 * DELAY_BINS_PER_DOUBLING];
};

void delays_add(struct delays *delays, uint64_t wait, uint64_t packets);

/* Over the delayed packets, as in stats. */
uint64_t delays_mean(const struct delays *delays);
/* Over all packets. It is at most 3% too high, and the 100th is exact. */
uint64_t delays_percentile(const struct delays *delays, unsigned int percent);
