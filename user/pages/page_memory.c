#include "pages/page_memory.h"

#include <errno.h>
#include <string.h>

void page_memory_adopt(struct page_store store, const uint32_t *keys, union lb_page *block,
		       size_t count)
{
	APPEND(&store.memory->blocks, block);
	for (size_t i = 0; i < count; i++)
		if (keys[i] < LB_PAGES)
			store.memory->by_key[keys[i]] = &block[i];
}

static int read_page(struct page_store store, uint32_t key, void *page)
{
	const union lb_page *found = page_memory_find(store, key);

	if (!found)
		return -ENOENT;
	memcpy(page, found, sizeof(*found));
	return 0;
}

static int write_page(struct page_store store, uint32_t key, const void *page, bool may_replace)
{
	if (key >= LB_PAGES)
		return -E2BIG;
	if (!store.memory->by_key[key])
		page_memory_adopt(store, &key, allocate(1, sizeof(union lb_page)), 1);
	else if (!may_replace)
		return -EEXIST;
	memcpy(store.memory->by_key[key], page, sizeof(union lb_page));
	return 0;
}

/* The page may share its block with others, so its memory stays until the store is freed. */
static int remove_page(struct page_store store, uint32_t key)
{
	return key < LB_PAGES && TAKE(store.memory->by_key[key]) ? 0 : -ENOENT;
}

static int list_pages(struct page_store store, struct page_keys *keys)
{
	for (uint32_t key = 0; key < LB_PAGES; key++)
		if (store.memory->by_key[key])
			APPEND(keys, key);
	return 0;
}

struct page_store page_memory_new(void)
{
	static const struct page_medium medium = {read_page, write_page, remove_page, list_pages};

	return (struct page_store){&medium, .memory = allocate(1, sizeof(struct page_memory))};
}

void page_memory_free(struct page_store *store)
{
	AUTO_FREE struct page_memory *memory = TAKE(store->memory);

	if (!memory)
		return;
	for (size_t i = 0; i < memory->blocks.count; i++)
		free(memory->blocks.items[i]);
	free(memory->blocks.items);
}
