#include "compile/addresses/address_tree.h"

#include "bpf/bits.h"
#include "util/error.h"

#include <string.h>

struct tree_leaf {
	uint128 start;
	union lb_tree_page *page; /* NULL until it is needed */
	uint32_t key;
	bool is_stored; /* under that key */
};

static size_t page_capacity(enum lb_family family)
{
	return family == LB_IPV4 ? LB_IPV4_BOUNDARIES : LB_IPV6_BOUNDARIES;
}

static struct boundary page_get(const union lb_tree_page *page, enum lb_family family, size_t at)
{
	if (family == LB_IPV4)
		return (struct boundary){page->ipv4.starts[at], page->ipv4.values[at]};
	return (struct boundary){(uint128)page->ipv6.starts[at].high << 64 |
					 page->ipv6.starts[at].low,
				 page->ipv6.values[at]};
}

static void page_fill(union lb_tree_page *page, enum lb_family family,
		      const struct boundary *boundaries, size_t count)
{
	for (size_t at = 0; at < page_capacity(family); at++) {
		struct boundary boundary = boundaries[MIN(at, count - 1)];

		if (family == LB_IPV4) {
			page->ipv4.starts[at] = (uint32_t)boundary.start;
			page->ipv4.values[at] = boundary.value;
		} else {
			page->ipv6.starts[at].high = (uint64_t)(boundary.start >> 64);
			page->ipv6.starts[at].low = (uint64_t)boundary.start;
			page->ipv6.values[at] = boundary.value;
		}
	}
}

static bool page_is_sound(const union lb_tree_page *page, enum lb_family family,
			  struct address_range span)
{
	for (size_t at = 1; at < page_capacity(family); at++)
		if (page_get(page, family, at).start < page_get(page, family, at - 1).start)
			return false;
	return page_get(page, family, 0).start == span.first &&
	       page_get(page, family, page_capacity(family) - 1).start <= span.last;
}

/* Leaves out the repeats that fill the page. */
static void page_append_to(const union lb_tree_page *page, enum lb_family family,
			   struct boundaries *boundaries)
{
	struct boundary previous = {0};

	for (size_t at = 0; at < page_capacity(family); at++) {
		struct boundary next = page_get(page, family, at);

		if (!at || next.start != previous.start || next.value != previous.value)
			APPEND(boundaries, next);
		previous = next;
	}
}

static bool address_tree_is_sound(const struct lb_tree *stored, enum lb_family family)
{
	return stored->depth <= LB_TREE_DEPTH &&
	       page_is_sound(&stored->root, family, range_of_family(family));
}

bool address_trees_are_sound(const struct lb_tree stored[LB_FAMILIES])
{
	return address_tree_is_sound(&stored[LB_IPV4], LB_IPV4) &&
	       address_tree_is_sound(&stored[LB_IPV6], LB_IPV6);
}

void address_tree_open(struct address_tree *tree, const struct lb_tree *stored,
		       enum lb_family family, struct page_store pages)
{
	*tree = (struct address_tree){.family = family, .pages = pages};
	if (stored)
		tree->stored = *stored;
}

void address_tree_close(struct address_tree *tree)
{
	for (size_t i = 0; i < tree->leaves.count; i++)
		free(tree->leaves.items[i].page);
	free(tree->leaves.items);
	free(tree->inner.items);
	tree->leaves = (struct tree_leaves){0};
	tree->inner = (struct page_keys){0};
}

int address_tree_damaged(struct address_tree *tree, const char *how)
{
	tree->is_damaged = true;
	return fail("%s", how);
}

static int fetch(struct address_tree *tree, uint32_t key, struct address_range span,
		 union lb_tree_page *page)
{
	int found = page_store_read(tree->pages, key, page);

	TRY(found);
	if (!found)
		return address_tree_damaged(tree, "a page is missing");
	return page_is_sound(page, tree->family, span)
		       ? 0
		       : address_tree_damaged(tree, "a page is out of order");
}

