/* An address tree gives every address of one family a value. Bans and lists are both kept so.
 *
 * It is a sorted sequence of boundaries. Each boundary has a start and a value, and that value
 * holds for all addresses up to the next boundary. The sequence is cut into pages, the leaves.
 * Above them are pages of the same form, whose values are the keys of the pages below. All pages
 * but the root are in the store that lb_pages.h describes. */
#pragma once

#include "lb_table.h"

#define LB_TREE_PAGES 32768
#define LB_TREE_DEPTH 2
#define LB_IPV4_BOUNDARIES 336
#define LB_IPV6_BOUNDARIES 168

/* Starts are numbers in host byte order. A page that is not full repeats its last boundary. */
union lb_tree_page {
	struct {
		__u32 starts[LB_IPV4_BOUNDARIES];
		__u64 values[LB_IPV4_BOUNDARIES];
	} ipv4;
	struct {
		struct lb_ipv6_start {
			__u64 high, low;
		} starts[LB_IPV6_BOUNDARIES];
		__u64 values[LB_IPV6_BOUNDARIES];
	} ipv6;
};

/* A tree that is all zero gives every address the value 0. */
struct lb_tree {
	__u64 depth; /* the levels of pages below the root */
	union lb_tree_page root;
};

/* With the kernel's own header, a page of the map takes 4,096 bytes. */
_Static_assert(sizeof(union lb_tree_page) == 4032, "layout");
