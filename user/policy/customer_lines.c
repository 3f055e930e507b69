#include "policy/customer_lines.h"

#include "policy/customers.h"
#include "policy/listing.h"
#include "util/error.h"

#include <string.h>

static int put_in_order(struct prefix_rules *lines)
{
	for (size_t i = 0; i < lines->count; i++)
		if (!prefix_rule_is_sound(&lines->items[i]))
			return prefix_table_damaged();
	SORT_DISTINCT(lines, prefix_rule_compare);
	return 0;
}

int customer_lines_with_label(const struct policy *policy, const struct limit *limit,
			      const char *label, struct prefix_rules *lines)
{
	TRY(prefix_table_find_label(policy->prefixes, limit->section, label_key_of(limit, label),
				    lines));
	return put_in_order(lines);
}

int customer_lines_need_label(const struct policy *policy, const struct limit *limit,
			      const char *label, struct prefix_rules *lines)
{
	TRY(customer_lines_with_label(policy, limit, label, lines));
	return lines->count
		       ? 0
		       : refuse("limit '%s' has no customer with the label '%.80s'; `lbctl usage` lists the labels, and set-rate with --for makes a customer",
				limit->name, label);
}

/* Whether no line lacks a prefix. A group's number is a hash of its prefixes, so hashing those that
 * were found tells. */
static bool are_whole(const struct prefix_rules *lines)
{
	struct prefix_list customer;

	for (size_t first = 0; first < lines->count; first += customer.count) {
		prefix_rules_first_line(&lines->items[first], lines->count - first, &customer);
		if (customer_group(&customer) != lines->items[first].group)
			return false;
	}
	return true;
}

static int compare_groups(const void *first, const void *second)
{
	const struct prefix_rule *one = first, *other = second;

	return ORDER(one->section, other->section) ?: ORDER(one->group, other->group);
}

/* Returns whether the lines lacked any of their prefixes. */
static int make_whole(const struct policy *policy, struct prefix_rules *lines)
{
	AUTO_FREE struct prefix_rule *all = NULL;
	size_t count;

	TRY(put_in_order(lines));
	if (!lines->count || are_whole(lines))
		return false;

	const size_t known = lines->count;

	TRY(prefix_table_list(policy->prefixes, &all, &count));
	for (size_t i = 0; i < count; i++)
		if (all[i].group &&
		    bsearch(&all[i], lines->items, known, sizeof(*all), compare_groups))
			APPEND(lines, all[i]);
	TRY(put_in_order(lines));
	return lines->count > known;
}

static int add_rule(const struct policy *policy, uint8_t section, struct prefix prefix,
		    struct prefix_rules *lines)
{
	struct prefix_rule rule;
	int found = prefix_table_get(policy->prefixes, section, &prefix, &rule);

	if (found > 0)
		APPEND(lines, rule);
	return found;
}

int customer_lines_at(const struct policy *policy, uint8_t section,
		      const struct prefix_list *prefixes, struct prefix_rules *lines)
{
	for (size_t i = 0; i < prefixes->count; i++)
		TRY(add_rule(policy, section, prefixes->prefixes[i], lines));
	return make_whole(policy, lines);
}

static bool may_cover_a_boost(const struct lb_prefix_census *boosts, const struct prefix *plan)
{
	for (unsigned length = plan->length + 1U; length <= prefix_full_length(plan->family);
	     length++)
		if (boosts->by_length[MIN(plan->family, LB_IPV6)][length])
			return true;
	return false;
}

/* Adds the boosts that lie within the plans. One for 10.0.0.5 lies within a plan for 10.0.0.0/24,
 * but is left out if another customer has 10.0.0.0/28. */
static int add_inner_boosts(const struct policy *policy, const struct limit *limit,
			    const struct prefix_rules *plans, struct prefix_rules *boosts)
{
	AUTO_FREE struct prefix_rule *all = NULL;
	struct prefix_rule plan;
	size_t count;

	TRY(prefix_table_list(policy->prefixes, &all, &count));
	for (size_t i = 0; i < count; i++) {
		int found = all[i].section == boosts_of(limit)
				    ? policy_find_longest(policy, limit->section, &all[i].prefix, 0,
							  &plan)
				    : 0;

		TRY(found);
		if (found && FIND(plans, &plan, prefix_rule_compare))
			APPEND(boosts, all[i]);
	}
	return 0;
}

int customer_lines_find_boosts(const struct policy *policy, const struct limit *limit,
			       const struct prefix_rules *plans, struct prefix_rules *boosts)
{
	const struct lb_prefix_census *census =
		prefix_table_census(policy->prefixes, boosts_of(limit));
	bool looks_within = false;

	for (size_t i = 0; i < plans->count; i++) {
		TRY(add_rule(policy, boosts_of(limit), plans->items[i].prefix, boosts));
		looks_within |= may_cover_a_boost(census, &plans->items[i].prefix);
	}
	if (looks_within)
		TRY(add_inner_boosts(policy, limit, plans, boosts));
	return put_in_order(boosts);
}

int customer_lines_add_boosts(const struct policy *policy, const struct limit *limit,
			      const struct prefix_rules *plans, struct prefix_rules *lines)
{
	AUTO_GROWING struct prefix_rules boosts = {0};

	TRY(customer_lines_find_boosts(policy, limit, plans, &boosts));
	TRY(make_whole(policy, &boosts));
	for (size_t i = 0; i < boosts.count; i++)
		APPEND(lines, boosts.items[i]);
	return 0;
}

int customer_lines_remove(struct policy *policy, const struct limit *limit,
			  const struct prefix_rules *lines, bool boost_alone)
{
	struct prefix_list customer;

	for (size_t first = 0; first < lines->count; first += customer.count) {
		prefix_rules_first_line(&lines->items[first], lines->count - first, &customer);
		TRY(customers_remove(policy, limit, &customer, boost_alone));
	}
	return 0;
}

char *customer_lines_text(const struct policy *policy, const struct prefix_rules *lines)
{
	struct prefix_list customer;
	char *text;
	size_t size;
	FILE *out = allocated(open_memstream(&text, &size));

	for (size_t first = 0; first < lines->count; first += customer.count) {
		const struct prefix_rule *rule = &lines->items[first];

		prefix_rules_first_line(rule, lines->count - first, &customer);
		listing_print_customer(policy, policy_limit_of(policy, rule->section), rule,
				       &customer, out);
	}
	fclose(out);
	return allocated(text);
}