/* `depth` is the number of levels below the page, and at least 1. */
static int find_leaves_under(struct address_tree *tree, const union lb_tree_page *page,
			     uint64_t depth, uint128 last)
{
	AUTO_GROWING struct boundaries children = {0};

	page_append_to(page, tree->family, &children);
	for (size_t i = 0; i < children.count; i++) {
		struct address_range span = {children.items[i].start, last};
		uint32_t key = (uint32_t)children.items[i].value;
		union lb_tree_page child;

		if (i + 1 < children.count && children.items[i + 1].start == span.first)
			return address_tree_damaged(tree, "two pages begin at one address");
		if (i + 1 < children.count)
			span.last = children.items[i + 1].start - 1;
		if (tree->leaves.count == LB_TREE_PAGES)
			return address_tree_damaged(tree, "there are too many pages");
		if (depth == 1) {
			APPEND(&tree->leaves, (struct tree_leaf){span.first, NULL, key, true});
			continue;
		}
		APPEND(&tree->inner, key);
		TRY(fetch(tree, key, span, &child));
		TRY(find_leaves_under(tree, &child, depth - 1, span.last));
	}
	return 0;
}

static int need_leaves(struct address_tree *tree)
{
	if (tree->leaves.count)
		return 0;
	if (!tree->stored.depth) {
		union lb_tree_page *only = allocate(1, sizeof(*only));

		*only = tree->stored.root;
		APPEND(&tree->leaves, (struct tree_leaf){.page = only});
		return 0;
	}

	int status = find_leaves_under(tree, &tree->stored.root, tree->stored.depth,
				       range_of_family(tree->family).last);

	if (status < 0)
		address_tree_close(tree);
	return status;
}

static size_t leaf_holding(const struct address_tree *tree, uint128 address)
{
	size_t low = 0, high = tree->leaves.count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(tree->leaves.items[middle].start <= address ? &low : &high) = middle;
	}
	return low;
}

static struct address_range leaf_span(const struct address_tree *tree, size_t index)
{
	return (struct address_range){tree->leaves.items[index].start,
				      index + 1 < tree->leaves.count
					      ? tree->leaves.items[index + 1].start - 1
					      : range_of_family(tree->family).last};
}

static int need_page(struct address_tree *tree, size_t index)
{
	struct tree_leaf *leaf = &tree->leaves.items[index];

	if (leaf->page)
		return 0;

	AUTO_FREE union lb_tree_page *page = allocate(1, sizeof(*page));

	TRY(fetch(tree, leaf->key, leaf_span(tree, index), page));
	leaf->page = TAKE(page);
	return 0;
}

int address_tree_widen(struct address_tree *tree, size_t neighbours, struct address_range *span)
{
	TRY(need_leaves(tree));

	size_t first = leaf_holding(tree, span->first), last = leaf_holding(tree, span->last);

	span->first = leaf_span(tree, first - MIN(first, neighbours)).first;
	span->last = leaf_span(tree, MIN(last + neighbours, tree->leaves.count - 1)).last;
	return 0;
}

int address_tree_read(struct address_tree *tree, struct address_range span,
		      struct boundaries *boundaries)
{
	TRY(need_leaves(tree));
	boundaries->count = 0;
	for (size_t i = leaf_holding(tree, span.first), last = leaf_holding(tree, span.last);
	     i <= last; i++) {
		TRY(need_page(tree, i));
		page_append_to(tree->leaves.items[i].page, tree->family, boundaries);
	}
	return 0;
}

/* How many of the remaining boundaries go into the next leaf. Leaves are filled evenly, and
 * boundaries with one start stay together. Those are one for each prefix length and one more at
 * most, which always fit. */
static size_t next_leaf_size(const struct boundary *rest, size_t count, size_t capacity)
{
	size_t size = howmany(count, howmany(count, capacity));

	while (size > 0 && size < count && rest[size].start == rest[size - 1].start)
		size--;
	while (size < count && rest[size].start == rest[0].start)
		size++;
	return size;
}

/* If the new leaf is the same as the old one, it keeps that one's page and need not be written. */
static struct tree_leaf make_leaf(const struct address_tree *tree,
				  const struct boundary *boundaries, size_t count)
{
	const struct tree_leaf *old = &tree->leaves.items[leaf_holding(tree, boundaries->start)];
	union lb_tree_page *page = allocate(1, sizeof(*page));

	page_fill(page, tree->family, boundaries, count);
	return (struct tree_leaf){
		boundaries->start, page, old->key,
		old->is_stored && memcmp(&old->page->ipv4, &page->ipv4, sizeof(*page)) == 0};
}

