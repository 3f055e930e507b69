/* The store of pages that the datapath reads. */
#pragma once

#include "pages/page_memory.h"
#include "state/maps/maps.h"

/* It borrows the descriptors. With -1 for the first, all keys are looked for in the second. */
struct page_store page_maps_open(int first_pages_fd, int pages_fd);

static inline struct page_store maps_pages(const struct maps *maps)
{
	return page_maps_open(maps->fds[MAP_FIRST_PAGES], maps->fds[MAP_PAGES]);
}

/* Copies every page into a new store in memory. That takes a fraction of the time that decoding
 * them does, so a reader can let the writers' lock go before it decodes. */
int page_maps_copy(struct page_store live, struct page_store *copy);
