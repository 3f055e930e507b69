/* A rule takes from one to four entries of the table, and each label has one more, which counts its
 * rules. prefix_pages.c stores the entries. */
#include "policy/prefixes/prefix_labels.h"
#include "policy/prefixes/prefix_pages.h"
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
	AUTO_FREE struct prefix_rule *list = allocate(prefix_pages_count(table), sizeof(*list));
	const struct lb_prefix *entry;
	size_t listed = 0;
	int more;

	for (size_t cursor = 0; (more = prefix_pages_next(table, &cursor, &entry)) > 0;) {
		if (entry->id.used != LB_PART_MAIN)
			continue;
		if (listed == prefix_pages_count(table))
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
	return prefix_table_count_labels(table) ? 0 : prefix_labels_count(table);
}

int prefix_table_store(struct prefix_table *table, const struct lb_prefix_index *live,
		       struct lb_policy *next, struct page_store store)
{
	if (prefix_pages_may_have_moved(table) && prefix_table_count_labels(table))
		TRY(prefix_labels_note_pages(table));
	return prefix_pages_store(table, live, next, store);
}
