#include "pages/page_store.h"

#include "util/error.h"

#include <errno.h>
#include <string.h>

static int cannot(const char *verb, int error)
{
	return fail("cannot %s the pages of prefixes, lists and bans: %s", verb, strerror(-error));
}

int page_store_read(struct page_store store, uint32_t key, void *page)
{
	int error = store.medium->read(store, key, page);

	return error && error != -ENOENT ? cannot("read", error) : !error;
}

int page_store_write(struct page_store store, uint32_t key, const void *page)
{
	int error = store.medium->write(store, key, page, true);

	return error ? cannot("store", error) : 0;
}

int page_store_add(struct page_store store, enum lb_shelf shelf, uint64_t hash, const void *page,
		   uint32_t *key)
{
	for (uint32_t tries = 0; tries < LB_TREE_PAGES; tries++) {
		*key = shelf + (uint32_t)((hash + tries) % LB_TREE_PAGES);

		int error = store.medium->write(store, *key, page, false);

		if (error != -EEXIST)
			return error ? cannot("store", error) : 0;
	}
	return cannot("store", -ENOSPC);
}

/* A key beyond all shelves, which only damage can cause, is freed with the last. */
static enum lb_shelf shelf_of(uint32_t key)
{
	if (key < LB_SHELF_LISTS)
		return LB_SHELF_PREFIXES;
	return key < LB_SHELF_BANS ? LB_SHELF_LISTS : LB_SHELF_BANS;
}

int page_store_keep_only(struct page_store store, enum lb_shelf shelf, const struct page_keys *had,
			 const struct page_keys *kept)
{
	AUTO_GROWING struct page_keys all = {0};
	AUTO_FREE bool *is_kept = allocate(LB_PAGES, sizeof(*is_kept));
	int error = had ? 0 : store.medium->list(store, &all);

	if (error)
		return cannot("list", error);
	had = had ?: &all;
	for (size_t i = 0; i < kept->count; i++)
		if (kept->items[i] < LB_PAGES)
			is_kept[kept->items[i]] = true;
	for (size_t i = 0; i < had->count; i++) {
		uint32_t key = had->items[i];

		if (shelf_of(key) != shelf || (key < LB_PAGES && is_kept[key]))
			continue;
		error = store.medium->remove(store, key);
		if (error && error != -ENOENT)
			return cannot("free", error);
	}
	return 0;
}
