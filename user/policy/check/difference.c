#include "policy/check/difference.h"

#include "policy/allow.h"
#include "policy/customers.h"
#include "policy/listing.h"
#include "policy/parents.h"
#include "policy/statement.h"
#include "util/error.h"

#include <string.h>

bool policy_same(const struct policy *policy, const struct policy *stored)
{
	uint8_t stored_sections[LB_SECTIONS];

	if (policy->limit_count != stored->limit_count ||
	    policy->allow_count != stored->allow_count ||
	    policy->parents.count != stored->parents.count ||
	    policy_prefix_count(policy) != policy_prefix_count(stored))
		return false;
	for (int section = 0; section < LB_SECTIONS; section++)
		stored_sections[section] = (uint8_t)section;
	for (size_t i = 0; i < policy->limit_count; i++) {
		const struct limit *limit = &policy->limits[i];
		const struct limit *namesake = policy_find(stored, limit->name);

		if (!namesake || !limit_equal(limit, namesake))
			return false;
		stored_sections[limit->section] = namesake->section;
		stored_sections[boosts_of(limit)] = boosts_of(namesake);
	}
	for (size_t i = 0; i < policy->parents.count; i++) {
		char texts[2][LB_STATEMENT_SIZE];

		parent_format(&policy->parents.items[i], texts[0]);
		parent_format(&stored->parents.items[i], texts[1]);
		if (strcmp(texts[0], texts[1]) != 0)
			return false;
	}
	for (size_t i = 0; i < policy->allow_count; i++)
		if (!policy_find_allow(stored, &policy->allows[i]))
			return false;
	return prefix_table_same(policy->prefixes, stored->prefixes, stored_sections) == 1;
}

static uint64_t digest_of(const char *statement, const uint64_t sections[2])
{
	return text_hash(text_hash(TEXT_HASH_START, sections, 2 * sizeof(*sections)), statement,
			 strlen(statement));
}

/* A sum, so that the order of the statements does not count. */
uint64_t policy_digest(const struct policy *policy)
{
	const struct prefix_table *table = policy->prefixes;
	const uint64_t none[2] = {0};
	char text[LB_STATEMENT_SIZE];
	uint64_t digest = digest_of(
		"allow", (uint64_t[]){prefix_table_digest(table, LB_SECTION_ALLOW_REMOTE),
				      prefix_table_digest(table, LB_SECTION_ALLOW_LOCAL)});

	for (const struct limit *limit = policy->limits;
	     limit < policy->limits + policy->limit_count; limit++) {
		limit_format(limit, text);
		digest +=
			digest_of(text, (uint64_t[]){prefix_table_digest(table, limit->section),
						     prefix_table_digest(table, boosts_of(limit))});
	}
	for (size_t i = 0; i < policy->allow_count; i++) {
		allow_format(&policy->allows[i], text);
		digest += digest_of(text, none);
	}
	for (size_t i = 0; i < policy->parents.count; i++) {
		parent_format(&policy->parents.items[i], text);
		digest += digest_of(text, none);
	}
	return digest;
}

static int print_lines(const struct policy *policy, const struct lb_lists *loaded,
		       struct lines *lines)
{
	AUTO_LISTING struct listing listing = {0};
	size_t size, count = 0;

	TRY(listing_make(policy, &listing));

	FILE *out = open_memstream(&lines->text, &size);

	if (!out)
		return fail("cannot list the policy: %m");
	for (size_t i = 0; i < policy->lists.loads.count; i++) {
		const struct list_load *load = &policy->lists.loads.items[i];

		if (lists_differ(loaded, load))
			fprintf(out, "set-list %s # %s\n", load->list.name,
				text_count(load->list.entries, "entry", "entries").text);
	}
	listing_print(&listing, out);
	if (fclose(out) != 0)
		return fail("cannot list the policy: %m");
	for (size_t i = 0; i < size; i++)
		count += lines->text[i] == '\n';
	lines->items = allocate(count, sizeof(char *));
	for (char *rest = lines->text; lines->count < count;)
		lines->items[lines->count++] = strsep(&rest, "\n");
	return 0;
}

static int compare_text(const void *one, const void *other)
{
	return strcmp(*(char *const *)one, *(char *const *)other);
}

/* Empties each line that both have. */
static void strike_common(const struct lines *one, const struct lines *other)
{
	AUTO_FREE char **left = allocate(one->count, sizeof(char *));
	AUTO_FREE char **right = allocate(other->count, sizeof(char *));

	qsort(memcpy(left, one->items, one->count * sizeof(char *)), one->count, sizeof(char *),
	      compare_text);
	qsort(memcpy(right, other->items, other->count * sizeof(char *)), other->count,
	      sizeof(char *), compare_text);
	for (size_t i = 0, j = 0; i < one->count && j < other->count;) {
		int order = strcmp(left[i], right[j]);

		if (order == 0)
			*left[i] = *right[j] = '\0';
		i += order <= 0;
		j += order >= 0;
	}
}

