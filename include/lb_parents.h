/* A parent is a rate, such as that of a link or a site, which its children share. The policy holds
 * the tree of parents, and a map holds their state. bpf/feature/parent.h explains how they work. */
#pragma once

#include "lb_packet.h"
#include "lb_terms.h"

#define LB_PARENTS 4096
#define LB_PARENT_DEPTH 8
#define LB_PARENT_PLACES 16384
#define LB_LABEL_SIZE 72

/* A pressure says how far a rate is squeezed. It halves the rate once in so many steps. */
#define LB_PRESSURE_STEPS 256
/* Beyond this, minimums give way too. */
#define LB_PRESSURE_ON_MINIMUMS (12 * LB_PRESSURE_STEPS)

struct lb_parent {
	__u64 key; /* a hash of its name */
	struct lb_terms terms;
	/* The indexes of its ancestors from the top down, and then its own. */
	__u16 path[LB_PARENT_DEPTH];
	__u16 most_pressure; /* at which it has its minimum */
	__u8 depth;	     /* of the path */
	__u8 shift;	     /* from nanoseconds of level to steps of pressure */
};

/* A parent's index, plus one, is in the first free place from its key on. */
struct lb_parents {
	__u32 count;
	__u16 places[LB_PARENT_PLACES];
	struct lb_parent items[LB_PARENTS];
};

/* A parent as it was written, which only user space reads. */
struct lb_catalog_parent {
	char name[LB_LABEL_SIZE];
	__u64 under; /* a key, or 0 */
	__u64 rate, min;
	__u8 rate_kind, rate_spelling, min_spelling;
};

/* Sums over each parent's children, from the last check of the whole policy. With them, a new child
 * can be checked without reading the others. Only user space reads it. A child that leaves takes
 * only its minimum away, so the rest may name limits that have no children any more. */
struct lb_child_sums {
	__u64 is_known;
	__u64 limits[LB_DIRECTIONS]; /* that have children: by direction, a bit for each section */
	/* These two are by the parent's index. */
	__u8 first_limit[LB_PARENTS];		/* of those below it: its section plus one, or 0 */
	unsigned __int128 minimums[LB_PARENTS]; /* the sum of its children's */
};

/* Slots of 8 ms. A second never reaches back over more than LB_SLOTS_BEHIND of them. */
#define LB_SLOT_SHIFT 23
#define LB_SLOTS 128
#define LB_SLOTS_AHEAD 96
#define LB_SLOTS_BEHIND 120

/* The value of the map lb_parents, whose key is the parent's. Amounts are in nanoseconds
 * at its rate. */
struct lb_parent_state {
	__u64 word;
	__u64 passed;	       /* ever */
	__u64 window_start;    /* what had passed a second ago */
	__u64 slot;	       /* up to which `marks` is written */
	__u64 repaid;	       /* when the time that was lent will have been made up */
	__u64 dropped;	       /* packets that it had no room for */
	__s64 unpoured;	       /* what its children have sent, and `word` does not hold yet */
	__u64 gone_ahead;      /* a bucket's word, for the packets that need no free slot */
	__u64 marks[LB_SLOTS]; /* what had passed when each slot began */
	/* The low half of the slot's number, and then how much of it is booked. */
	__u64 calendar[LB_SLOTS];
};
