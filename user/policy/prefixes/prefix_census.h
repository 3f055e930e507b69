/* Sums over one section's entries, kept so that a small change need not read them all. */
#pragma once

#include "policy/value/limit.h"

void prefix_census_note(struct lb_prefix_census *census, const struct lb_prefix *entry, bool added);
size_t prefix_census_count(const struct lb_prefix_census *census);

/* The lengths that the datapath has to try. */
void prefix_census_lengths(const struct lb_prefix_census *census,
			   struct lb_lengths lists[LB_FAMILIES]);