static void drop_empty(struct lines *lines)
{
	size_t kept = 0;

	for (size_t i = 0; i < lines->count; i++)
		if (*lines->items[i])
			lines->items[kept++] = lines->items[i];
	lines->count = kept;
}

int difference_make(const struct policy *before, const struct policy *after,
		    const struct lb_lists *loaded, struct difference *difference)
{
	*difference = (struct difference){0};
	TRY(print_lines(before, loaded, &difference->removed));
	TRY(print_lines(after, loaded, &difference->added));
	strike_common(&difference->removed, &difference->added);
	drop_empty(&difference->removed);
	drop_empty(&difference->added);
	return 0;
}

void difference_free(struct difference *difference)
{
	free(TAKE(difference->removed.text));
	free(TAKE(difference->removed.items));
	free(TAKE(difference->added.text));
	free(TAKE(difference->added.items));
}

#define FEWEST_CUSTOMERS_GUARDED 100

/* One prefix of a customer. Those of one customer have the same key. */
struct former_prefix {
	uint64_t key;
	bool is_kept;
};

bool policy_has_rules(const struct policy *policy)
{
	return policy->limit_count || policy->allow_count || policy->parents.count ||
	       policy_prefix_count(policy);
}

/* The sections of `after`, as bits, in which a limit's customers count as kept: that of its
 * namesake, or if it was renamed, those of all the limits that are new. */
static uint64_t successor_sections(const struct limit *limit, const struct policy *before,
				   const struct policy *after)
{
	const struct limit *namesake = policy_find(after, limit->name);
	uint64_t successors = 0;

	if (namesake)
		return UINT64_C(1) << namesake->section;
	for (size_t i = 0; i < after->limit_count; i++)
		if (!policy_find(before, after->limits[i].name))
			successors |= UINT64_C(1) << after->limits[i].section;
	return successors;
}

static bool is_in(const struct policy *policy, uint64_t sections, const struct prefix *prefix)
{
	struct prefix_rule rule;

	for (; sections; sections &= sections - 1)
		if (prefix_table_get(policy->prefixes, (uint8_t)__builtin_ctzll(sections), prefix,
				     &rule) > 0)
			return true;
	return false;
}

/* A customer is what `show` prints as one --for line, and is kept if any of its prefixes is. Boosts
 * are left out, since they go by themselves. */
static int count_customers(const struct policy *before, const struct policy *after, size_t *all,
			   size_t *kept)
{
	AUTO_FREE struct prefix_rule *rules = NULL;
	uint64_t successors[LB_LIMITS] = {0};
	size_t rule_count, count = 0;

	for (size_t i = 0; i < before->limit_count; i++)
		successors[before->limits[i].section] =
			successor_sections(&before->limits[i], before, after);
	TRY(prefix_table_list(before->prefixes, &rules, &rule_count));

	AUTO_FREE struct former_prefix *former = allocate(rule_count, sizeof(*former));

	for (size_t i = 0; i < rule_count; i++)
		if (rules[i].section < LB_LIMITS)
			former[count++] = (struct former_prefix){
				rules[i].group ? rules[i].group + rules[i].section : i,
				is_in(after, successors[rules[i].section], &rules[i].prefix)};
	qsort(former, count, sizeof(*former), compare_uint64);
	for (size_t first = 0, next; first < count; first = next) {
		bool is_kept = false;

		for (next = first; next < count && former[next].key == former[first].key; next++)
			is_kept |= former[next].is_kept;
		++*all;
		*kept += is_kept;
	}
	return 0;
}

int replacement_check(const struct policy *before, const struct policy *after)
{
	size_t all = 0, kept = 0;

	if (policy_has_rules(before) && !policy_has_rules(after))
		return refuse(
			"the new policy is empty, as after a failed download, so it was not used; if every limit is to go, add --force");
	/* Customers that cannot be read must not stand in the way of the policy that mends them. */
	if (policy_prefix_count(before) < FEWEST_CUSTOMERS_GUARDED ||
	    count_customers(before, after, &all, &kept) < 0)
		return 0;
	if (all >= FEWEST_CUSTOMERS_GUARDED && all - kept > kept)
		return refuse(
			"the new policy would remove %zu of the %zu customers, as an export that was cut short would, so it was not used; if they are to go, add --force",
			all - kept, all);
	return 0;
}
