/* The named lists of an image, in the address trees that the datapath reads. */
#pragma once

#include "compile/addresses/address_tree.h"
#include "policy/list/address_list.h"

struct lists {
	struct lb_lists stored;
	struct address_tree trees[LB_FAMILIES];
	bool is_damaged; /* and so taken to be empty */
};

/* `stored` is untrusted. */
void lists_open(struct lists *lists, const struct lb_lists *stored, struct page_store pages);
void lists_close(struct lists *lists);
/* Reads every page. If one is damaged, lists_store() then starts afresh. */
bool lists_find_damage(struct lists *lists);
bool lists_are_sound(const struct lb_lists *stored);

size_t lists_count_entries(const struct lb_lists *stored);

/* Lets a policy's matches see these lists. */
void lists_offer(struct lists *lists, struct list_source *source);
/* Reads one list back. Its ranges are in order, and joined. */
int lists_read(struct lists *lists, size_t slot, struct list_load *load);

/* Describes in `next` the lists as they are after the loads, and adds the pages that are new. */
int lists_store(struct lists *lists, const struct list_loads *loads, struct lb_lists *next);
