#include "policy/customers.h"

#include "policy/listing.h"
#include "policy/match/member_name.h"
#include "policy/parents.h"
#include "policy/scope.h"
#include "policy/value/address_text.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <string.h>

int customer_parse(const struct scope *scope, const char *text, struct prefix_list *customer)
{
	if (scope_has_dev(scope))
		return member_names_parse("--for", text, customer);
	return (scope_has_mac(scope) ? macs_parse : prefix_list_parse)("--for", text, customer);
}

bool customer_suits_scope(const struct scope *scope, const struct prefix *prefix)
{
	if (scope_goes_by_link(scope))
		return prefix->family == (scope_has_dev(scope) ? PREFIX_OF_MEMBER : PREFIX_OF_MAC);
	return prefix->family < LB_FAMILIES;
}

const char *customers_word(const struct scope *scope)
{
	if (scope_goes_by_link(scope))
		return scope_has_dev(scope) ? "interfaces" : "Ethernet addresses";
	return "addresses";
}

/* A group's number is a hash of its prefixes alone, so that a customer keeps their bucket across an
 * apply. */
uint64_t customer_group(const struct prefix_list *customer)
{
	uint64_t hash = TEXT_HASH_START;

	if (customer->count < 2)
		return 0;
	for (size_t i = 0; i < customer->count; i++) {
		const struct prefix *prefix = &customer->prefixes[i];

		hash = text_hash(hash, prefix->address.bytes, sizeof(prefix->address.bytes));
		hash = text_hash(hash, (uint8_t[]){prefix->family, prefix->length}, 2);
	}
	return hash ?: 1;
}

uint64_t label_key_of(const struct limit *limit, const char *label)
{
	return text_hash(text_hash(TEXT_HASH_START, limit->name, strlen(limit->name) + 1), label,
			 strlen(label))
		       ?: 1;
}

/* Whether taking `prefixes` out of their groups would leave some of a group behind. */
static int splits_a_group(struct policy *policy, uint8_t section,
			  const struct prefix_list *prefixes)
{
	uint64_t groups[PREFIX_LIST_MAX];
	struct prefix_list members;

	for (size_t i = 0; i < prefixes->count; i++) {
		struct prefix_rule old;
		int found =
			prefix_table_get(policy->prefixes, section, &prefixes->prefixes[i], &old);

		TRY(found);
		groups[i] = found ? old.group : 0;
	}
	for (size_t first = 0; first < prefixes->count; first++) {
		uint64_t group = groups[first];

		members.count = 0;
		for (size_t i = first; group && i < prefixes->count; i++)
			if (groups[i] == group) {
				members.prefixes[members.count++] = prefixes->prefixes[i];
				groups[i] = 0;
			}
		if (customer_group(&members) != group)
			return 1;
	}
	return 0;
}

size_t customers_count(const struct policy *policy, const struct limit *limit)
{
	return prefix_table_count(policy->prefixes, limit->section) +
	       prefix_table_count(policy->prefixes, boosts_of(limit));
}

static int find_boost(const struct policy *policy, const struct limit *limit, struct prefix within,
		      uint64_t wall_clock, struct prefix_rule *boost)
{
	for (;; within.length = boost->prefix.length - 1) {
		int found = policy_find_longest(policy, boosts_of(limit), &within, 0, boost);

		if (found <= 0 || boost->until > wall_clock)
			return found;
		if (!boost->prefix.length)
			return 0;
	}
}

int customers_find(const struct policy *policy, const struct limit *limit,
		   const struct prefix *address, uint64_t wall_clock, struct prefix_rule *rule)
{
	struct prefix_rule boost;

	if (!customer_suits_scope(&limit->scope, address))
		return 0;

	int found = policy_find_longest(policy, limit->section, address, 0, rule);
	int boosted = find_boost(policy, limit, *address, wall_clock, &boost);

	TRY(MIN(found, boosted));
	if (!boosted || (found && boost.prefix.length < rule->prefix.length))
		return found;
	if (!found)
		*rule = boost;
	rule->rate = boost.rate;
	rule->burst = boost.burst;
	rule->until = boost.until;
	return 1;
}

