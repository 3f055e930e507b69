/* What set-rate and unset-rate do to a policy. After a refusal the policy is fit only to free. */
#pragma once

#include "policy/customers.h"
#include "util/args.h"

/* Reads SCOPE RATE and OPTIONS_SET_RATE. `wall_clock` is CLOCK_REALTIME. */
int rate_request_from_args(const struct args *args, uint64_t wall_clock,
			   struct rate_request *request);

/* Call customers_regroup() after the last of these edits, and then policy_review(). */
int policy_set_rate(struct policy *policy, const struct rate_request *request, uint64_t wall_clock);

/* The limit that a customer's line refers to. Refuses if there is none, or it is not as described.
 */
int policy_find_customers_limit(const struct policy *policy, const struct rate_request *request,
				const struct limit **found);

/* By its name, or by any spelling of the scope that is its name. NULL if there is none. */
struct limit *policy_find_as_typed(const struct policy *policy, const char *name);

/* Removes a limit with all its --for entries, or only the entries for `customer` if it has any. */
int policy_unset_rate(struct policy *policy, const char *name, const struct prefix_list *customer);

/* After the last edit: refuses a tree of parents that cannot work, or too many labels, and warns of
 * minimums that a parent cannot meet. It reads every customer only if policy->needs_review, or if
 * the stored sums cannot tell whether a new one fits. */
int policy_review(struct policy *policy);

static inline bool limit_has_lapsed(const struct limit *limit, uint64_t wall_clock)
{
	return limit->until && limit->until <= wall_clock;
}
