/* Each label has an entry that counts its prefixes, and names the pages that hold their extras. So
 * a customer is found by reading those few pages. It has room for LABEL_PAGES of them, and a
 * label with more prefixes is found by reading the whole table. */
#include "policy/prefixes/prefix_labels.h"

#include "policy/prefixes/prefix_pages.h"
#include "util/error.h"

#include <string.h>

#define LABEL_PAGES 16

/* An entry of the kind LB_PART_LABEL_USES, which has these in place of a prefix's rate. */
union label_entry {
	struct lb_prefix whole;
	struct {
		uint8_t address_and_id[offsetof(struct lb_prefix, group)];
		uint64_t count; /* of prefixes */
		uint16_t
			pages[LABEL_PAGES]; /* of their extras, plus one, as far as there is room */
	};
};

_Static_assert(sizeof(union label_entry) == sizeof(struct lb_prefix), "it fits an entry");

static int read_uses(struct prefix_table *table, uint8_t section, uint64_t label_key,
		     union label_entry *entry)
{
	const struct lb_prefix *found;

	entry->whole = (struct lb_prefix){.address.halves = {label_key},
					  .id = {.used = LB_PART_LABEL_USES, .section = section}};
	TRY(prefix_pages_find(table, &entry->whole.address, entry->whole.id, &found));
	if (found)
		entry->whole = *found;
	return 0;
}

/* Both are a page's number plus one, or 0 for an empty cell. */
static void replace_page(union label_entry *uses, uint32_t old, uint32_t page)
{
	for (size_t i = 0; i < LABEL_PAGES; i++)
		if (uses->pages[i] == old) {
			uses->pages[i] = (uint16_t)page;
			return;
		}
}

static int count_use(struct prefix_table *table, uint8_t section, uint64_t label_key, uint32_t page,
		     bool added)
{
	union label_entry entry;

	if (!label_key)
		return 0;
	TRY(read_uses(table, section, label_key, &entry));
	if (!added && entry.count <= 1)
		return prefix_pages_remove(table, &entry.whole.address, entry.whole.id);
	entry.count += added ? 1 : UINT64_MAX;
	replace_page(&entry, added ? 0 : page + 1, added ? page + 1 : 0);
	return prefix_pages_put(table, entry.whole);
}

static uint64_t label_key_in(const struct lb_prefix *entry)
{
	return entry && entry->id.used == LB_PART_EXTRAS ? entry->extras.label_key : 0;
}

int prefix_labels_note_change(struct prefix_table *table, uint8_t section,
			      const struct prefix *prefix, uint64_t label_key)
{
	union lb_prefix_id id = prefix_entry_id(section, prefix);
	const struct lb_prefix *extras = NULL;

	id.used = LB_PART_EXTRAS;
	if (prefix_table_census(table, section)->labels)
		TRY(prefix_pages_find(table, &prefix->address, id, &extras));

	const uint64_t old_key = label_key_in(extras);

	if (old_key == label_key)
		return 0;

	const uint32_t page = prefix_pages_place(table, &prefix->address, id);

	TRY(count_use(table, section, old_key, page, false));
	return count_use(table, section, label_key, page, true);
}

/* A new entry may move all the others, so the labelled ones are listed first. */
int prefix_labels_count(struct prefix_table *table)
{
	AUTO_GROWING struct GROWING(struct lb_prefix) labelled = {0};
	const struct lb_prefix *entry;
	int more;

	for (size_t cursor = 0; (more = prefix_pages_next(table, &cursor, &entry)) > 0;)
		if (label_key_in(entry))
			APPEND(&labelled, *entry);
	TRY(more);
	for (size_t i = 0; i < labelled.count; i++)
		TRY(count_use(table, labelled.items[i].id.section, label_key_in(&labelled.items[i]),
			      0, true));
	return 0;
}

static uint32_t page_before(size_t cursor)
{
	return (uint32_t)((cursor - 1) / LB_PREFIXES_PER_PAGE);
}

/* It only replaces entries, which moves none. */
int prefix_labels_note_pages(struct prefix_table *table)
{
	const struct lb_prefix *entry;
	union label_entry label;
	int more;

	for (size_t cursor = 0; (more = prefix_pages_next(table, &cursor, &entry)) > 0;) {
		if (entry->id.used != LB_PART_LABEL_USES)
			continue;
		label.whole = *entry;
		memset(label.pages, 0, sizeof(label.pages));
		TRY(prefix_pages_put(table, label.whole));
	}
	TRY(more);
	for (size_t cursor = 0; (more = prefix_pages_next(table, &cursor, &entry)) > 0;) {
		if (!label_key_in(entry))
			continue;
		TRY(read_uses(table, entry->id.section, label_key_in(entry), &label));
		replace_page(&label, 0, page_before(cursor) + 1);
		if (label.count)
			TRY(prefix_pages_put(table, label.whole));
	}
	return more;
}

/* Adds the label's rules whose extras are in the pages from `first` to `last`. */
static int search_pages(struct prefix_table *table, uint32_t first, uint32_t last,
			const struct lb_prefix *label, struct prefix_rules *rules)
{
	const struct lb_prefix *entry, *main;
	struct prefix_rule rule;
	int more;

	for (size_t cursor = (size_t)first * LB_PREFIXES_PER_PAGE;
	     (more = prefix_pages_next(table, &cursor, &entry)) > 0 &&
	     page_before(cursor) <= last;) {
		union lb_prefix_id id = entry->id;

		if (id.section != label->id.section ||
		    label_key_in(entry) != label->address.halves[0])
			continue;
		id.used = LB_PART_MAIN;
		TRY(prefix_pages_find(table, &entry->address, id, &main));
		if (!main)
			return prefix_table_damaged();

		const struct prefix prefix = prefix_entry_rule(main).prefix;

		TRY(prefix_table_get(table, id.section, &prefix, &rule));
		APPEND(rules, rule);
	}
	return MIN(more, 0);
}

static bool is_named_earlier(const union label_entry *uses, size_t cell)
{
	for (size_t i = 0; i < cell; i++)
		if (uses->pages[i] == uses->pages[cell])
			return true;
	return false;
}

int prefix_table_find_label(struct prefix_table *table, uint8_t section, uint64_t label_key,
			    struct prefix_rules *rules)
{
	union label_entry entry;

	TRY(read_uses(table, section, label_key, &entry));
	for (size_t i = 0; i < LABEL_PAGES; i++)
		if (entry.pages[i] && !is_named_earlier(&entry, i))
			TRY(search_pages(table, entry.pages[i] - 1U, entry.pages[i] - 1U,
					 &entry.whole, rules));
	if (rules->count == entry.count)
		return 0;
	rules->count = 0;
	return search_pages(table, 0, LB_PREFIX_PAGES, &entry.whole, rules);
}
