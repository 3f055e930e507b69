/* A rule takes from one to four entries of the table, and each label has one more, which counts its
 * rules. prefix_pages.c stores the entries. */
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

static int count_label_use(struct prefix_table *table, uint8_t section, uint64_t label_key,
			   bool added)
{
	struct lb_prefix uses = {.address.halves = {label_key},
				 .id = {.used = LB_PART_LABEL_USES, .section = section}};
	const struct lb_prefix *found;

	if (!label_key)
		return 0;
	TRY(prefix_pages_find(table, &uses.address, uses.id, &found));
	uses.group = found ? found->group : 0;
	if (!added && uses.group <= 1)
		return prefix_pages_remove(table, &uses.address, uses.id);
	uses.group += added ? 1 : UINT64_MAX;
	return prefix_pages_put(table, uses);
}

/* Before a prefix is given that label, or none. */
static int count_relabelling(struct prefix_table *table, uint8_t section,
			     const struct prefix *prefix, uint64_t label_key)
{
	struct prefix_rule old = {0};

	if (prefix_table_census(table, section)->labels)
		TRY(prefix_table_get(table, section, prefix, &old));
	if (old.label_key == label_key)
		return 0;
	TRY(count_label_use(table, section, old.label_key, false));
	return count_label_use(table, section, label_key, true);
}

int prefix_table_put(struct prefix_table *table, const struct prefix_rule *rule)
{
	struct lb_prefix parts[PREFIX_PARTS];
	size_t count = prefix_entry_make(rule, parts);
	union lb_prefix_id next = parts[count - 1].id;

	TRY(count_relabelling(table, rule->section, &rule->prefix, rule->label_key));
	for (size_t i = 0; i < count; i++)
		TRY(prefix_pages_put(table, parts[i]));
	if (next.used++ < PREFIX_PARTS && prefix_table_census(table, rule->section)->further_parts)
		TRY(remove_parts(table, &parts->address, next));
	return 0;
}

int prefix_table_remove(struct prefix_table *table, uint8_t section, const struct prefix *prefix)
{
	TRY(count_relabelling(table, section, prefix, 0));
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
