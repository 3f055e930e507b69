/* A rate and a burst as the datapath reads them. */
#pragma once

#include "policy/value/burst.h"

struct lb_terms terms_make(const struct rate *rate, uint64_t capacity);

/* Nanoseconds for one packet or byte: exactly, and from the rounded form in a bucket's tag. */
double terms_cost(const struct lb_terms *terms);
double scale_cost(uint16_t scale);

/* The capacity, from the rounded form in a bucket's tag. It is right to within a quarter. */
double depth_capacity(uint8_t depth);

/* The most pressure under which a child still has its minimum, and the part of a rate that is left
 * under a pressure. */
uint16_t pressure_at_minimum(const struct rate *rate, const struct rate *min);
double pressure_factor(uint64_t pressure);
