#include "policy/check/member_rates.h"

#include "policy/check/difference.h"
#include "policy/customers.h"
#include "policy/listing.h"
#include "policy/review.h"
#include "policy/scope.h"
#include "util/error.h"

struct member_rates {
	struct policy *live;
	int status;
};

/* Rates that several members share come back together. */
static void restore_customer(void *context, const struct limit *limit,
			     const struct prefix_rule *rules, const struct prefix_list *customer)
{
	struct member_rates *rates = context;
	const struct limit *namesake = policy_find(rates->live, limit->name);
	struct prefix_rule rule;
	int is_whole = true;

	for (size_t i = 0; is_whole > 0 && i < customer->count; i++)
		is_whole = prefix_table_get(rates->live->prefixes, namesake->section,
					    &rules[i].prefix, &rule);
	rates->status = MIN(rates->status, is_whole);
	for (size_t i = 0; !is_whole && !rules->until && i < customer->count; i++) {
		rule = rules[i];
		rule.section = namesake->section;
		rates->status = MIN(rates->status, prefix_table_put(rates->live->prefixes, &rule));
	}
}

int member_rates_restore(const struct policy *file, struct policy *live)
{
	const uint64_t before = policy_digest(live);
	AUTO_LISTING struct listing listing = {0};
	struct member_rates rates = {.live = live};

	for (const struct limit *limit = file->limits; limit < file->limits + file->limit_count;
	     limit++) {
		const struct limit *namesake = policy_find(live, limit->name);

		if (!scope_has_dev(&limit->scope) || !namesake || !scope_has_dev(&namesake->scope))
			continue;
		if (!listing.policy)
			TRY(listing_make(file, &listing));
		listing_visit_customers(&listing, limit, restore_customer, &rates);
		TRY(rates.status);
	}
	if (policy_digest(live) == before)
		return false;
	live->needs_review = true;
	TRY(customers_regroup(live));
	return policy_review(live) ?: true;
}
