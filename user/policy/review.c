/* The checks that need a whole policy, and so wait until its last edit. */
#include "policy/edit.h"

#include "lb_usage.h"
#include "policy/customers.h"
#include "policy/listing.h"
#include "policy/match/match.h"
#include "policy/parents.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <string.h>

/* For each packet, the datapath notes the parents that it has charged. It has room for those of
 * this many limits. */
#define MOST_LIMITS_UNDER_PARENTS 4

struct review {
	const struct policy *policy;
	struct lb_child_sums *child_sums;
	int status;
};

static size_t index_of(const struct review *review, const struct parent *parent)
{
	return (size_t)(parent - review->policy->parents.items);
}

static bool has_children(const struct review *review, const struct limit *limit)
{
	return review->child_sums->limits[match_hook(&limit->match)] >> limit->section & 1;
}

/* `limit` is NULL for a child that is itself a parent. */
static int add_child(struct review *review, const char *what, const struct limit *limit,
		     uint64_t under, const struct rate *rate, const struct rate *min)
{
	const struct parent *parent = parents_find(review->policy, under);

	if (!under)
		return min->amount ? refuse("%s has --min and no parent; add --under", what) : 0;
	if (!parent)
		return refuse("%s is still under that parent; move or remove it first", what);
	if (rate->kind == RATE_UNLIMITED)
		return refuse(
			"%s is unlimited, and would starve the other children of '%s'; give it a rate",
			what, parent->name);
	if (rate_has_bucket(rate) && rate->kind != parent->rate.kind)
		return refuse(
			"%s is in another unit than its parent '%s'; use packets or bytes for both",
			what, parent->name);
	review->child_sums->minimums[index_of(review, parent)] += min->amount;
	if (!limit)
		return 0;
	if (limit->dry_run || *limit->pool || limit->count_dropped)
		return refuse(
			"%s cannot have a parent, since limit '%s' has --dry-run, --shared or --count-dropped",
			what, limit->name);
	if (limit->ban)
		return refuse(
			"%s cannot have a parent, since limit '%s' has --ban, and a busy parent would get senders banned below their own rate; put --ban on a limit of its own",
			what, limit->name);
	review->child_sums->limits[match_hook(&limit->match)] |= UINT64_C(1) << limit->section;
	for (; parent; parent = parents_find(review->policy, parent_key(parent->child.under))) {
		uint8_t *noted = &review->child_sums->first_limit[index_of(review, parent)];
		const struct limit *first =
			*noted ? policy_limit_of(review->policy, *noted - 1) : NULL;

		if (!first)
			*noted = limit->section + 1;
		else if (match_hook(&first->match) != match_hook(&limit->match))
			return refuse(
				"parent '%s' would have children in both directions, from limits '%s' and '%s'; make a parent for each",
				parent->name, first->name, limit->name);
	}
	return 0;
}

/* A boost keeps the parent of the line that it lies over. Those lines are visited first. */
static int check_boost(const struct review *review, const struct limit *limit,
		       const struct prefix_rule *boost)
{
	struct prefix_rule plan;

	if (!has_children(review, limit))
		return 0;
	if (boost->rate.kind == RATE_UNLIMITED)
		return refuse(
			"the boost for %s is unlimited, in a limit that has parents; give it a rate",
			prefix_text(&boost->prefix).text);

	int has_plan =
		policy_find_longest(review->policy, limit->section, &boost->prefix, 0, &plan);

	TRY(has_plan);

	const struct parent *parent =
		parents_find(review->policy,
			     has_plan && plan.under ? plan.under : parent_key(limit->child.under));

	if (parent && rate_has_bucket(&boost->rate) && boost->rate.kind != parent->rate.kind)
		return refuse(
			"the boost for %s is in another unit than its parent '%s'; use packets or bytes for both",
			prefix_text(&boost->prefix).text, parent->name);
	return 0;
}

static int add_prefix(struct review *review, const struct limit *limit,
		      const struct prefix_rule *rule, bool is_first)
{
	uint64_t under = rule->under ?: parent_key(limit->child.under);

	if (rule->until)
		TRY(check_boost(review, limit, rule));
	if (!is_first || (!under && !rule->min.amount))
		return 0;
	return add_child(review, phrase_of("the customer %s", prefix_text(&rule->prefix).text).text,
			 limit, under, &rule->rate, &rule->min);
}

