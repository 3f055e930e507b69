#include "policy/policy.h"

#include <string.h>

struct policy *policy_new(void)
{
	struct policy *policy = allocate(1, sizeof(*policy));

	policy->prefixes = prefix_table_new();
	return policy;
}

void policy_free(struct policy **policy)
{
	if (*policy)
		prefix_table_free((*policy)->prefixes);
	free(TAKE(*policy));
}

struct limit *policy_find(const struct policy *policy, const char *name)
{
	for (size_t i = 0; i < policy->limit_count; i++)
		if (strcmp(policy->limits[i].name, name) == 0)
			return (struct limit *)&policy->limits[i];
	return NULL;
}
