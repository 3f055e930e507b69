#include "policy/check/replacement.h"

#include "policy/customers.h"
#include "util/error.h"

#define FEWEST_CUSTOMERS_GUARDED 100

/* One prefix of a customer. Those of one customer have the same key. */
struct fate {
	uint64_t key;
	bool is_kept;
};

bool policy_has_rules(const struct policy *policy)
{
	return policy->limit_count || policy->allow_count || policy->parents.count ||
	       policy_prefix_count(policy);
}

/* The sections of `after`, as bits, in which a limit's customers count as kept: that of its
 * namesake, or if it was renamed, those of all the limits that are new. */
static uint64_t heirs_of(const struct limit *limit, const struct policy *before,
			 const struct policy *after)
{
	const struct limit *namesake = policy_find(after, limit->name);
	uint64_t heirs = 0;

	if (namesake)
		return UINT64_C(1) << namesake->section;
	for (size_t i = 0; i < after->limit_count; i++)
		if (!policy_find(before, after->limits[i].name))
			heirs |= UINT64_C(1) << after->limits[i].section;
	return heirs;
}

static bool is_in(const struct policy *policy, uint64_t sections, const struct prefix *prefix)
{
	struct prefix_rule rule;

	for (; sections; sections &= sections - 1)
		if (prefix_table_get(policy->prefixes, (uint8_t)__builtin_ctzll(sections), prefix,
				     &rule) > 0)
			return true;
	return false;
}

/* A customer is what `show` prints as one --for line, and is kept if any of its prefixes is. Boosts
 * are left out, since they go by themselves. */
static int count_customers(const struct policy *before, const struct policy *after, size_t *all,
			   size_t *kept)
{
	AUTO_FREE struct prefix_rule *rules = NULL;
	uint64_t heirs[LB_LIMITS] = {0};
	size_t rule_count, count = 0;

	for (size_t i = 0; i < before->limit_count; i++)
		heirs[before->limits[i].section] = heirs_of(&before->limits[i], before, after);
	TRY(prefix_table_list(before->prefixes, &rules, &rule_count));

	AUTO_FREE struct fate *fates = allocate(rule_count, sizeof(*fates));

	for (size_t i = 0; i < rule_count; i++)
		if (rules[i].section < LB_LIMITS)
			fates[count++] = (struct fate){
				rules[i].group ? rules[i].group + rules[i].section : i,
				is_in(after, heirs[rules[i].section], &rules[i].prefix)};
	qsort(fates, count, sizeof(*fates), compare_uint64);
	for (size_t first = 0, next; first < count; first = next) {
		bool is_kept = false;

		for (next = first; next < count && fates[next].key == fates[first].key; next++)
			is_kept |= fates[next].is_kept;
		++*all;
		*kept += is_kept;
	}
	return 0;
}

int replacement_check(const struct policy *before, const struct policy *after)
{
	size_t all = 0, kept = 0;

	if (policy_has_rules(before) && !policy_has_rules(after))
		return refuse(
			"the new policy is empty, as after a failed download, so it was not used; if every limit is to go, add --force");
	/* Customers that cannot be read must not stand in the way of the policy that mends them. */
	if (policy_prefix_count(before) < FEWEST_CUSTOMERS_GUARDED ||
	    count_customers(before, after, &all, &kept) < 0)
		return 0;
	if (all >= FEWEST_CUSTOMERS_GUARDED && all - kept > kept)
		return refuse(
			"the new policy would remove %zu of the %zu customers, as an export that was cut short would, so it was not used; if they are to go, add --force",
			all - kept, all);
	return 0;
}
