#include "policy/listing.h"

#include "policy/allow.h"
#include "policy/match/member_name.h"
#include "policy/parents.h"
#include "policy/statement.h"
#include "policy/value/mac.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <string.h>

static int compare_limits(const void *one, const void *other)
{
	return strcmp((*(const struct limit *const *)one)->name,
		      (*(const struct limit *const *)other)->name);
}

static int compare_allows(const void *one, const void *other)
{
	char texts[2][LB_STATEMENT_SIZE];

	allow_format(*(const struct match *const *)one, texts[0]);
	allow_format(*(const struct match *const *)other, texts[1]);
	return strcmp(texts[0], texts[1]);
}

int prefix_rule_compare(const void *first, const void *second)
{
	const struct prefix_rule *one = first, *other = second;

	if (one->section != other->section)
		return one->section - other->section;
	if (one->group != other->group)
		return one->group < other->group ? -1 : 1;
	return prefix_compare(&one->prefix, &other->prefix);
}

static bool prefix_is_sound(const struct prefix *prefix)
{
	if (prefix->family == PREFIX_OF_MEMBER)
		return member_name_is_sound(prefix);
	return prefix->family == PREFIX_OF_MAC ? mac_is_sound(prefix) : prefix_is_valid(prefix);
}

bool prefix_rule_is_sound(const struct prefix_rule *rule)
{
	return rule->section < LB_SECTIONS && prefix_is_sound(&rule->prefix) &&
	       rate_check(&rule->rate, &rule->burst) == 0 &&
	       (!rule->min.amount || rate_check(&rule->min, &(struct burst){0}) == 0);
}

static int index_rules(struct listing *listing)
{
	for (size_t i = 0; i < listing->rule_count; i++) {
		const struct prefix_rule *rule = &listing->rules[i];

		if (!prefix_rule_is_sound(rule))
			return prefix_table_damaged();
		listing->starts[rule->section + 1]++;
	}
	for (size_t section = 0; section < LB_SECTIONS; section++)
		listing->starts[section + 1] += listing->starts[section];
	if (listing->rule_count)
		qsort(listing->rules, listing->rule_count, sizeof(*listing->rules),
		      prefix_rule_compare);
	return 0;
}

int listing_make(const struct policy *policy, struct listing *listing)
{
	*listing = (struct listing){.policy = policy,
				    .limit_count = policy->limit_count,
				    .allow_count = policy->allow_count};
	for (size_t i = 0; i < policy->limit_count; i++)
		listing->limits[i] = &policy->limits[i];
	for (size_t i = 0; i < policy->allow_count; i++)
		listing->allows[i] = &policy->allows[i];
	qsort(listing->limits, listing->limit_count, sizeof(void *), compare_limits);
	qsort(listing->allows, listing->allow_count, sizeof(void *), compare_allows);
	TRY(prefix_table_list(policy->prefixes, &listing->rules, &listing->rule_count));
	return index_rules(listing);
}

void listing_free(struct listing *listing)
{
	free(TAKE(listing->rules));
}

void prefix_rules_first_line(const struct prefix_rule *rules, size_t count,
			     struct prefix_list *customer)
{
	const size_t most = rules->group ? MIN(count, PREFIX_LIST_MAX) : 1;
	size_t taken = 0;

	do
		customer->prefixes[taken] = rules[taken].prefix;
	while (++taken < most && rules[taken].group == rules->group &&
	       rules[taken].section == rules->section);
	customer->count = taken;
}

void listing_customer(const struct listing *listing, size_t first, struct prefix_list *customer)
{
	prefix_rules_first_line(&listing->rules[first], listing->rule_count - first, customer);
}

void listing_visit_customers(const struct listing *listing, const struct limit *limit,
			     customer_visitor *visit, void *context)
{
	struct prefix_list customer;

	for (size_t section = limit->section; section < LB_SECTIONS; section += LB_SECTION_BOOSTS)
		for (size_t first = listing->starts[section]; first < listing->starts[section + 1];
		     first += customer.count) {
			listing_customer(listing, first, &customer);
			visit(context, limit, &listing->rules[first], &customer);
		}
}

struct child listing_child(const struct listing *listing, const struct prefix_rule *rule)
{
	const struct parent *parent = parents_find(listing->policy, rule->under);
	struct child child = {.min = rule->min};

	if (parent)
		memcpy(child.under, parent->name, LB_LABEL_SIZE);
	return child;
}

void listing_visit_allows(const struct listing *listing, allow_visitor *visit, void *context)
{
	for (size_t i = 0; i < listing->allow_count; i++)
		visit(context, listing->allows[i]);
	for (size_t i = listing->starts[LB_LIMITS]; i < listing->starts[LB_SECTION_BOOSTS]; i++) {
		struct match matches[ALLOWS_PER_RULE];
		size_t count = allows_of_rule(&listing->rules[i], matches);

		for (size_t j = 0; j < count; j++)
			visit(context, &matches[j]);
	}
}
