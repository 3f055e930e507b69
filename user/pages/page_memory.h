/* A store of pages in ordinary memory: for the datapath on the host, and for a private copy of the
 * live pages. */
#pragma once

#include "pages/page_store.h"

struct page_memory {
	union lb_page *by_key[LB_PAGES];
	struct page_blocks GROWING(void *) blocks; /* that those lie in */
};

struct page_store page_memory_new(void);
/* Takes a store that is all zero too. */
void page_memory_free(struct page_store *store);
#define AUTO_PAGE_STORE CLEANUP(page_memory_free)

/* Takes over a block of pages from malloc(), without copying them. */
void page_memory_adopt(struct page_store store, const uint32_t *keys, union lb_page *block,
		       size_t count);

static inline union lb_page *page_memory_find(struct page_store store, uint32_t key)
{
	return key < LB_PAGES ? store.memory->by_key[key] : NULL;
}
