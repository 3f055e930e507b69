/* A policy's prefix table, kept in the very pages that the datapath reads. Pages of a live policy
 * are fetched when first needed, so a small change stays small. */
#pragma once

#include "pages/page_store.h"
#include "policy/prefixes/prefix_entry.h"

/* Only this folder looks inside. */
struct page_slot {
	struct lb_prefix_page *page; /* NULL until it is needed */
	bool changed;
};

struct prefix_table {
	struct lb_prefix_index stored; /* where pages that were not needed yet are */
	struct page_store store;
	bool is_stored; /* or else all pages are in memory, and any of them may be new */
	uint64_t seed;
	uint32_t page_count;
	struct page_slot *pages;
	size_t count;  /* of the entries of prefixes */
	size_t labels; /* each has an entry too, which PREFIX_TABLE_MAX does not count */
	struct lb_prefix_census census[LB_SECTIONS];
	uint64_t digests[LB_SECTIONS];
	bool touched[LB_SECTIONS];
};

int prefix_table_open(const struct lb_policy *image, struct page_store store,
		      struct prefix_table **opened);
/* Fetches every page, so that the table can be stored somewhere else. */
int prefix_table_fetch_all(struct prefix_table *table);

/* Single entries, for this folder. *entry is NULL if there is none. */
int prefix_pages_find(struct prefix_table *table, const union lb_address *network,
		      union lb_prefix_id id, const struct lb_prefix **entry);
int prefix_pages_put(struct prefix_table *table, struct lb_prefix entry);
/* Returns 1, or 0 if it was not there. */
int prefix_pages_remove(struct prefix_table *table, const union lb_address *network,
			union lb_prefix_id id);
/* The next entry from `*cursor` on, which starts at 0. Returns 1, or 0 after the last. */
int prefix_pages_next(struct prefix_table *table, size_t *cursor, const struct lb_prefix **entry);
/* The page in which that entry is, or would be. Page N's entries begin at the cursor
 * N * LB_PREFIXES_PER_PAGE. */
uint32_t prefix_pages_place(const struct prefix_table *table, const union lb_address *network,
			    union lb_prefix_id id);
/* Fetches it if need be. */
int prefix_pages_need(struct prefix_table *table, uint32_t number, struct lb_prefix_page **page);
/* Afterwards no page is read from the store any more. */
int prefix_pages_fetch_all(struct prefix_table *table);

/* Writes the changed pages to the banks that `live` does not use, and describes the result in
 * `next`. Nothing that `live` refers to is touched. */
int prefix_table_store(struct prefix_table *table, const struct lb_prefix_index *live,
		       struct lb_policy *next, struct page_store store);

/* Frees the pages of prefixes that `live` does not use. `before` is what `live` replaced, or NULL
 * if a killed writer may have left other pages too. */
int prefix_index_free_pages(struct page_store store, const struct lb_prefix_index *before,
			    const struct lb_prefix_index *live);