int customers_check_kept(const struct policy *policy, const struct limit *limit)
{
	const struct lb_prefix_census *census =
		prefix_table_census(policy->prefixes, limit->section);
	const struct rate other = {.kind = limit->rate.kind == RATE_BYTES ? RATE_PACKETS
									  : RATE_BYTES};

	if (!scope_takes_customers(&limit->scope) && customers_count(policy, limit))
		return refuse(
			"limit '%s' has --for entries, which need src or dst in its scope, or mac or dev; unset-rate it first, or use another --name",
			limit->name);
	if (rate_has_bucket(&limit->rate) &&
	    census->by_unit[other.kind] +
		    prefix_table_census(policy->prefixes, boosts_of(limit))->by_unit[other.kind])
		return refuse(
			"limit '%s' has --for entries in %s, so it cannot change to %s; unset-rate it first, or use another --name",
			limit->name, rate_unit_word(&other), rate_unit_word(&limit->rate));
	return 0;
}

/* A new plan for a customer who keeps their parent, minimum and label changes nothing that a review
 * looks at. */
static bool matters_to_review(const struct policy *policy, const struct prefix_rule *rule)
{
	struct prefix_rule old;

	if (!policy->parents.count && !rule->min.amount && !rule->label_key)
		return false;
	return prefix_table_get(policy->prefixes, rule->section, &rule->prefix, &old) <= 0 ||
	       old.under != rule->under || old.min.amount != rule->min.amount ||
	       old.label_key != rule->label_key || (rule->min.amount && old.group != rule->group) ||
	       (old.rate.kind != rule->rate.kind && rule->rate.kind != RATE_BLOCK);
}

/* Before those prefixes are replaced or removed, takes each customer's --min off the sum that is
 * kept for their parent. */
static int subtract_minimums(struct policy *policy, const struct limit *limit,
			     const struct prefix_list *prefixes)
{
	struct prefix_rule old;
	uint64_t groups[PREFIX_LIST_MAX];
	size_t group_count = 0;

	for (size_t i = 0; policy->child_sums.is_known && i < prefixes->count; i++) {
		int found = prefix_table_get(policy->prefixes, limit->section,
					     &prefixes->prefixes[i], &old);
		size_t seen = 0;

		TRY(found);
		if (!found)
			continue;
		while (seen < group_count && groups[seen] != old.group)
			seen++;

		const struct parent *parent =
			parents_find(policy, old.under ?: parent_key(limit->child.under));

		if (parent && seen == group_count)
			policy->child_sums.minimums[parent - policy->parents.items] -=
				old.min.amount;
		if (old.group && seen == group_count)
			groups[group_count++] = old.group;
	}
	return 0;
}

/* Tells the review of a customer who is about to be put. `rule` has all but their prefixes. */
static int note_for_review(struct policy *policy, const struct limit *limit,
			   struct prefix_rule rule, const struct prefix_list *customer, bool splits)
{
	bool matters = false;

	if (policy->needs_review || (splits && policy->parents.count)) {
		policy_want_review(policy);
		return 0;
	}
	for (size_t i = 0; !matters && i < customer->count; i++) {
		rule.prefix = customer->prefixes[i];
		matters = matters_to_review(policy, &rule);
	}
	if (matters && !policy->child_sums.is_known)
		policy_want_review(policy);
	if (!matters || policy->needs_review)
		return 0;
	if (!rule.until)
		TRY(subtract_minimums(policy, limit, customer));
	for (size_t i = 0; i < customer->count; i++) {
		rule.prefix = customer->prefixes[i];
		APPEND(&policy->new_customers, (struct new_customer){rule, !i || !rule.group});
	}
	return 0;
}

