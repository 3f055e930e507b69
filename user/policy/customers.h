/* Customers, which are the --for entries of limits. A customer's plan is their lasting line. A
 * boost is a line with --expire or --until, which lies over the plan until it lapses. */
#pragma once

#include "policy/policy.h"
#include "policy/value/prefix.h"

/* One set-rate command. With --for or --label, the limit's rate and burst are the customer's. */
struct rate_request {
	struct limit limit;
	struct prefix_list customer; /* empty without --for */
	bool each;
	const char *label; /* NULL if there is none */
};

/* Reads the value of --for: prefixes, Ethernet addresses or names of interfaces, as the scope says.
 */
int customer_parse(const struct scope *scope, const char *text, struct prefix_list *customer);
/* Whether it is of the kind that --for takes under the scope, and the word for that kind. */
bool customer_suits_scope(const struct scope *scope, const struct prefix *prefix);
const char *customers_word(const struct scope *scope);

/* The group number of a line's prefixes, which makes them share one bucket: a hash of them, or 0 if
 * there is only one. */
uint64_t customer_group(const struct prefix_list *customer);
/* The key of a label's counters. */
uint64_t label_key_of(const struct limit *limit, const char *label);

int customers_put(struct policy *policy, const struct limit *limit,
		  const struct rate_request *request);
int customers_remove(struct policy *policy, const struct limit *limit,
		     const struct prefix_list *customer, bool boost_alone);

/* It reads the whole table if there is any boost. So call it only when lapsed boosts would make a
 * change fail. */
int customers_drop_lapsed_boosts(struct policy *policy, uint64_t wall_clock);

/* After the last edit. If A was taken out of the customer `--for A,B,C`, this gives B and C the
 * group of `--for B,C`, as reading the policy again would. Only then does it read the table. */
int customers_regroup(struct policy *policy);

/* The customer whose terms hold for the address at that time: 1 if there is one, and 0 if not. */
int customers_find(const struct policy *policy, const struct limit *limit,
		   const struct prefix *address, uint64_t wall_clock, struct prefix_rule *rule);

static inline uint8_t boosts_of(const struct limit *limit)
{
	return (uint8_t)(LB_SECTION_BOOSTS + limit->section);
}

static inline bool customers_touched(const struct policy *policy, const struct limit *limit)
{
	return prefix_table_touched(policy->prefixes, limit->section) ||
	       prefix_table_touched(policy->prefixes, boosts_of(limit));
}

/* Prefixes, those of boosts included. */
size_t customers_count(const struct policy *policy, const struct limit *limit);

/* Refuses a `limit` that could not keep the entries of the one with its section. */
int customers_check_kept(const struct policy *policy, const struct limit *limit);

/* Of all limits, and the allowed prefixes too. */
size_t policy_prefix_count(const struct policy *policy);
