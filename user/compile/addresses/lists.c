#include "compile/addresses/lists.h"

#include "util/error.h"

#include <string.h>

bool lists_are_sound(const struct lb_lists *stored)
{
	char name[LB_LIST_NAME_SIZE];

	for (const struct lb_list *list = stored->slots; list < stored->slots + LB_LISTS; list++)
		if (list->entries > ADDRESS_ENTRIES_MAX || list->name[LB_LIST_NAME_SIZE - 1] ||
		    (*list->name && list_name_parse("list", list->name, name) < 0))
			return false;
	return address_trees_are_sound(stored->trees);
}

void lists_open(struct lists *lists, const struct lb_lists *stored, struct page_store pages)
{
	*lists = (struct lists){.stored = *stored};
	if (!lists_are_sound(&lists->stored))
		*lists = (struct lists){.is_damaged = true};
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		address_tree_open(&lists->trees[family], &lists->stored.trees[family], family,
				  pages);
}

void lists_close(struct lists *lists)
{
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		address_tree_close(&lists->trees[family]);
}

size_t lists_count_entries(const struct lb_lists *stored)
{
	size_t entries = 0;

	for (size_t slot = 0; slot < LB_LISTS; slot++)
		entries += stored->slots[slot].entries;
	return entries;
}

static enum match_answer holds(void *context, const char *name, const struct prefix *prefix)
{
	struct lists *lists = context;
	struct address_range range = range_of(prefix);
	AUTO_GROWING struct boundaries near = {0};
	int slot = lists_find(&lists->stored, name);
	bool seen[2] = {false, false};

	if (slot < 0)
		return MATCH_NO;
	if (address_tree_read(&lists->trees[prefix->family], range, &near) < 0)
		return MATCH_MAYBE;
	for (size_t i = 0; i < near.count && near.items[i].start <= range.last; i++)
		if (i + 1 == near.count || near.items[i + 1].start > range.first)
			seen[near.items[i].value >> slot & 1] = true;
	return !seen[true] ? MATCH_NO : seen[false] ? MATCH_MAYBE : MATCH_YES;
}

void lists_offer(struct lists *lists, struct list_source *source)
{
	source->loaded = lists;
	source->loaded_holds = holds;
}

int lists_read(struct lists *lists, size_t slot, struct list_load *load)
{
	AUTO_GROWING struct boundaries all = {0};

	load->list = lists->stored.slots[slot];
	for (enum lb_family family = 0; family < LB_FAMILIES; family++) {
		struct address_range whole = range_of_family(family);
		int status = address_tree_read(&lists->trees[family], whole, &all);

		if (lists->trees[family].is_damaged)
			return error_with_remedy(
				fail("the stored lists are damaged (%s)", error_message()),
				"`lbctl unset-list` on any of them clears them all");
		TRY(status);
		for (size_t i = 0; i < all.count; i++)
			if (all.items[i].value >> slot & 1)
				APPEND(&load->ranges[family],
				       (struct address_range){all.items[i].start,
							      i + 1 < all.count
								      ? all.items[i + 1].start - 1
								      : whole.last});
		address_ranges_join(&load->ranges[family]);
	}
	return 0;
}

bool lists_find_damage(struct lists *lists)
{
	for (enum lb_family family = 0; family < LB_FAMILIES; family++) {
		AUTO_GROWING struct boundaries all = {0};

		if (address_tree_read(&lists->trees[family], range_of_family(family), &all) < 0)
			lists->is_damaged |= lists->trees[family].is_damaged;
	}
	return lists->is_damaged;
}

static void add_boundary(struct boundaries *boundaries, uint128 start, uint64_t value)
{
	if (boundaries->count && boundaries->items[boundaries->count - 1].start == start)
		boundaries->count--;
	if (!boundaries->count || boundaries->items[boundaries->count - 1].value != value)
		APPEND(boundaries, (struct boundary){start, value});
}

/* Sets the bit within the ranges, and clears it everywhere else. Edge 2N is the start of range N,
 * and edge 2N + 1 the address after its end. */
static void overlay(struct boundaries *boundaries, const struct address_ranges *ranges,
		    uint64_t bit, enum lb_family family)
{
	AUTO_GROWING struct boundaries old = *boundaries;
	size_t edges = 2 * ranges->count, edge = 0, next = 0;
	uint64_t others = 0;

	*boundaries = (struct boundaries){0};
	if (edges && ranges->items[ranges->count - 1].last == range_of_family(family).last)
		edges--;
	while (next < old.count || edge < edges) {
		uint128 start = edge == edges ? 0
				: edge % 2    ? ranges->items[edge / 2].last + 1
					      : ranges->items[edge / 2].first;

		if (next < old.count && (edge == edges || old.items[next].start <= start)) {
			start = old.items[next].start;
			others = old.items[next++].value & ~bit;
		} else {
			edge++;
		}
		add_boundary(boundaries, start, others | (edge % 2 ? bit : 0));
	}
}

static int apply_load(struct lists *lists, const struct list_load *load)
{
	int slot = lists_enter(&lists->stored, load);

	TRY(slot);
	for (enum lb_family family = 0; family < LB_FAMILIES; family++) {
		AUTO_GROWING struct boundaries all = {0};

		TRY(address_tree_read(&lists->trees[family], range_of_family(family), &all));
		overlay(&all, &load->ranges[family], UINT64_C(1) << slot, family);
		address_tree_replace(&lists->trees[family], range_of_family(family), &all);
	}
	return 0;
}

static int apply_loads(struct lists *lists, const struct list_loads *loads)
{
	for (size_t i = 0; i < loads->count; i++)
		if (lists_differ(&lists->stored, &loads->items[i]))
			TRY(apply_load(lists, &loads->items[i]));
	return 0;
}

int lists_store(struct lists *lists, const struct list_loads *loads, struct lb_lists *next)
{
	int status = apply_loads(lists, loads);

	if ((status < 0 && address_trees_are_damaged(lists->trees)) || lists->is_damaged) {
		complain("warning: the stored lists were damaged, and are gone; load them again");
		lists_close(lists);
		lists_open(lists, &(struct lb_lists){0}, lists->trees[0].pages);
		status = apply_loads(lists, loads);
	}
	TRY(status);
	*next = lists->stored;
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		TRY(address_tree_store(&lists->trees[family], LB_SHELF_LISTS,
				       &next->trees[family]));
	return 0;
}
