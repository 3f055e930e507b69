/* Named lists of addresses: what a change loads, and what is in one. */
#pragma once

#include "lb_lists.h"
#include "policy/value/address_range.h"

/* A list that a change is about to put in, or to take away if it has no entries. */
struct list_load {
	struct lb_list list;
	struct address_ranges ranges[LB_FAMILIES];
	bool is_copy; /* of a list as it was at list.loaded_at; it gives way to a later load */
};

/* The lists that a policy sees: those that it is about to load, and then those that are loaded. */
struct list_source {
	struct list_loads GROWING(struct list_load) loads;
	enum match_answer (*loaded_holds)(void *loaded, const char *name,
					  const struct prefix *prefix);
	void *loaded; /* NULL if it is not known what is loaded */
};

/* Takes the name with or without its @. */
int list_name_parse(const char *what, const char *text, char name[LB_LIST_NAME_SIZE]);

/* The slot of the list with that name, or -1. */
int lists_find(const struct lb_lists *stored, const char *name);
/* Whether the load would change anything. */
bool lists_differ(const struct lb_lists *stored, const struct list_load *load);
/* Notes the load in its list's slot, or in a free one, and returns that slot. */
int lists_enter(struct lb_lists *stored, const struct list_load *load);

/* Makes the load a copy, unless `as_of` is NULL. It comes before the entries are read. */
int list_load_date(struct list_load *load, const char *as_of);

void list_load_free(struct list_load *load);

/* The load of that name, or NULL. */
struct list_load *list_source_find(const struct list_source *source, const char *name);
/* Takes the load, in place of any earlier one of that name. Returns whether there was one. */
bool list_source_add(struct list_source *source, struct list_load *load);
/* Drops the copies that `stored` outdates, and says so. */
void list_source_drop_outdated(struct list_source *source, const struct lb_lists *stored);
/* Refuses loads that no interface could hold. */
int list_source_check(const struct list_source *source);
void list_source_free(struct list_source *source);

/* Whether all, some or none of a prefix is in a list. `source` may be NULL, for "not known". */
enum match_answer list_source_holds(const struct list_source *source, const char *name,
				    const struct prefix *prefix);
