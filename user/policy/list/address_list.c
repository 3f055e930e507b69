#include "policy/list/address_list.h"

#include "policy/value/units.h"
#include "util/error.h"

#include <string.h>

#define LONGEST_LIST_NAME 64

int list_name_parse(const char *what, const char *text, char name[LB_LIST_NAME_SIZE])
{
	text += *text == '@';
	if (!*text)
		return refuse("%s: a list needs a name", what);
	TRY(name_check(what, text, "._-", LONGEST_LIST_NAME));
	*stpncpy(name, text, LB_LIST_NAME_SIZE - 1) = '\0';
	return 0;
}

int lists_find(const struct lb_lists *stored, const char *name)
{
	for (int slot = 0; slot < LB_LISTS; slot++)
		if (strncmp(stored->slots[slot].name, name, LB_LIST_NAME_SIZE) == 0)
			return slot;
	return -1;
}

/* Whether the load is a copy of a list that has been loaded again since, with other entries. A
 * copy's date is known only to the millisecond. */
static bool lists_outdate(const struct lb_lists *stored, const struct list_load *load)
{
	int slot = lists_find(stored, load->list.name);

	return load->is_copy && slot >= 0 && stored->slots[slot].digest != load->list.digest &&
	       stored->slots[slot].loaded_at / NS_PER_MS > load->list.loaded_at / NS_PER_MS;
}

bool lists_differ(const struct lb_lists *stored, const struct list_load *load)
{
	int slot = lists_find(stored, load->list.name);

	if (slot < 0)
		return load->list.entries;
	/* A copy has fewer entries than its list, where those overlapped. */
	if (load->is_copy)
		return stored->slots[slot].digest != load->list.digest &&
		       !lists_outdate(stored, load);
	return stored->slots[slot].entries != load->list.entries ||
	       stored->slots[slot].digest != load->list.digest;
}

int lists_enter(struct lb_lists *stored, const struct list_load *load)
{
	int slot = lists_find(stored, load->list.name);

	if (slot < 0 && (slot = lists_find(stored, "")) < 0)
		return refuse("an interface holds at most %d lists; unset-list one first",
			      LB_LISTS);
	stored->slots[slot] = load->list.entries ? load->list : (struct lb_list){0};
	return slot;
}

int list_load_date(struct list_load *load, const char *as_of)
{
	uint64_t date;

	if (!as_of)
		return 0;
	TRY(date_parse("--as-of", as_of, &date));
	load->list.loaded_at = date;
	load->is_copy = true;
	return 0;
}

void list_load_free(struct list_load *load)
{
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		free(load->ranges[family].items);
	*load = (struct list_load){0};
}

struct list_load *list_source_find(const struct list_source *source, const char *name)
{
	for (size_t i = 0; i < source->loads.count; i++)
		if (strcmp(source->loads.items[i].list.name, name) == 0)
			return &source->loads.items[i];
	return NULL;
}

bool list_source_add(struct list_source *source, struct list_load *load)
{
	struct list_load *earlier = list_source_find(source, load->list.name);

	if (earlier) {
		list_load_free(earlier);
		*earlier = *load;
	} else {
		APPEND(&source->loads, *load);
	}
	*load = (struct list_load){0};
	return earlier;
}

void list_source_drop_outdated(struct list_source *source, const struct lb_lists *stored)
{
	size_t kept = 0;

	for (size_t i = 0; i < source->loads.count; i++) {
		struct list_load *load = &source->loads.items[i];

		if (!lists_outdate(stored, load)) {
			source->loads.items[kept++] = *load;
			continue;
		}
		complain(
			"the list '%s' stays as it is, since it was loaded after this copy of it was made; without --as-of, the copy would replace it",
			load->list.name);
		list_load_free(load);
	}
	source->loads.count = kept;
}

int list_source_check(const struct list_source *source)
{
	size_t entries = 0;

	if (source->loads.count > LB_LISTS)
		return refuse(
			"an interface holds at most %d lists; give one set-list several files",
			LB_LISTS);
	for (size_t i = 0; i < source->loads.count; i++)
		entries += source->loads.items[i].list.entries;
	return entries > ADDRESS_ENTRIES_MAX
		       ? refuse(ADDRESS_ENTRIES_REFUSAL ", and these lists have %zu", entries)
		       : 0;
}

void list_source_free(struct list_source *source)
{
	for (size_t i = 0; i < source->loads.count; i++)
		list_load_free(&source->loads.items[i]);
	free(source->loads.items);
	source->loads = (struct list_loads){0};
}

static int compare_overlapping(const void *wanted, const void *listed)
{
	const struct address_range *one = wanted, *other = listed;

	return (one->first > other->last) - (one->last < other->first);
}

enum match_answer list_source_holds(const struct list_source *source, const char *name,
				    const struct prefix *prefix)
{
	const struct list_load *load = source ? list_source_find(source, name) : NULL;

	if (!load)
		return source && source->loaded ? source->loaded_holds(source->loaded, name, prefix)
						: MATCH_MAYBE;

	const struct address_ranges *ranges = &load->ranges[prefix->family];
	struct address_range wanted = range_of(prefix);
	const struct address_range *found = FIND(ranges, &wanted, compare_overlapping);

	if (!found)
		return MATCH_NO;
	return found->first <= wanted.first && wanted.last <= found->last ? MATCH_YES : MATCH_MAYBE;
}
