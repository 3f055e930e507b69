/* Reads and edits one address tree, which include/lb_tree.h describes. Pages are fetched when they
 * are first needed, and only those that changed are written, so a small change stays small. */
#pragma once

#include "pages/page_store.h"
#include "policy/value/address_range.h"

struct boundary {
	uint128 start;
	uint64_t value;
};

/* In order. Where several have one start, the last of them holds. */
struct boundaries GROWING(struct boundary);

struct tree_leaves GROWING(struct tree_leaf);

struct address_tree {
	enum lb_family family;
	struct lb_tree stored;
	struct page_store pages;
	struct tree_leaves leaves; /* none until the pages above them have been read */
	struct page_keys inner;	   /* the keys of those pages */
	bool changed;
	bool is_damaged; /* a call failed for what is stored, and so will fail again */
};

/* Whether the roots, which are all that can be checked without reading a page, make sense. */
bool address_trees_are_sound(const struct lb_tree stored[LB_FAMILIES]);

/* `stored` must be sound, or NULL for an empty tree. */
void address_tree_open(struct address_tree *tree, const struct lb_tree *stored,
		       enum lb_family family, struct page_store pages);
void address_tree_close(struct address_tree *tree);

/* Fails with that message, and notes that damage was the cause. */
int address_tree_damaged(struct address_tree *tree, const char *how);

/* Widens a span to whole leaves, with `neighbours` more leaves on either side. */
int address_tree_widen(struct address_tree *tree, size_t neighbours, struct address_range *span);

/* Replaces the contents of `boundaries` with those of all the leaves that a span touches. */
int address_tree_read(struct address_tree *tree, struct address_range span,
		      struct boundaries *boundaries);

/* The span is one of whole leaves that has been read, and the first boundary is at its start. */
void address_tree_replace(struct address_tree *tree, struct address_range span,
			  const struct boundaries *boundaries);

/* Adds the changed pages to the shelf, and describes the tree in `stored`. */
int address_tree_store(struct address_tree *tree, enum lb_shelf shelf, struct lb_tree *stored);

/* Frees the shelf's pages that `live` does not use; none, if `live` is damaged. `before` is what
 * `live` replaced, or NULL if a killed writer may have left other pages too. */
int address_trees_free_pages(struct page_store pages, enum lb_shelf shelf,
			     const struct lb_tree before[LB_FAMILIES],
			     const struct lb_tree live[LB_FAMILIES]);

static inline bool address_trees_are_damaged(const struct address_tree trees[LB_FAMILIES])
{
	return trees[LB_IPV4].is_damaged || trees[LB_IPV6].is_damaged;
}
