/* The bans that `lbctl ban` makes are kept in address trees, apart from the policy. They have two
 * buffers of their own, so that a ban does not have to copy the policy. */
#pragma once

#include "lb_tree.h"

/* The value of an address is the CLOCK_MONOTONIC nanosecond until which it is banned. User space
 * keeps a note in the low bits. Its first byte is the length of the prefix that begins at the
 * boundary, plus one, and its second is the number of the ban's holder. */
#define LB_BAN_NOTE 0xffffULL
#define LB_BAN_FOREVER (~LB_BAN_NOTE)

#define LB_HOLDERS 256
#define LB_HOLDER_SIZE 65

/* By their numbers. Number 0 has no name: it holds the bans that were made without --by. */
struct lb_holders {
	char names[LB_HOLDERS][LB_HOLDER_SIZE];
};

struct lb_ban_trees {
	__u64 count; /* with the bans that have lapsed and are not cleared away yet */
	struct lb_tree trees[LB_FAMILIES];
	struct lb_holders holders;
};

struct lb_bans {
	__u64 generation; /* its low bit picks the buffer */
	struct lb_ban_trees buffers[2];
};
