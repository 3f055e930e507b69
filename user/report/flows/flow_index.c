#include "report/flows/flow_index.h"

#include "policy/value/prefix.h"
#include "util/error.h"

/* Each flow has an entry under its address. If several prefixes of a customer share its bucket, it
 * has a second entry under their group, with no address. */
struct flow_index_entry {
	uint64_t group;
	struct prefix address;
	uint32_t place;
};

static int compare_entries(const void *left, const void *right)
{
	const struct flow_index_entry *one = left, *other = right;

	return ORDER(one->group, other->group) ?: prefix_compare(&one->address, &other->address);
}

int flow_index_make(const struct flow_list *list, const struct policy *policy,
		    struct flow_index *index)
{
	for (uint32_t place = 0; place < list->count; place++) {
		const struct flow *flow = &list->flows[place];
		const struct prefix own = flow_address(flow, flow_sender_field(flow));
		struct prefix_rule rule;
		int found = flow->limit->customers
				    ? prefix_table_get(policy->prefixes, flow->limit->limit.section,
						       &own, &rule)
				    : 0;

		TRY(found);
		APPEND(index, (struct flow_index_entry){.address = own, .place = place});
		if (found && rule.group)
			APPEND(index,
			       (struct flow_index_entry){.group = rule.group, .place = place});
	}
	SORT(index, compare_entries);
	return 0;
}

struct search {
	const struct flow_index *index;
	const struct flow_list *list;
	const struct policy *policy;
	const struct prefix *prefix;
	bool *chosen;
	bool found_any;
};

/* Tries the entries that equal `from`, and if `goes_within`, those that lie within it. */
static int try_entries(struct search *search, struct flow_index_entry from, bool goes_within)
{
	const struct flow_index_entry *entries = search->index->items;
	size_t at = 0;

	for (size_t end = search->index->count; at < end;) {
		size_t middle = (at + end) / 2;

		if (compare_entries(&entries[middle], &from) < 0)
			at = middle + 1;
		else
			end = middle;
	}
	for (;
	     at < search->index->count &&
	     (goes_within ? !entries[at].group && prefix_covers(&from.address, &entries[at].address)
			  : compare_entries(&entries[at], &from) == 0);
	     at++) {
		const struct flow *flow = &search->list->flows[entries[at].place];
		int holds =
			flow_holds(flow, flow_sender_field(flow), search->prefix, search->policy);

		TRY(holds);
		search->chosen[entries[at].place] |= holds > 0;
		search->found_any |= holds > 0;
	}
	return 0;
}

int flow_index_choose(const struct flow_index *index, const struct flow_list *list,
		      const struct policy *policy, const struct prefix *prefix, bool *chosen)
{
	struct search search = {index, list, policy, prefix, NULL, false};

	search.chosen = chosen;
	for (unsigned length = 0; index->count && length <= prefix->length; length++)
		TRY(try_entries(
			&search,
			(struct flow_index_entry){
				.address = prefix_of(&prefix->address, prefix->family, length)},
			length == prefix->length));
	for (size_t i = 0; index->count && i < policy->limit_count; i++) {
		struct prefix_rule rule;
		int found =
			policy_find_longest(policy, policy->limits[i].section, prefix, 0, &rule);

		TRY(found);
		if (found && rule.group)
			TRY(try_entries(&search, (struct flow_index_entry){.group = rule.group},
					false));
	}
	return search.found_any;
}
