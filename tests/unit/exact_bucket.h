/* The leaky bucket as the manual describes it: a level that leaks, in arithmetic
 * with no rounding. */
#pragma once

#include "policy/value/limit.h"

/* One packet or byte. At this scale a bucket leaks rate.amount in each nanosecond. */
#define EXACT_UNIT ((__int128)RATE_ONE_PER_SECOND * NS_PER_SECOND)

struct exact_bucket {
	uint64_t rate; /* as rate.amount */
	uint64_t burst;
	__int128 level;
	uint64_t time;
};

static inline bool exact_fits(struct exact_bucket *bucket, uint64_t units, uint64_t now)
{
	bucket->level = MAX(0, bucket->level - (__int128)bucket->rate * (now - bucket->time));
	bucket->time = now;
	return bucket->level == 0 ||
	       bucket->level + units * EXACT_UNIT <= bucket->burst * EXACT_UNIT;
}

static inline void exact_pour(struct exact_bucket *bucket, uint64_t units)
{
	bucket->level += units * EXACT_UNIT;
}

/* Nanoseconds until all that is in it has leaked. */
static inline uint64_t exact_wait(const struct exact_bucket *bucket)
{
	return (uint64_t)(bucket->level / bucket->rate);
}
