/* Keeps the entries that lead from a label to its prefixes. */
#pragma once

#include "policy/prefixes/prefix_table.h"

/* Before a prefix is given that label, or none. */
int prefix_labels_note_change(struct prefix_table *table, uint8_t section,
			      const struct prefix *prefix, uint64_t label_key);

/* These two read the whole table. The first is for one that has no such entries yet, and the second
 * for one whose entries may have moved to other pages. */
int prefix_labels_count(struct prefix_table *table);
int prefix_labels_note_pages(struct prefix_table *table);