void address_tree_replace(struct address_tree *tree, struct address_range span,
			  const struct boundaries *boundaries)
{
	size_t first = leaf_holding(tree, span.first), last = leaf_holding(tree, span.last);
	struct tree_leaves leaves = {0};

	for (size_t i = 0; i < first; i++)
		APPEND(&leaves, tree->leaves.items[i]);
	for (size_t at = 0, size; at < boundaries->count; at += size) {
		size = next_leaf_size(&boundaries->items[at], boundaries->count - at,
				      page_capacity(tree->family));
		APPEND(&leaves, make_leaf(tree, &boundaries->items[at], size));
	}
	for (size_t i = first; i <= last; i++)
		free(tree->leaves.items[i].page);
	for (size_t i = last + 1; i < tree->leaves.count; i++)
		APPEND(&leaves, tree->leaves.items[i]);
	free(tree->leaves.items);
	tree->leaves = leaves;
	tree->changed = true;
}

static int add_page(const struct address_tree *tree, enum lb_shelf shelf,
		    const union lb_tree_page *page, uint32_t *key)
{
	uint128 start = page_get(page, tree->family, 0).start;
	uint64_t hash = bits_stir(bits_stir((uint64_t)(start >> 64)) ^ (uint64_t)start);

	return page_store_add(tree->pages, shelf, hash, page, key);
}

static int store_leaves(const struct address_tree *tree, enum lb_shelf shelf,
			struct boundaries *level)
{
	for (size_t i = 0; i < tree->leaves.count; i++) {
		const struct tree_leaf *leaf = &tree->leaves.items[i];
		uint32_t key = leaf->key;

		if (!leaf->is_stored)
			TRY(add_page(tree, shelf, leaf->page, &key));
		APPEND(level, (struct boundary){leaf->start, key});
	}
	return 0;
}

/* Stores the pages that point to those of `level`, and leaves those pages in `level`. */
static int store_level_above(const struct address_tree *tree, enum lb_shelf shelf,
			     struct boundaries *level)
{
	size_t capacity = page_capacity(tree->family), count = 0;

	for (size_t at = 0; at < level->count; at += capacity) {
		union lb_tree_page page;
		uint32_t key;

		page_fill(&page, tree->family, &level->items[at], MIN(capacity, level->count - at));
		TRY(add_page(tree, shelf, &page, &key));
		level->items[count++] = (struct boundary){level->items[at].start, key};
	}
	level->count = count;
	return 0;
}

int address_tree_store(struct address_tree *tree, enum lb_shelf shelf, struct lb_tree *stored)
{
	AUTO_GROWING struct boundaries level = {0};

	*stored = tree->stored;
	if (!tree->changed)
		return 0;
	if (tree->leaves.count <= 1) {
		TRY(need_page(tree, 0));
		*stored = (struct lb_tree){.root = *tree->leaves.items[0].page};
		return 0;
	}
	TRY(store_leaves(tree, shelf, &level));
	for (stored->depth = 1; level.count > page_capacity(tree->family); stored->depth++) {
		if (stored->depth == LB_TREE_DEPTH)
			return fail("the bans or the lists have too many ranges for their table");
		TRY(store_level_above(tree, shelf, &level));
	}
	page_fill(&stored->root, tree->family, level.items, level.count);
	return 0;
}

/* Appends the keys of all the pages that the trees use. Returns 1, or 0 if they are damaged. */
static int list_keys(struct page_store pages, const struct lb_tree stored[LB_FAMILIES],
		     struct page_keys *keys)
{
	if (!address_trees_are_sound(stored))
		return 0;
	for (enum lb_family family = 0; family < LB_FAMILIES; family++) {
		CLEANUP(address_tree_close) struct address_tree tree;

		address_tree_open(&tree, &stored[family], family, pages);
		if (need_leaves(&tree) < 0)
			return tree.is_damaged ? 0 : ERROR_FAILED;
		for (size_t i = 0; i < tree.inner.count; i++)
			APPEND(keys, tree.inner.items[i]);
		for (size_t i = 0; i < tree.leaves.count; i++)
			if (tree.leaves.items[i].is_stored)
				APPEND(keys, tree.leaves.items[i].key);
	}
	return 1;
}

int address_trees_free_pages(struct page_store pages, enum lb_shelf shelf,
			     const struct lb_tree before[LB_FAMILIES],
			     const struct lb_tree live[LB_FAMILIES])
{
	AUTO_GROWING struct page_keys had = {0};
	AUTO_GROWING struct page_keys kept = {0};

	if (before && memcmp(before, live, LB_FAMILIES * sizeof(*live)) == 0)
		return 0;

	int knows_kept = list_keys(pages, live, &kept);

	if (knows_kept <= 0)
		return knows_kept;

	int knows_had = before ? list_keys(pages, before, &had) : 0;

	TRY(knows_had);
	return page_store_keep_only(pages, shelf, knows_had ? &had : NULL, &kept);
}
