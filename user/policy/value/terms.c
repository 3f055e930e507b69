#include "policy/value/terms.h"

#include <math.h>

#define SCALE_EXPONENT_BIAS 8
#define LONGEST_CAPACITY (UINT64_C(1) << 53)

static uint16_t scale_of(double cost)
{
	int exponent;
	double fraction = frexp(cost, &exponent);
	long steps = lround((2 * fraction - 1) * (1 << LB_SCALE_FRACTION_BITS));

	return (uint16_t)(((long)(exponent - 1 + SCALE_EXPONENT_BIAS) << LB_SCALE_FRACTION_BITS) +
			  steps);
}

double scale_cost(uint16_t scale)
{
	const unsigned int one = 1U << LB_SCALE_FRACTION_BITS;

	return ldexp(1 + (double)(scale % one) / one,
		     (int)((scale & ~LB_SCALE_PHASE) / one) - SCALE_EXPONENT_BIAS);
}

static uint8_t depth_of(uint64_t capacity)
{
	const long one = 1 << LB_DEPTH_FRACTION_BITS;
	int exponent;
	double fraction = frexp(fmax((double)capacity, 1 << LB_DEPTH_MIN_EXPONENT), &exponent);
	long reciprocal = MIN(lround((double)one / fraction), 2 * one - 1);

	return (uint8_t)((exponent - 1 - LB_DEPTH_MIN_EXPONENT) * one + reciprocal - one);
}

double depth_capacity(uint8_t depth)
{
	const int one = 1 << LB_DEPTH_FRACTION_BITS;

	return ldexp(2.0 * one / (one + depth % one), depth / one + LB_DEPTH_MIN_EXPONENT);
}

struct lb_terms terms_make(const struct rate *rate, uint64_t capacity)
{
	struct lb_terms terms = {.unit = rate->kind & 3U};

	if (!rate_leaks(rate)) {
		terms.unit = rate->kind == RATE_UNLIMITED ? LB_UNIT_UNLIMITED : LB_UNIT_BLOCK;
		return terms;
	}

	unsigned __int128 cost = (COST_NUMERATOR << LB_EXPONENT_BIAS) / rate->amount;
	unsigned int exponent = 0;

	for (; cost > UINT32_MAX && exponent < 63; exponent++)
		cost >>= 1;
	terms.mantissa = (uint32_t)MIN(cost, UINT32_MAX);
	terms.exponent = exponent & 63U;
	terms.capacity = MIN(capacity, LONGEST_CAPACITY);
	terms.scale = scale_of(terms_cost(&terms));
	terms.depth = depth_of(terms.capacity);
	return terms;
}

double terms_cost(const struct lb_terms *terms)
{
	return ldexp(terms->mantissa, terms->exponent - LB_EXPONENT_BIAS);
}

uint16_t pressure_at_minimum(const struct rate *rate, const struct rate *min)
{
	int halvings;

	if (!min->amount)
		return LB_PRESSURE_ON_MINIMUMS;

	double fraction = frexp(fmax((double)rate->amount / (double)min->amount, 1), &halvings);

	return (uint16_t)fmin((halvings - 2 + 2 * fraction) * LB_PRESSURE_STEPS,
			      LB_PRESSURE_ON_MINIMUMS);
}

double pressure_factor(uint64_t pressure)
{
	return 1 / ldexp(1 + (double)(pressure % LB_PRESSURE_STEPS) / LB_PRESSURE_STEPS,
			 (int)(pressure / LB_PRESSURE_STEPS));
}