int customers_put(struct policy *policy, const struct limit *limit,
		  const struct rate_request *request)
{
	struct prefix_rule rule = {
		.section = request->limit.until ? boosts_of(limit) : limit->section,
		.flags = request->each ? LB_PREFIX_EACH : 0,
		.group = request->each ? 0 : customer_group(&request->customer),
		.rate = request->limit.rate,
		.burst = request->limit.burst,
		.under = parent_key(request->limit.child.under),
		.min = request->limit.child.min,
		.until = request->limit.until,
	};

	if (request->label) {
		*stpncpy(rule.label, request->label, LB_LABEL_SIZE - 1) = '\0';
		rule.label_key = label_key_of(limit, rule.label);
	}
	if (rate_has_bucket(&rule.rate) && rate_has_bucket(&limit->rate) &&
	    rule.rate.kind != limit->rate.kind)
		return refuse(
			"limit '%s' counts %s, but %s is in %s; give the customer's rate in %s",
			limit->name, rate_unit_word(&limit->rate), rate_text(&rule.rate).text,
			rate_unit_word(&rule.rate), rate_unit_word(&limit->rate));

	int split = splits_a_group(policy, rule.section, &request->customer);

	TRY(split);
	policy->needs_regroup |= split;
	TRY(note_for_review(policy, limit, rule, &request->customer, split));
	for (size_t i = 0; i < request->customer.count; i++) {
		rule.prefix = request->customer.prefixes[i];
		TRY(prefix_table_put(policy->prefixes, &rule));
	}
	return 0;
}

int customers_remove(struct policy *policy, const struct limit *limit,
		     const struct prefix_list *customer, bool boost_alone)
{
	int split = splits_a_group(policy, boosts_of(limit), customer);

	if (!split && !boost_alone)
		split = splits_a_group(policy, limit->section, customer);
	TRY(split);
	policy->needs_regroup |= split;
	if (split && policy->parents.count)
		policy->child_sums.is_known = false;
	if (!boost_alone)
		TRY(subtract_minimums(policy, limit, customer));
	for (size_t i = 0; i < customer->count; i++) {
		const struct prefix *prefix = &customer->prefixes[i];
		int found = boost_alone
				    ? 0
				    : prefix_table_remove(policy->prefixes, limit->section, prefix);
		int boosted = prefix_table_remove(policy->prefixes, boosts_of(limit), prefix);

		TRY(MIN(found, boosted));
		if (!found && !boosted)
			return refuse("limit '%s' has no %s for %s; 'lbctl show' lists its entries",
				      limit->name, boost_alone ? "boost" : "entry",
				      prefix_text(prefix).text);
	}
	return 0;
}

/* All prefixes of a boost lapse at the same time, so this leaves no group to mend. */
int customers_drop_lapsed_boosts(struct policy *policy, uint64_t wall_clock)
{
	AUTO_FREE struct prefix_rule *rules = NULL;
	size_t boosts = 0, count = 0;

	for (size_t i = 0; i < policy->limit_count; i++)
		boosts += prefix_table_count(policy->prefixes, boosts_of(&policy->limits[i]));
	if (boosts)
		TRY(prefix_table_list(policy->prefixes, &rules, &count));
	for (size_t i = 0; i < count; i++)
		if (rules[i].until && rules[i].until <= wall_clock)
			TRY(prefix_table_remove(policy->prefixes, rules[i].section,
						&rules[i].prefix));
	return 0;
}

int customers_regroup(struct policy *policy)
{
	AUTO_LISTING struct listing listing = {0};
	struct prefix_list customer;

	if (!policy->needs_regroup)
		return 0;
	policy->needs_regroup = false;
	TRY(listing_make(policy, &listing));
	for (size_t first = 0; first < listing.rule_count; first += customer.count) {
		struct prefix_rule *rules = &listing.rules[first];

		listing_customer(&listing, first, &customer);

		uint64_t group = customer_group(&customer);

		for (size_t i = 0; i < customer.count && rules[i].group != group; i++) {
			rules[i].group = group;
			TRY(prefix_table_put(policy->prefixes, &rules[i]));
		}
	}
	return 0;
}

size_t policy_prefix_count(const struct policy *policy)
{
	size_t count = 0;

	for (int section = 0; section < LB_SECTIONS; section++)
		count += prefix_table_count(policy->prefixes, (uint8_t)section);
	return count;
}
