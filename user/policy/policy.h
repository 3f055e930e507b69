/* A whole policy: what `show` prints and `apply` reads. */
#pragma once

#include "policy/list/address_list.h"
#include "policy/prefixes/prefix_table.h"
#include "policy/value/limit.h"

/* One prefix of a customer who was put, and whom the review has yet to see. */
struct new_customer {
	struct prefix_rule rule;
	bool is_first; /* of those that share a bucket */
};

struct policy {
	struct limit limits[LB_LIMITS];
	size_t limit_count;
	struct match allows[LB_ALLOWS]; /* those that are more than a prefix alone */
	size_t allow_count;
	struct prefix_table *prefixes;
	struct list_source lists;
	struct parents GROWING(struct parent) parents; /* in the order of their keys */

	/* What policy_review() has to look at: everything, or else only the customers that were put
	 * since the policy was opened. Those are noted only while `child_sums` is known. */
	bool needs_review;
	struct new_customers GROWING(struct new_customer) new_customers;
	size_t reviewed; /* how many of those are in `child_sums` */
	struct lb_child_sums child_sums;

	/* An edit took a prefix away from others that it shared a bucket with. */
	bool needs_regroup;
};

struct policy *policy_new(void);
/* Of a policy that was read from a file. */
int policy_copy(const struct policy *policy, struct policy **copy);
void policy_free(struct policy **policy);
#define AUTO_POLICY CLEANUP(policy_free)

/* NULL if there is none. */
struct limit *policy_find(const struct policy *policy, const char *name);

/* The limit whose customers or boosts are in that section, or NULL. */
const struct limit *policy_limit_of(const struct policy *policy, uint8_t section);

static inline void policy_want_review(struct policy *policy)
{
	policy->needs_review = true;
	policy->child_sums.is_known = false;
}

/* Finds a section's longest entry that covers `address` and has one of `flags`, or any flags if
 * that is 0. Returns 1 if there is one, and 0 if not. */
int policy_find_longest(const struct policy *policy, uint8_t section, const struct prefix *address,
			uint8_t flags, struct prefix_rule *rule);

/* The limits' matches, and then the allows. NULL past the last. */
const struct match *policy_nth_match(const struct policy *policy, size_t nth);
/* A copy of the match that sees the policy's lists. */
struct match policy_bind(const struct policy *policy, const struct match *match);
/* Whether a limit or an allow names that list. */
bool policy_names_list(const struct policy *policy, const char *name);
/* Whether it names lists that are not among the loaded ones. The text then says which: "the lists
 * @a and @b are not loaded". */
#define MISSING_LISTS_SIZE 180
bool policy_missing_lists(const struct policy *policy, const struct lb_lists *loaded,
			  char text[MISSING_LISTS_SIZE]);
