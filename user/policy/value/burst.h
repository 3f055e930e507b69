/* The arithmetic of rates and bursts. */
#pragma once

#include "policy/value/limit.h"

#define FULL_FRAME_BYTES 1514

/* Divided by a rate's amount, the nanoseconds that one packet or byte costs. */
#define COST_NUMERATOR ((unsigned __int128)RATE_ONE_PER_SECOND * NS_PER_SECOND)

/* False for 0/s and unlimited, which need no bucket. */
bool rate_leaks(const struct rate *rate);

double rate_per_second(const struct rate *rate);

/* The burst in packets or bytes, with the default filled in. 0 for 0/s and unlimited. */
double burst_units(const struct rate *rate, const struct burst *burst);

/* The same in nanoseconds of leaking; UINT64_MAX if it does not fit. */
uint64_t burst_time(const struct rate *rate, const struct burst *burst);

/* The most packets that one bucket can have waiting under --delay. */
uint64_t burst_queue(const struct rate *rate, const struct burst *burst);
