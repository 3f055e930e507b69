/* A whole policy: what `show` prints and `apply` reads. */
#pragma once

#include "policy/limit.h"
#include "policy/prefix_table.h"

struct policy {
	struct limit limits[LB_LIMITS];
	size_t limit_count;
	struct match allows[LB_ALLOWS]; /* those that are more than a prefix alone */
	size_t allow_count;
	struct prefix_table *prefixes;
};

struct policy *policy_new(void);
void policy_free(struct policy **policy);
#define AUTO_POLICY CLEANUP(policy_free)

/* NULL if there is none. */
struct limit *policy_find(const struct policy *policy, const char *name);
