/* The bans that `lbctl ban` makes, in the address trees that the datapath reads. */
#pragma once

#include "compile/addresses/address_tree.h"
#include "lb_bans.h"

struct ban {
	struct prefix prefix;
	uint8_t holder;	   /* its number; each holder has a ban of their own on a prefix */
	uint64_t deadline; /* CLOCK_MONOTONIC nanoseconds, or LB_BAN_FOREVER; 0 lifts the ban */
	uint64_t former;   /* set by an edit: the deadline that it replaced, or 0 */
};

struct bans GROWING(struct ban);

struct ban_table {
	struct address_tree trees[LB_FAMILIES];
	struct lb_holders holders;
	size_t count; /* with those that have lapsed and are not cleared away yet */
};

/* `stored` is untrusted. If it is damaged this fails, and leaves the table open and empty. */
int ban_table_open(struct ban_table *table, const struct lb_ban_trees *stored,
		   struct page_store pages);
void ban_table_close(struct ban_table *table);
int ban_table_store(struct ban_table *table, struct lb_ban_trees *stored);

/* Refuses a name that --by cannot take. */
int holder_check(const char *name);
/* Returns the holder's number, and gives them one if they are new. It refuses if there is no room.
 * */
int ban_table_enter_holder(struct ban_table *table, const char *name, uint64_t now);

/* Sorts the edits, drops repeats, and gives each ban its deadline. Lapsed bans near them go. */
int ban_table_edit(struct ban_table *table, struct bans *edits, uint64_t now);
/* Refuses if the bans in force and that many entries of lists are more than an interface holds. */
int ban_table_check_room(struct ban_table *table, size_t listed, uint64_t now);
/* Reads no page, so it mends a damaged table too. */
void ban_table_clear(struct ban_table *table);

/* These append, in order, the bans in force: all of them, those whose prefix is `prefix` or lies
 * within it, and those whose prefix is `prefix` or covers it. */
int ban_table_list(struct ban_table *table, uint64_t now, struct bans *found);
int ban_table_within(struct ban_table *table, const struct prefix *prefix, uint64_t now,
		     struct bans *found);
int ban_table_covering(struct ban_table *table, const struct prefix *prefix, uint64_t now,
		       struct bans *found);
