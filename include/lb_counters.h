/* Each lane has its own counters, and reports add them up. A limit's counters are in one cell. They
 * only grow: a reset stores their values in the policy, as a baseline that reports subtract. */
#pragma once

#include "rows/counters.h"

#include <linux/types.h>

/* Twice the limits, so that a new policy never shares a cell with a limit that it removes. */
#define LB_CELLS 128

struct lb_tally {
	__u64 packets;
	__u64 bytes;
};

/* How --drop fair sees a packet's source. */
enum lb_class {
	LB_CLASS_REGULAR,
	LB_CLASS_RETRY, /* a stranger that was dropped, and has come again */
	LB_CLASS_STRANGER,
	LB_CLASS_SUSPECT, /* a stranger that looks like the flood */
	LB_CLASSES,
};

/* These sizes are final, and rows are only ever appended: see rows/counters.h. */
#define LB_LIMIT_COUNTER_WORDS 26
#define LB_INTERFACE_COUNTER_WORDS 32

#define LB_COUNTER_MEMBER(kind, member, ...) LB_MEMBER_##kind(member);
#define LB_WORDS_IN(ROWS) (sizeof(struct {ROWS(LB_COUNTER_MEMBER)}) / sizeof(__u64))

struct lb_limit_counters {
	LB_LIMIT_COUNTERS(LB_COUNTER_MEMBER)
	__u64 spare[LB_LIMIT_COUNTER_WORDS - LB_WORDS_IN(LB_LIMIT_COUNTERS)];
};

struct lb_interface_counters {
	LB_INTERFACE_COUNTERS(LB_COUNTER_MEMBER)
	__u64 spare[LB_INTERFACE_COUNTER_WORDS - LB_WORDS_IN(LB_INTERFACE_COUNTERS)];
};

struct lb_cell {
	struct lb_limit_counters counters;
	__u64 longest_delay; /* nanoseconds; valid while the epoch is the limit's */
	__u64 epoch;
};

_Static_assert(sizeof(struct lb_cell) == 224, "a stored format");
_Static_assert(sizeof(struct lb_interface_counters) == 256, "a stored format");

/* What a lane keeps beside its counters, so that most packets need no other memory of the lane.
 * Only the datapath reads it, and it starts as zeroes. */
struct lb_lane_own {
	__u64 tick; /* the kernel's tick in which `clock` was read */
	__u64 clock;
	__u32 clock_is_fresh; /* `clock` was read for this very packet */
	__u32 index;	      /* these two only where a CPU has several lanes */
	__u64 taken;
	__u32 hand_overs[2]; /* in a row, for each direction: see bpf/sole.h */
	__u64 unused[3];
};

struct lb_counters {
	struct lb_lane_own own;
	struct lb_cell cells[LB_CELLS];
	struct lb_interface_counters interface;
};
