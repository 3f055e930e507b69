#include "cmd/common/strangers.h"

#include "policy/customers.h"
#include "policy/match/member_name.h"
#include "policy/scope.h"
#include "util/error.h"

struct names GROWING(struct prefix);

static int compare_names(const void *one, const void *other)
{
	return prefix_compare(one, other);
}

static void add_names(struct names *names, const struct prefix *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (prefixes[i].family == PREFIX_OF_MEMBER)
			APPEND(names, prefixes[i]);
}

static void warn(const struct change *change, struct names *named)
{
	AUTO_GROWING struct names present = {0};
	const struct prefix *first = NULL;
	size_t count = 0;

	for (size_t i = 0; named->count && i < change->members.count; i++)
		if (!change->members.items[i].is_gone)
			APPEND(&present, member_name_of(change->members.items[i].name));
	SORT(&present, compare_names);
	SORT_DISTINCT(named, compare_names);
	for (size_t i = 0; i < named->count; i++)
		if ((!present.count || !bsearch(&named->items[i], present.items, present.count,
						sizeof(*present.items), compare_names)) &&
		    !count++)
			first = &named->items[i];
	if (first)
		complain(
			"warning: %s %s not in the zone %s; what names an interface holds once it joins",
			prefix_text(first).text,
			count > 1 ? phrase_of("and %zu more are", count - 1).text : "is",
			change->attachment->name);
}

void strangers_warn_of_option(const struct change *change, const char *text)
{
	AUTO_GROWING struct names named = {0};
	struct prefix_list list;

	if (change->attachment->is_zoned && text && member_names_parse("", text, &list) == 0)
		add_names(&named, list.prefixes, list.count);
	warn(change, &named);
}

void strangers_warn_of_policy(const struct change *change)
{
	const struct policy *policy = change->policy;
	AUTO_FREE struct prefix_rule *rules = NULL;
	AUTO_GROWING struct names named = {0};
	bool has_own_rates = false;
	size_t count = 0;

	for (const struct limit *limit = policy->limits;
	     limit < policy->limits + policy->limit_count; limit++) {
		add_names(&named, limit->match.prefixes, limit->match.prefix_count);
		has_own_rates |= scope_has_dev(&limit->scope) && customers_count(policy, limit);
	}
	for (size_t i = 0; i < policy->allow_count; i++)
		add_names(&named, policy->allows[i].prefixes, policy->allows[i].prefix_count);
	if (has_own_rates)
		(void)prefix_table_list(policy->prefixes, &rules, &count);
	for (size_t i = 0; i < count; i++)
		add_names(&named, &rules[i].prefix, 1);
	warn(change, &named);
}
