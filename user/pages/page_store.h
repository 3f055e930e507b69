/* Where the pages of include/lb_pages.h are kept: in the live maps (state/maps/page_maps.h), or in
 * ordinary memory. A store is a handle, and its copies all refer to the same pages. */
#pragma once

#include "lb_pages.h"
#include "util/growing.h"

struct page_keys GROWING(uint32_t);

struct page_store {
	const struct page_medium *medium;
	int first_pages_fd, pages_fd;
	struct page_memory *memory;
};

/* Each answers as the kernel's call on a map does: with 0, or with -errno. */
struct page_medium {
	int (*read)(struct page_store store, uint32_t key, void *page);
	int (*write)(struct page_store store, uint32_t key, const void *page, bool may_replace);
	int (*remove)(struct page_store store, uint32_t key);
	int (*list)(struct page_store store, struct page_keys *keys);
};

/* Returns 1, or 0 if there is no such page. A failure says nothing about the page. */
int page_store_read(struct page_store store, uint32_t key, void *page);
int page_store_write(struct page_store store, uint32_t key, const void *page);
/* Writes under a spare key of a shelf of trees. The search for one begins where `hash` says. */
int page_store_add(struct page_store store, enum lb_shelf shelf, uint64_t hash, const void *page,
		   uint32_t *key);

/* Frees those of a shelf's pages that are not among `kept`. `had` spares it a walk through the
 * whole store. It is NULL if nobody knows what the shelf has, as after a writer was killed. */
int page_store_keep_only(struct page_store store, enum lb_shelf shelf, const struct page_keys *had,
			 const struct page_keys *kept);
