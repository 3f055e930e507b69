/* The table as a policy sees it: rules, sums, and storing it. A rule takes from one to four
 * entries, and each label has one more, which counts its rules. prefix_pages.c places the entries
 * in pages. */
#include "bpf/feature/prefix_hash.h"
#include "policy/prefixes/prefix_labels.h"
#include "policy/prefixes/prefix_pages.h"
#include "policy/value/prefix.h"
#include "util/error.h"

static int read_rule(struct prefix_table *table, const struct lb_prefix *entry,
		     struct prefix_rule *rule)
{
	bool goes_on = entry->flags & LB_PREFIX_HAS_EXTRAS;
	union lb_prefix_id id = entry->id;
	const struct lb_prefix *found;

	*rule = prefix_entry_rule(entry);
	while (goes_on && id.used++ < PREFIX_PARTS) {
		TRY(prefix_pages_find(table, &entry->address, id, &found));
		goes_on = found && prefix_entry_add_part(found, rule);
	}
	return 0;
}

int prefix_table_get(struct prefix_table *table, uint8_t section, const struct prefix *prefix,
		     struct prefix_rule *rule)
{
	const struct lb_prefix *found;

	TRY(prefix_pages_find(table, &prefix->address, prefix_entry_id(section, prefix), &found));
	if (!found)
		return 0;
	TRY(read_rule(table, found, rule));
	return 1;
}

/* Removes the parts from that one on. Returns whether there was any. */
static int remove_parts(struct prefix_table *table, const union lb_address *network,
			union lb_prefix_id id)
{
	int found = prefix_pages_remove(table, network, id);

	for (int more = found; more > 0 && id.used++ < PREFIX_PARTS;)
		TRY(more = prefix_pages_remove(table, network, id));
	return found;
}

int prefix_table_put(struct prefix_table *table, const struct prefix_rule *rule)
{
	struct lb_prefix parts[PREFIX_PARTS];
	size_t count = prefix_entry_make(rule, parts);
	union lb_prefix_id next = parts[count - 1].id;

	TRY(prefix_labels_note_change(table, rule->section, &rule->prefix, rule->label_key));
	for (size_t i = 0; i < count; i++)
		TRY(prefix_pages_put(table, parts[i]));
	if (next.used++ < PREFIX_PARTS && prefix_table_census(table, rule->section)->further_parts)
		TRY(remove_parts(table, &parts->address, next));
	return 0;
}

int prefix_table_remove(struct prefix_table *table, uint8_t section, const struct prefix *prefix)
{
	TRY(prefix_labels_note_change(table, section, prefix, 0));
	return remove_parts(table, &prefix->address, prefix_entry_id(section, prefix));
}

int prefix_table_list(struct prefix_table *table, struct prefix_rule **rules, size_t *count)
{
	AUTO_FREE struct prefix_rule *list = allocate(table->count, sizeof(*list));
	const struct lb_prefix *entry;
	size_t listed = 0;
	int more;

	for (size_t cursor = 0; (more = prefix_pages_next(table, &cursor, &entry)) > 0;) {
		if (entry->id.used != LB_PART_MAIN)
			continue;
		if (listed == table->count)
			return prefix_table_damaged();
		TRY(read_rule(table, entry, &list[listed++]));
	}
	TRY(more);
	*rules = TAKE(list);
	*count = listed;
	return 0;
}

/* Earlier layouts have no entries for labels. */
int prefix_table_fetch_all(struct prefix_table *table)
{
	TRY(prefix_pages_fetch_all(table));
	return table->labels ? 0 : prefix_labels_count(table);
}

int prefix_table_tighten_bounds(struct prefix_table *table, uint8_t section)
{
	struct lb_prefix_census exact = {0};
	const struct lb_prefix *entry;
	int more;

	for (size_t cursor = 0; (more = prefix_pages_next(table, &cursor, &entry)) > 0;)
		if (entry->id.section == section)
			prefix_census_note(&exact, entry, true);
	TRY(more);
	table->census[section].longest_capacity = exact.longest_capacity;
	table->census[section].deepest_queue = exact.deepest_queue;
	return 0;
}

bool prefix_table_is_nearly_full(const struct prefix_table *table)
{
	return table->count + (size_t)PREFIX_PARTS * PREFIX_LIST_MAX > PREFIX_TABLE_MAX;
}

size_t prefix_table_count(const struct prefix_table *table, uint8_t section)
{
	return prefix_census_count(&table->census[section]);
}

size_t prefix_table_count_labels(const struct prefix_table *table)
{
	return table->labels;
}

const struct lb_prefix_census *prefix_table_census(const struct prefix_table *table,
						   uint8_t section)
{
	return &table->census[section];
}

uint64_t prefix_table_digest(const struct prefix_table *table, uint8_t section)
{
	return table->digests[section];
}

bool prefix_table_touched(const struct prefix_table *table, uint8_t section)
{
	return table->touched[section];
}

int prefix_table_store(struct prefix_table *table, const struct lb_prefix_index *live,
		       struct lb_policy *next, struct page_store store)
{
	struct lb_prefix_index *index = &next->prefixes;

	/* Entries may have moved to other pages than those that their labels name. */
	if (!table->is_stored && table->labels)
		TRY(prefix_labels_note_pages(table));
	*index = *live;
	index->seed = table->seed;
	index->pages = table->page_count;
	for (uint32_t number = 0; number < table->page_count; number++) {
		struct lb_prefix_page *page;

		if (table->is_stored && !table->pages[number].changed)
			continue;
		TRY(prefix_pages_need(table, number, &page));
		index->banks[number / 8] ^= (uint8_t)(1U << (number % 8));
		TRY(page_store_write(store, prefix_page_key(index, number), page));
	}
	for (size_t section = 0; section < LB_SECTIONS; section++) {
		const struct lb_prefix_census *census = &table->census[section];

		if (prefix_census_count(census))
			next->catalog.census[section] = *census;
		next->catalog.prefix_digests[section] = table->digests[section];
		prefix_census_lengths(census, index->lengths[section]);
	}
	return 0;
}

static struct page_keys keys_of(const struct lb_prefix_index *index)
{
	struct page_keys keys = {0};

	for (uint32_t number = 0; index && number < MIN(index->pages, LB_PREFIX_PAGES); number++)
		APPEND(&keys, prefix_page_key(index, number));
	return keys;
}

int prefix_index_free_pages(struct page_store store, const struct lb_prefix_index *before,
			    const struct lb_prefix_index *live)
{
	AUTO_GROWING struct page_keys had = keys_of(before);
	AUTO_GROWING struct page_keys kept = keys_of(live);

	return page_store_keep_only(store, LB_SHELF_PREFIXES, before ? &had : NULL, &kept);
}
