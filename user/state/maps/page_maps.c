#include "state/maps/page_maps.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

/* A copy is made in blocks of one huge page, since most of its time would go on page faults. */
#define BLOCK_BYTES (2U << 20)
#define PAGES_PER_BLOCK (BLOCK_BYTES / sizeof(union lb_page))

static int map_of(struct page_store store, uint32_t key)
{
	return key < LB_FIRST_PAGES && store.first_pages_fd >= 0 ? store.first_pages_fd
								 : store.pages_fd;
}

static int read_page(struct page_store store, uint32_t key, void *page)
{
	return bpf_map_lookup_elem(map_of(store, key), &key, page);
}

static int write_page(struct page_store store, uint32_t key, const void *page, bool may_replace)
{
	return bpf_map_update_elem(map_of(store, key), &key, page,
				   may_replace ? BPF_ANY : BPF_NOEXIST);
}

/* The first pages are always there, so they are neither removed nor listed. */
static int remove_page(struct page_store store, uint32_t key)
{
	return bpf_map_delete_elem(store.pages_fd, &key);
}

static int list_pages(struct page_store store, struct page_keys *keys)
{
	return MAP_LIST_KEYS(store.pages_fd, LB_PAGES, keys) < 0 ? -errno : 0;
}

struct page_store page_maps_open(int first_pages_fd, int pages_fd)
{
	static const struct page_medium medium = {read_page, write_page, remove_page, list_pages};

	return (struct page_store){&medium, first_pages_fd, pages_fd, NULL};
}

static int copy_map(int fd, struct page_store copy)
{
	uint32_t keys[PAGES_PER_BLOCK], cursor;

	for (uint32_t *from = NULL;; from = &cursor) {
		union lb_page *block = allocated(aligned_alloc(BLOCK_BYTES, BLOCK_BYTES));
		uint32_t count = PAGES_PER_BLOCK;

		madvise(block, BLOCK_BYTES, MADV_HUGEPAGE);

		int error = bpf_map_lookup_batch(fd, from, &cursor, keys, block, &count, NULL);

		if (error && error != -ENOENT) {
			error_record("cannot copy the pages of prefixes, lists and bans: %m");
			free(block);
			return ERROR_FAILED;
		}
		page_memory_adopt(copy, keys, block, count);
		if (error)
			return 0;
	}
}

int page_maps_copy(struct page_store live, struct page_store *copy)
{
	AUTO_PAGE_STORE struct page_store made = page_memory_new();

	/* The first pages come last, as they hide any others with their keys. */
	TRY(copy_map(live.pages_fd, made));
	if (live.first_pages_fd >= 0)
		TRY(copy_map(live.first_pages_fd, made));
	*copy = made;
	made.memory = NULL;
	return 0;
}
