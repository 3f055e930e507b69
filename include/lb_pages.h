/* Prefixes, lists and bans are too large to keep twice, as the rest of a policy is, so they lie in
 * pages. A writer never touches a page that is in use: it writes new ones under spare keys,
 * switches to them, and frees the old.
 *
 * All pages are in the hash map lb_pages, except that the lowest keys are in the array
 * lb_first_pages, which is quicker to look up. */
#pragma once

#include "lb_policy.h"
#include "lb_tree.h"

union lb_page {
	struct lb_prefix_page prefixes;
	union lb_tree_page tree;
};

#define LB_FIRST_PAGES (2 * LB_FIRST_PREFIX_PAGES)

/* Each user of pages has a range of keys, its shelf, so none can take another's room or free
 * another's pages. A shelf is known by its first key. */
enum lb_shelf {
	LB_SHELF_PREFIXES = 0,
	LB_SHELF_LISTS = 2 * LB_PREFIX_PAGES,
	LB_SHELF_BANS = LB_SHELF_LISTS + LB_TREE_PAGES,
};

#define LB_PAGES (LB_SHELF_BANS + LB_TREE_PAGES)

_Static_assert(sizeof(struct lb_prefix_page) == sizeof(union lb_tree_page), "pages have one size");
