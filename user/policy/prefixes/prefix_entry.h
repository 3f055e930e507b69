/* One --for entry or allowed prefix: as it was stated, and as the datapath reads it. */
#pragma once

#include "policy/prefixes/prefix_table.h"
#include "policy/value/limit.h"

union lb_prefix_id prefix_entry_id(uint8_t section, const struct prefix *prefix);

#define PREFIX_PARTS LB_PART_LABEL_END

/* The main entry, and then those of the other parts that the rule needs. Returns their number. */
size_t prefix_entry_make(const struct prefix_rule *rule, struct lb_prefix parts[PREFIX_PARTS]);
/* Completes a rule with the next part after the main one. Returns whether another may follow. */
bool prefix_entry_add_part(const struct lb_prefix *part, struct prefix_rule *rule);
/* The rate and the burst are as stored, unchecked. */
struct prefix_rule prefix_entry_rule(const struct lb_prefix *entry);

/* Whether an entry from a map is free, or has an id that is safe to index with. */
bool prefix_entry_is_sound(const struct lb_prefix *entry);

/* Sums over one section's entries, kept so that a small change need not read them all. */

void prefix_census_note(struct lb_prefix_census *census, const struct lb_prefix *entry, bool added);
size_t prefix_census_count(const struct lb_prefix_census *census);

/* The lengths that the datapath has to try. */
void prefix_census_lengths(const struct lb_prefix_census *census,
			   struct lb_lengths lists[LB_FAMILIES]);
