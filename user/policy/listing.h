/* A policy in the order in which it is shown, with its prefix table read and checked. */
#pragma once

#include "policy/policy.h"
#include "policy/value/prefix.h"

struct listing {
	const struct policy *policy;
	const struct limit *limits[LB_LIMITS]; /* by name */
	size_t limit_count;
	const struct match *allows[LB_ALLOWS];
	size_t allow_count;

	/* By section, then group, then prefix. Section N has those from starts[N] to
	 * starts[N + 1]. */
	struct prefix_rule *rules;
	size_t rule_count;
	size_t starts[LB_SECTIONS + 1];
};

/* It points into the policy. */
int listing_make(const struct policy *policy, struct listing *listing);
void listing_free(struct listing *listing);
#define AUTO_LISTING CLEANUP(listing_free)

/* The prefixes, one at least, of the customer whose rules begin at `first`. */
void listing_customer(const struct listing *listing, size_t first, struct prefix_list *customer);

/* `rule` is that of the customer's first prefix. */
typedef void customer_visitor(void *context, const struct limit *limit,
			      const struct prefix_rule *rule, const struct prefix_list *customer);
void listing_visit_customers(const struct listing *listing, const struct limit *limit,
			     customer_visitor *visit, void *context);

struct child listing_child(const struct listing *listing, const struct prefix_rule *rule);

typedef void allow_visitor(void *context, const struct match *match);
void listing_visit_allows(const struct listing *listing, allow_visitor *visit, void *context);

/* As a policy file. Equal policies print equally, and reading the text gives the policy back. */
void listing_print(const struct listing *listing, FILE *out);

/* One customer's line of that. `rule` is that of their first prefix. */
void listing_print_customer(const struct policy *policy, const struct limit *limit,
			    const struct prefix_rule *rule, const struct prefix_list *customer,
			    FILE *out);

/* The order of a listing's rules, for qsort(). */
int prefix_rule_compare(const void *first, const void *second);
/* The prefixes of the first line among rules in that order, of which there is one at least. */
void prefix_rules_first_line(const struct prefix_rule *rules, size_t count,
			     struct prefix_list *customer);

/* Whether a rule that was read from a map is one that a policy could have. */
bool prefix_rule_is_sound(const struct prefix_rule *rule);
