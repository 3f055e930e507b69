#include "policy/member_rename.h"

#include "policy/match/match.h"
#include "policy/statement.h"
#include "policy/value/prefix.h"

#include <string.h>

static bool rename_member(const struct member_renames *renames, struct prefix *name)
{
	for (size_t i = 0; i < renames->count; i++)
		if (prefix_compare(name, &renames->items[i].from) == 0) {
			*name = renames->items[i].to;
			return true;
		}
	return false;
}

/* Reading the match back from its text sorts the names, and checks that they still fit. */
static bool rename_in_match(const struct member_renames *renames, struct match *match)
{
	char text[LB_STATEMENT_SIZE];
	struct match renamed = *match;
	bool has_changed = false;

	for (size_t i = 0; i < renamed.prefix_count; i++)
		has_changed |= rename_member(renames, &renamed.prefixes[i]);
	if (!has_changed)
		return true;
	allow_format(&renamed, text);
	if (allow_parse(text, &renamed) < 0)
		return false;
	*match = renamed;
	return true;
}

/* All old names are given up before any new one is taken, since two members may have swapped. */
static bool rename_in_limits(const struct member_renames *renames, struct policy *policy)
{
	struct limit *const end = policy->limits + policy->limit_count;
	bool fits = true;

	for (struct limit *limit = policy->limits; limit < end; limit++) {
		const bool is_named_after_match = limit_has_canonical_name(limit);

		fits &= rename_in_match(renames, &limit->match);
		if (is_named_after_match && !limit_has_canonical_name(limit))
			memset(limit->name, 0, sizeof(limit->name));
	}
	for (struct limit *limit = policy->limits; limit < end; limit++) {
		char name[LIMIT_NAME_SIZE] = "";

		if (*limit->name)
			continue;
		limit_canonical_name(limit, name);
		/* Another limit may have been waiting for an interface of the new name. */
		for (unsigned int copy = 2; policy_find(policy, name); copy++) {
			limit_canonical_name(limit, name);
			name[LONGEST_GIVEN_NAME - sizeof("@64")] = '\0';
			text_append(name, sizeof(name), "@%u", copy);
		}
		memcpy(limit->name, name, strlen(name));
	}
	return fits;
}

static bool rename_in_allows(const struct member_renames *renames, struct policy *policy)
{
	size_t kept = 0;
	bool fits = true;

	for (size_t i = 0; i < policy->allow_count; i++) {
		bool is_repeat = false;

		fits &= rename_in_match(renames, &policy->allows[i]);
		for (size_t earlier = 0; earlier < kept; earlier++)
			is_repeat |= match_equal(&policy->allows[earlier], &policy->allows[i]);
		if (!is_repeat)
			policy->allows[kept++] = policy->allows[i];
	}
	policy->allow_count = kept;
	return fits;
}

bool member_renames_follow(const struct member_renames *renames, struct policy *policy)
{
	if (!renames || !renames->count)
		return true;

	const bool limits_fit = rename_in_limits(renames, policy);

	return rename_in_allows(renames, policy) && limits_fit;
}
