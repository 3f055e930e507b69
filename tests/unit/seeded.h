/* Repeatable random choices. Set SEED to try others. */
#pragma once

#include "util/base.h"

#include <math.h>

static inline void seed_with(unsigned stream)
{
	srand48(strtol(getenv("SEED") ?: "1", NULL, 10) * 100003 + stream);
}

static inline uint64_t below(uint64_t bound)
{
	return (uint64_t)(drand48() * (double)bound);
}

static inline bool one_in(uint64_t chances)
{
	return below(chances) == 0;
}

/* Every order of magnitude is as likely as any other. */
static inline double any_magnitude(double low, double high)
{
	return low * pow(high / low, drand48());
}

#define PICK(...)                                          \
	({                                                 \
		const uint64_t choices_[] = {__VA_ARGS__}; \
		choices_[below(COUNT_OF(choices_))];       \
	})
#define PICK_FROM(array) ((array)[below(COUNT_OF(array))])
