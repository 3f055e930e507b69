/* Named lists of addresses are kept in address trees. The roots lie in the policy's buffer,
 * so that a policy and the lists that it names are switched together. */
#pragma once

#include "lb_tree.h"

#define LB_LISTS 32
#define LB_LIST_NAME_SIZE 72

struct lb_list {
	char name[LB_LIST_NAME_SIZE]; /* empty in a slot that is free */
	__u64 entries;
	__u64 digest;	 /* of its addresses */
	__u64 loaded_at; /* CLOCK_REALTIME nanoseconds */
};

/* The value of an address has bit N set if it is in the list of slot N. */
struct lb_lists {
	struct lb_tree trees[LB_FAMILIES];
	struct lb_list slots[LB_LISTS];
};
