/* Matches, as the bitmaps that the datapath looks up. */
#pragma once

#include "policy/policy.h"

/* Each fills in a zeroed matcher. Bit N stands for rule N. */
void matcher_build_limits(const struct limit *const *limits, size_t count,
			  const struct lb_lists *lists, struct lb_matcher *matcher);
void matcher_build_allows(const struct match *allows, size_t count, const struct lb_lists *lists,
			  struct lb_matcher *matcher);

/* A limit that names a port of DHCP is meant for it, and so does not spare it. */
bool matcher_names_dhcp(const struct match *match);
