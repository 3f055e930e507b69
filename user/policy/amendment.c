#include "policy/amendment.h"

#include "policy/customer_lines.h"
#include "policy/edit.h"
#include "policy/listing.h"
#include "policy/parents.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <string.h>

static const enum option_id kept_options[] = {OPT_BURST, OPT_UNDER, OPT_MIN, OPT_LABEL, OPT_EACH};

void amendment_free(struct amendment *amendment)
{
	free(amendment->plans.items);
	free(amendment->replaced.items);
}

static bool is_among(const struct prefix *prefix, const struct prefix_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (prefix_compare(prefix, &list->prefixes[i]) == 0)
			return true;
	return false;
}

static int refuse_part(const struct prefix_rules *plans, const struct prefix_list *named)
{
	const struct prefix_rule *left_out = plans->items;
	char whole[PREFIX_LIST_TEXT_MAX + 1] = "";

	while (is_among(&left_out->prefix, named))
		left_out++;
	for (size_t i = 0; i < plans->count; i++)
		if (plans->items[i].group == left_out->group)
			text_append(whole, sizeof(whole), "%s%s", *whole ? "," : "",
				    prefix_text(&plans->items[i].prefix).text);
	return refuse(
		"--for names only a part of a customer, and leaves out %s; to part it from the rest, add --force; for the whole customer, give %s%s%s",
		prefix_text(&left_out->prefix).text, *left_out->label ? "--label '" : "--for ",
		*left_out->label ? left_out->label : whole,
		*left_out->label ? "' in place of --for" : "");
}

/* Whoever gives a known label with only new addresses most likely means to add them to its line. */
static int check_label_is_new(const struct policy *policy, const struct limit *limit,
			      const struct rate_request *given)
{
	AUTO_GROWING struct prefix_rules lines = {0};
	char all[PREFIX_LIST_TEXT_MAX + 1] = "";
	struct prefix_list first;

	TRY(customer_lines_with_label(policy, limit, given->label, &lines));
	if (!lines.count)
		return 0;
	prefix_rules_first_line(lines.items, lines.count, &first);
	for (size_t i = 0; i < first.count + given->customer.count; i++)
		text_append(all, sizeof(all), "%s%s", i ? "," : "",
			    prefix_text(i < first.count
						? &first.prefixes[i]
						: &given->customer.prefixes[i - first.count])
				    .text);
	return refuse(
		"the customer '%s' has a line already; for a further one with a rate of its own, add --force; to add to the line that there is, give --for %s",
		given->label, all);
}

static int find_plans(struct amendment *amendment, const struct policy *policy,
		      const struct limit *limit, const struct rate_request *given)
{
	const struct args *args = amendment->args;

	if (!given->customer.count)
		return customer_lines_need_label(policy, limit, given->label, &amendment->plans);

	int is_part =
		customer_lines_at(policy, limit->section, &given->customer, &amendment->plans);

	if (is_part < 0 || args->value[OPT_FORCE] || args->value[OPT_REPLACE])
		return MIN(is_part, 0);
	if (is_part)
		return refuse_part(&amendment->plans, &given->customer);
	return given->label && !amendment->plans.count ? check_label_is_new(policy, limit, given)
						       : 0;
}

int amendment_begin(struct amendment *amendment, const struct policy *policy,
		    const struct rate_request *given)
{
	const struct limit *limit;

	TRY(policy_find_customers_limit(policy, given, &limit));
	TRY(find_plans(amendment, policy, limit, given));
	if (given->limit.until && given->customer.count)
		return MIN(customer_lines_at(policy, boosts_of(limit), &given->customer,
					     &amendment->replaced),
			   0);
	if (given->limit.until)
		return customer_lines_add_boosts(policy, limit, &amendment->plans,
						 &amendment->replaced);
	for (size_t i = 0; i < amendment->plans.count; i++)
		APPEND(&amendment->replaced, amendment->plans.items[i]);
	return 0;
}

/* Empty if the line does not have that option. */
static struct phrase value_of(const struct policy *policy, const struct prefix_rule *rule,
			      enum option_id option)
{
	const struct parent *parent = parents_find(policy, rule->under);

	switch (option) {
	case OPT_BURST:
		return burst_text(&rule->rate, &rule->burst);
	case OPT_UNDER:
		return phrase_of("%s", parent ? parent->name : "");
	case OPT_MIN:
		return rule->min.amount ? rate_text(&rule->min) : (struct phrase){""};
	case OPT_LABEL:
		return phrase_of("%s", rule->label);
	default:
		return phrase_of("%s", rule->flags & LB_PREFIX_EACH ? "yes" : "");
	}
}

