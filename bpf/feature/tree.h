/* Manual bans and named lists are kept in address trees, which include/lb_tree.h describes. This
 * file finds the value that a tree has for an address.
 *
 * The search within a page has no branch. Random addresses would mispredict half of the branches,
 * and the verifier would have to follow every one of them. */
#pragma once

#include "bpf/platform.h"

/* Cuts the boundaries from `at` on into parts of `size`, and returns the first boundary of the part
 * that holds the address. The loads do not depend on each other, so their cache misses overlap. */
LB_INLINE __u64 tree_narrow_ipv4(const __u32 *starts, __u64 at, __u64 address, __u64 parts,
				 __u64 size)
{
	__u64 passed = 0;

	LB_UNROLL
	for (__u64 part = 1; part < 8; part++) {
		if (part >= parts)
			continue;

		__u64 difference = starts[at + part * size] - address - 1;

		LB_OPAQUE(difference);
		passed += difference >> 63;
		LB_OPAQUE(passed);
	}
	at += passed * size;
	LB_OPAQUE(at);
	return at;
}

LB_INLINE __u64 tree_search_ipv4(const union lb_tree_page *page, __u64 address)
{
	__u64 at = tree_narrow_ipv4(page->ipv4.starts, 0, address, 7, 48);

	_Static_assert(LB_IPV4_BOUNDARIES == 7 * 6 * 8, "the three steps cover a page");
	at = tree_narrow_ipv4(page->ipv4.starts, at, address, 6, 8);
	return page->ipv4.values[tree_narrow_ipv4(page->ipv4.starts, at, address, 8, 1)];
}

/* 1 if a - b - borrow is below zero. BPF has no carry flag. */
LB_INLINE __u64 tree_borrow(__u64 a, __u64 b, __u64 borrow)
{
	__u64 difference = a - b - borrow;
	__u64 top = difference ^ ((a ^ b) & (difference ^ b));

	LB_OPAQUE(top);
	return top >> 63;
}

LB_INLINE __u64 tree_search_ipv6(const union lb_tree_page *page, __u64 high, __u64 low)
{
	__u64 at = 0;

	LB_UNROLL
	for (__u64 step = 0; step < 8; step++) {
		/* The first step leaves 128 boundaries, and each further one halves them. */
		__u64 size = step ? 128ULL >> step : LB_IPV6_BOUNDARIES - 128ULL;
		const struct lb_ipv6_start *start = &page->ipv6.starts[at] + size;
		__u64 passed = 1 ^ tree_borrow(high, start->high, tree_borrow(low, start->low, 0));

		LB_OPAQUE(passed);
		passed = (passed & 1) * size;
		/* Or clang may turn the sum into an OR, whose bounds the verifier does not know. */
		LB_OPAQUE(passed);
		at += passed;
		LB_OPAQUE(at);
	}
	return page->ipv6.values[at];
}

/* A page that is missing, which only damage can cause, gives 0. */
LB_INLINE __u64 tree_find(lb_memory memory, const struct lb_tree trees[LB_FAMILIES], __u32 family,
			  const union lb_address *address)
{
	const struct lb_tree *tree = family == LB_IPV4 ? &trees[LB_IPV4] : &trees[LB_IPV6];
	const union lb_tree_page *page = &tree->root;

	LB_NO_UNROLL
	for (__u64 level = 0; level <= LB_TREE_DEPTH && page; level++) {
		__u64 value = family == LB_IPV4
				      ? tree_search_ipv4(page, LB_SWAP32(address->words[0]))
				      : tree_search_ipv6(page, LB_SWAP64(address->halves[0]),
							 LB_SWAP64(address->halves[1]));

		if (level == LB_READ(tree->depth))
			return value;
		page = memory_tree_page(memory, (__u32)value);
	}
	return 0;
}