static void add_customer(void *context, const struct limit *limit, const struct prefix_rule *rule,
			 const struct prefix_list *customer)
{
	struct review *review = context;

	for (size_t i = 0; review->status == 0 && i < customer->count; i++)
		review->status = add_prefix(review, limit, &rule[i], i == 0);
}

static int check_limit_count(const struct review *review)
{
	for (enum lb_direction direction = 0; direction < LB_DIRECTIONS; direction++)
		if (__builtin_popcountll(review->child_sums->limits[direction]) >
		    MOST_LIMITS_UNDER_PARENTS)
			return refuse(
				"at most %d limits in one direction can have parents; give customers their own with --for",
				MOST_LIMITS_UNDER_PARENTS);
	return 0;
}

static int review_all(struct review *review)
{
	const struct policy *policy = review->policy;
	AUTO_LISTING struct listing listing = {0};

	memset(review->child_sums, 0, sizeof(*review->child_sums));
	for (size_t i = 0; i < policy->parents.count; i++) {
		const struct parent *parent = &policy->parents.items[i];

		if (parent_depth(policy, parent) > LB_PARENT_DEPTH)
			return refuse("parent '%s' would lie more than %d deep", parent->name,
				      LB_PARENT_DEPTH);
		TRY(add_child(review, phrase_of("parent '%s'", parent->name).text, NULL,
			      parent_key(parent->child.under), &parent->rate, &parent->child.min));
	}
	TRY(listing_make(policy, &listing));
	for (const struct limit *limit = policy->limits;
	     limit < policy->limits + policy->limit_count; limit++) {
		TRY(add_child(review, phrase_of("limit '%.80s'", limit->name).text, limit,
			      parent_key(limit->child.under), &limit->rate, &limit->child.min));
		listing_visit_customers(&listing, limit, add_customer, review);
		TRY(review->status);
	}
	return check_limit_count(review);
}

/* Whether the limit has a boost that the customer's parent could not take: one that is unlimited,
 * or in another unit. */
static bool may_upset_a_boost(const struct policy *policy, const struct limit *limit,
			      const struct prefix_rule *rule)
{
	const struct parent *parent =
		parents_find(policy, rule->under ?: parent_key(limit->child.under));
	const uint32_t *boosts = prefix_table_census(policy->prefixes, boosts_of(limit))->by_unit;

	return parent && !rule->until &&
	       (boosts[RATE_UNLIMITED] ||
		boosts[parent->rate.kind == RATE_BYTES ? RATE_PACKETS : RATE_BYTES]);
}

/* Checks the new customers against the stored sums. False is no refusal, and only asks for a full
 * review: the sums may still count limits whose children have left. */
static bool new_customers_fit(struct review *review)
{
	const struct policy *policy = review->policy;

	for (size_t i = policy->reviewed; i < policy->new_customers.count; i++) {
		const struct new_customer *new = &policy->new_customers.items[i];
		const struct limit *limit = policy_limit_of(policy, new->rule.section);

		if (!limit || may_upset_a_boost(policy, limit, &new->rule) ||
		    add_prefix(review, limit, &new->rule, new->is_first) < 0)
			return false;
	}
	return check_limit_count(review) == 0;
}

static void warn_of_minimums(const struct policy *policy)
{
	for (size_t i = 0; i < policy->parents.count; i++) {
		const struct parent *parent = &policy->parents.items[i];

		if (policy->child_sums.minimums[i] > parent->rate.amount)
			complain(
				"warning: the minimums under '%s' add up to %.0f%% of its %s, so they shrink together when all are busy",
				parent->name,
				100 * (double)policy->child_sums.minimums[i] /
					(double)parent->rate.amount,
				rate_text(&parent->rate).text);
	}
}

int policy_review(struct policy *policy)
{
	struct review review = {.policy = policy, .child_sums = &policy->child_sums};

	if (prefix_table_count_labels(policy->prefixes) > LB_LABELS)
		return refuse("an interface holds at most 100,000 labels");
	if (!policy->needs_review && policy->reviewed == policy->new_customers.count)
		return 0;
	if (policy->needs_review || !policy->child_sums.is_known || !new_customers_fit(&review)) {
		policy_want_review(policy);
		TRY(review_all(&review));
		policy->child_sums.is_known = true;
	}
	policy->reviewed = policy->new_customers.count;
	warn_of_minimums(policy);
	return 0;
}
