#include "policy/value/burst.h"

#include <math.h>

#define DEFAULT_BURST_TIME (250 * NS_PER_MS)
#define DEFAULT_BURST_PACKETS 10
#define SMALLEST_FRAME_BYTES 64

bool rate_leaks(const struct rate *rate)
{
	return rate->kind <= RATE_BYTES && rate->amount;
}

double rate_per_second(const struct rate *rate)
{
	return rate_leaks(rate) ? (double)rate->amount / RATE_ONE_PER_SECOND : 0;
}

static uint64_t least_default_burst(const struct rate *rate)
{
	return rate->kind == RATE_BYTES ? DEFAULT_BURST_PACKETS * FULL_FRAME_BYTES
					: DEFAULT_BURST_PACKETS;
}

static double units_in(const struct rate *rate, uint64_t time)
{
	return (double)((long double)rate->amount * time / (long double)COST_NUMERATOR);
}

/* Rounded up, so that a burst of N always holds N. */
static uint64_t time_of(const struct rate *rate, uint64_t units)
{
	unsigned __int128 product;

	if (__builtin_mul_overflow(COST_NUMERATOR, units, &product))
		return UINT64_MAX;
	return (uint64_t)MIN(product / rate->amount + (product % rate->amount != 0), UINT64_MAX);
}

double burst_units(const struct rate *rate, const struct burst *burst)
{
	if (!rate_leaks(rate))
		return 0;
	if (burst->kind == BURST_UNITS)
		return (double)burst->amount;
	if (burst->kind == BURST_TIME)
		return units_in(rate, burst->amount);
	return fmax(units_in(rate, DEFAULT_BURST_TIME), (double)least_default_burst(rate));
}

uint64_t burst_time(const struct rate *rate, const struct burst *burst)
{
	if (!rate_leaks(rate))
		return 0;
	if (burst->kind == BURST_UNITS)
		return time_of(rate, burst->amount);
	if (burst->kind == BURST_TIME)
		return burst->amount;
	return MAX(time_of(rate, least_default_burst(rate)), DEFAULT_BURST_TIME);
}

uint64_t burst_queue(const struct rate *rate, const struct burst *burst)
{
	double frame = rate->kind == RATE_BYTES ? SMALLEST_FRAME_BYTES : 1;

	return (uint64_t)fmin(ceil(burst_units(rate, burst) / frame), 0x1p62);
}