/* If --for joins several customers into one, an option that is kept must be the same in all. */
static int find_kept(const struct policy *policy, const struct prefix_rule *rules, size_t count,
		     enum option_id option, struct phrase *kept)
{
	*kept = value_of(policy, rules, option);
	for (size_t i = 1; i < count; i++)
		if (strcmp(kept->text, value_of(policy, &rules[i], option).text) != 0)
			return refuse(
				"%s and %s are customers that differ in --%s; give that option, or add --replace to keep nothing",
				prefix_text(&rules->prefix).text,
				prefix_text(&rules[i].prefix).text, option_specs[option].name);
	return 0;
}

/* The options that are kept go through the parser with the rest, and so meet the same checks. A
 * boost keeps none, since it lies over the lasting line. */
static int complete(const struct amendment *amendment, const struct policy *policy,
		    const struct prefix_rule *rules, size_t count, struct rate_request *line)
{
	struct phrase kept[COUNT_OF(kept_options)];
	struct args args = *amendment->args;

	for (size_t i = 0; i < COUNT_OF(kept_options); i++) {
		const enum option_id option = kept_options[i];

		if (args.value[option] || !count || args.value[OPT_REPLACE] || line->limit.until)
			continue;
		TRY(find_kept(policy, rules, count, option, &kept[i]));
		if (*kept[i].text) {
			args.value[option] = kept[i].text;
			args.given |= OPTION_BIT(option);
		}
	}
	if (rate_request_from_args(&args, amendment->wall_clock, line) < 0)
		return refuse(
			"the customer keeps what the command leaves out, and that does not go with it: %s; give that option anew, or add --replace to keep nothing",
			error_message());
	/* line->label may point into `kept`, which ends with this function, so it gets the lasting
	 * copy. A boost has no label of its own. */
	if (line->label)
		line->label = line->limit.until ? NULL : amendment->args->value[OPT_LABEL] ?: rules->label;
	return 0;
}

int amendment_next(struct amendment *amendment, const struct policy *policy,
		   const struct rate_request *given, struct rate_request *line)
{
	const struct prefix_rules *plans = &amendment->plans;
	struct prefix_list customer = given->customer;
	const size_t first = amendment->done;

	*line = *given;
	if (given->customer.count) {
		if (amendment->done++)
			return 0;
		return complete(amendment, policy, plans->items, plans->count, line) ?: 1;
	}
	if (first == plans->count)
		return 0;
	prefix_rules_first_line(&plans->items[first], plans->count - first, &customer);
	amendment->done += customer.count;
	TRY(complete(amendment, policy, &plans->items[first], 1, line));
	line->customer = customer;
	return 1;
}

/* Whether the boosts are one running line, for the very prefixes of the plans. */
static bool boost_all(const struct prefix_rules *boosts, const struct prefix_rules *plans,
		      uint64_t wall_clock)
{
	for (size_t i = 0; boosts->count == plans->count && i < plans->count; i++)
		if (prefix_compare(&boosts->items[i].prefix, &plans->items[i].prefix) != 0 ||
		    boosts->items[i].until != boosts->items->until ||
		    boosts->items[i].group != boosts->items->group ||
		    (plans->count > 1 && !boosts->items[i].group))
			return false;
	return plans->count && boosts->count == plans->count && boosts->items->until > wall_clock;
}

static int widen_boost(struct amendment *amendment, struct policy *policy,
		       const struct limit *limit, const struct rate_request *given)
{
	AUTO_GROWING struct prefix_rules boosts = {0};
	struct rate_request boost = {.customer = given->customer};

	for (size_t i = 0; i < amendment->plans.count; i++)
		if (!is_among(&amendment->plans.items[i].prefix, &given->customer))
			return 0;
	TRY(customer_lines_find_boosts(policy, limit, &amendment->plans, &boosts));
	if (!boost_all(&boosts, &amendment->plans, amendment->wall_clock))
		return 0;
	for (size_t i = 0; i < boosts.count; i++)
		APPEND(&amendment->replaced, boosts.items[i]);
	boost.limit.rate = boosts.items->rate;
	boost.limit.burst = boosts.items->burst;
	boost.limit.until = boosts.items->until;
	boost.each = boosts.items->flags & LB_PREFIX_EACH;
	return customers_put(policy, limit, &boost);
}

int amendment_update_boosts(struct amendment *amendment, struct policy *policy,
			    const struct rate_request *given)
{
	const struct limit *limit = policy_find(policy, given->limit.name);
	AUTO_GROWING struct prefix_rules named = {0};
	AUTO_GROWING struct prefix_rules boosts = {0};

	if (given->limit.until)
		return 0;
	if (given->limit.rate.kind != RATE_BLOCK)
		return amendment->plans.count && given->customer.count > amendment->plans.count
			       ? widen_boost(amendment, policy, limit, given)
			       : 0;
	TRY(given->customer.count
		    ? customer_lines_at(policy, limit->section, &given->customer, &named)
		    : customer_lines_with_label(policy, limit, given->label, &named));
	TRY(customer_lines_add_boosts(policy, limit, &named, &amendment->replaced));
	TRY(customer_lines_find_boosts(policy, limit, &named, &boosts));
	return customer_lines_remove(policy, limit, &boosts, true);
}
