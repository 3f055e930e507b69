#include "policy/policy.h"

#include "policy/match/match.h"
#include "policy/value/prefix.h"
#include "util/error.h"

#include <string.h>

struct policy *policy_new(void)
{
	struct policy *policy = allocate(1, sizeof(*policy));

	policy->prefixes = prefix_table_new();
	return policy;
}

static void copy_load(const struct list_load *load, struct list_source *to)
{
	struct list_load copy = {.list = load->list, .is_copy = load->is_copy};

	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		for (size_t i = 0; i < load->ranges[family].count; i++)
			APPEND(&copy.ranges[family], load->ranges[family].items[i]);
	APPEND(&to->loads, copy);
}

int policy_copy(const struct policy *policy, struct policy **copy)
{
	AUTO_POLICY struct policy *made = allocate(1, sizeof(*made));
	AUTO_FREE struct prefix_rule *rules = NULL;
	size_t count;

	*made = *policy;
	made->prefixes = prefix_table_new();
	made->lists = (struct list_source){0};
	made->parents = (struct parents){0};
	for (size_t i = 0; i < policy->lists.loads.count; i++)
		copy_load(&policy->lists.loads.items[i], &made->lists);
	for (size_t i = 0; i < policy->parents.count; i++)
		APPEND(&made->parents, policy->parents.items[i]);
	TRY(prefix_table_list(policy->prefixes, &rules, &count));
	for (size_t i = 0; i < count; i++)
		TRY(prefix_table_put(made->prefixes, &rules[i]));
	*copy = TAKE(made);
	return 0;
}

void policy_free(struct policy **policy)
{
	if (!*policy)
		return;
	prefix_table_free((*policy)->prefixes);
	free((*policy)->new_customers.items);
	free((*policy)->parents.items);
	list_source_free(&(*policy)->lists);
	free(TAKE(*policy));
}

struct limit *policy_find(const struct policy *policy, const char *name)
{
	for (size_t i = 0; i < policy->limit_count; i++)
		if (strcmp(policy->limits[i].name, name) == 0)
			return (struct limit *)&policy->limits[i];
	return NULL;
}

const struct limit *policy_limit_of(const struct policy *policy, uint8_t section)
{
	for (size_t i = 0; i < policy->limit_count; i++)
		if (policy->limits[i].section == section % LB_SECTION_BOOSTS)
			return &policy->limits[i];
	return NULL;
}

int policy_find_longest(const struct policy *policy, uint8_t section, const struct prefix *address,
			uint8_t flags, struct prefix_rule *rule)
{
	const struct lb_prefix_census *census = prefix_table_census(policy->prefixes, section);

	for (int length = address->length; length >= 0; length--) {
		struct prefix prefix =
			prefix_of(&address->address, address->family, (unsigned)length);
		int found = census->by_length[MIN(address->family, LB_IPV6)][length]
				    ? prefix_table_get(policy->prefixes, section, &prefix, rule)
				    : 0;

		if (found < 0 || (found && (!flags || rule->flags & flags)))
			return found;
	}
	return 0;
}

struct match policy_bind(const struct policy *policy, const struct match *match)
{
	struct match bound = *match;

	bound.lists = &policy->lists;
	return bound;
}

const struct match *policy_nth_match(const struct policy *policy, size_t nth)
{
	if (nth < policy->limit_count)
		return &policy->limits[nth].match;
	nth -= policy->limit_count;
	return nth < policy->allow_count ? &policy->allows[nth] : NULL;
}

bool policy_names_list(const struct policy *policy, const char *name)
{
	for (size_t i = 0; policy_nth_match(policy, i); i++)
		if (match_names_list(policy_nth_match(policy, i), name))
			return true;
	return false;
}

/* Leaves room for the words around the names. */
#define MOST_NAMES_TEXT (MISSING_LISTS_SIZE - 40)

static int compare_names(const void *one, const void *other)
{
	return strcmp(*(const char *const *)one, *(const char *const *)other);
}

bool policy_missing_lists(const struct policy *policy, const struct lb_lists *loaded,
			  char text[MISSING_LISTS_SIZE])
{
	AUTO_GROWING struct GROWING(const char *) names = {0};
	const struct match *match;
	size_t shown = 0;

	for (size_t i = 0; (match = policy_nth_match(policy, i)); i++)
		FOR_EACH_GIVEN(row, match)
			if (match_list_of(match, row) &&
			    lists_find(loaded, match_list_of(match, row)) < 0)
				APPEND(&names, match_list_of(match, row));
	SORT_DISTINCT(&names, compare_names);
	snprintf(text, MISSING_LISTS_SIZE, "the list%s", names.count > 1 ? "s" : "");
	for (; shown < names.count && strlen(text) + strlen(names.items[shown]) < MOST_NAMES_TEXT;
	     shown++)
		text_append(text, MISSING_LISTS_SIZE, "%s @%s",
			    !shown		      ? ""
			    : shown + 1 < names.count ? ","
						      : " and",
			    names.items[shown]);
	if (shown < names.count)
		text_append(text, MISSING_LISTS_SIZE, " and %zu more", names.count - shown);
	text_append(text, MISSING_LISTS_SIZE, " %s not loaded", names.count > 1 ? "are" : "is");
	return names.count;
}
