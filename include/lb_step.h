/* A packet's notes on the limits that it meets, kept per CPU between checking and charging. */
#pragma once

#include "lb_policy.h"

#define LB_NO_SLOT 0xffffffffU
#define LB_NO_CUSTOMER 0xff

struct lb_step {
	struct lb_terms terms; /* the limit's, its lease's or a customer's */
	__u64 now;
	__u64 word;  /* the bucket's, when it was checked */
	__u64 need;  /* room for one segment */
	__u64 cost;  /* what was poured in */
	__u64 start; /* when what was in the bucket before will have leaked out */
	__u32 generation;
	__u32 fingerprint;
	__u32 sets[2];
	__u32 slot; /* set * LB_WAYS + way */
	__u8 limit;
	__u8 customer_length;
	__u8 history;
	__u8 mark;
};

struct lb_workspace {
	struct lb_step steps[LB_LIMITS];
};
