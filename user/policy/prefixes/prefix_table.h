/* The --for entries and allowed prefixes of a policy. prefix_pages.h says how they are stored. */
#pragma once

#include "policy/value/limit.h"
#include "util/growing.h"

#define PREFIX_TABLE_MAX 1000000

/* One prefix, and what the policy says of it. Its section tells whether it is a customer's, a
 * boost's or an allow. A customer with three prefixes is three rules of one group. */
struct prefix_rule {
	struct prefix prefix;
	uint8_t section; /* limit.section, or LB_SECTION_ALLOW_* */
	uint8_t flags;	 /* LB_PREFIX_* */
	uint64_t group;
	struct rate rate; /* RATE_UNLIMITED for an allow */
	struct burst burst;
	uint64_t under; /* the key of its parent; 0 for its limit's */
	struct rate min;
	uint64_t until;	    /* for a boost */
	uint64_t label_key; /* the key of its counters, if it has a label */
	char label[LB_LABEL_SIZE];
};

struct prefix_rules GROWING(struct prefix_rule);

struct prefix_table;

struct prefix_table *prefix_table_new(void);
void prefix_table_free(struct prefix_table *table);

/* 1 if found, 0 if not. The prefix must be the same, not merely cover it. */
int prefix_table_get(struct prefix_table *table, uint8_t section, const struct prefix *prefix,
		     struct prefix_rule *rule);
/* Adds or replaces. Refuses a new entry past PREFIX_TABLE_MAX. */
int prefix_table_put(struct prefix_table *table, const struct prefix_rule *rule);
/* 1 if removed, 0 if it was not there. */
int prefix_table_remove(struct prefix_table *table, uint8_t section, const struct prefix *prefix);
int prefix_table_remove_section(struct prefix_table *table, uint8_t section);

/* All rules, in no order, for the caller to free. Rates and bursts are as stored, unchecked. */
int prefix_table_list(struct prefix_table *table, struct prefix_rule **rules, size_t *count);

/* Fills an empty array with the rules that have that label, in no order and unchecked. */
int prefix_table_find_label(struct prefix_table *table, uint8_t section, uint64_t label_key,
			    struct prefix_rules *rules);

/* Whether the prefixes of one command might not fit. */
bool prefix_table_is_nearly_full(const struct prefix_table *table);
size_t prefix_table_count(const struct prefix_table *table, uint8_t section);
/* A label that several customers of a limit share counts once. */
size_t prefix_table_count_labels(const struct prefix_table *table);
const struct lb_prefix_census *prefix_table_census(const struct prefix_table *table,
						   uint8_t section);
/* Makes the census's upper bounds exact. Reads the whole table. */
int prefix_table_tighten_bounds(struct prefix_table *table, uint8_t section);

/* Whether `table` has exactly the entries of `stored`, in which section N is
 * stored_sections[N]. Both must have as many entries. A table that was opened from the stored
 * pages is not read again. */
int prefix_table_same(struct prefix_table *table, struct prefix_table *stored,
		      const uint8_t stored_sections[LB_SECTIONS]);

/* Of a section's entries, whatever their order and the section's number. It reads no page. */
uint64_t prefix_table_digest(const struct prefix_table *table, uint8_t section);

/* Whether any entry of this section was put or removed since the table was made or opened. */
bool prefix_table_touched(const struct prefix_table *table, uint8_t section);

/* Fails, with the remedy. */
int prefix_table_damaged(void);
