/* A lane has counters (lb_counters.h), and scratch memory for the packet that is being judged. The
 * structures here are the notes that the datapath's passes leave for each other. */
#pragma once

#include "lb_policy.h"
#include "lb_proof.h"

#define LB_NO_SLOT 0xffffffffU

struct lb_prefix_search {
	union lb_address address;
	union lb_prefix_id id; /* the search sets the length */
	__u8 wanted_flags;     /* if not 0, an entry with none of these is passed over */
	__u8 flags;	       /* from here on, the result */
	union {
		struct {
			__u64 group;
			struct lb_terms terms;
		};
		struct {
			__u64 under, label_key, until; /* of the entry that has the extras */
		};
	};
	__u16 most_pressure;
};

/* What --drop fair has made of a packet. */
struct lb_choice {
	__u16 pressure;	   /* on its source's share */
	__u8 source_class; /* enum lb_class */
	__u8 made;	   /* false while the bucket is at most half full */
	__u8 in_crowd;
};

/* One packet's notes on one limit, kept from checking it to charging and counting it. */
struct lb_step {
	struct lb_terms terms; /* the limit's, its lease's or a customer's */
	__u64 now;
	__u64 word;  /* the bucket's, when it was checked */
	__u64 need;  /* room for one segment */
	__u64 cost;  /* what was poured in */
	__u64 start; /* when what was in the bucket before will have leaked out */
	__u64 hash;  /* of the key; the low half is its fingerprint */
	__u32 near;  /* set */
	__u32 slot;  /* the bucket's place: set * LB_WAYS + way */
	union {
		struct {
			__u8 limit; /* its index, in an earlier step */
			__u8 is_customer;
			__u8 is_cut; /* the key has the customer's prefix in place of the scope's */
			__u8 customer_length;
			__u8 history;
			__u8 mark;
			__u8 reason; /* enum lb_reason, or LB_STEP_LAPSED */
			__u8 extras; /* which of the fields below hold anything */
		};
		__u64 notes;
	};
	union {
		struct lb_choice choice; /* under --drop fair */
		struct {		 /* under --delay --drop early */
			__u16 share_pressure;
			__u16 served; /* since the bucket's packet before, in 1/256 of this one */
		};
	};
	__u16 parent;	  /* its index plus one */
	__u16 pressure;	  /* from that parent */
	__u16 member;	  /* its number, if the scope has `dev` */
	__u32 until_turn; /* nanoseconds */
	__u64 label_key;
	__u64 boost_end;
};

#define LB_ALL_SERVED 256

/* lb_step.extras */
#define LB_STEP_UNDER 1U
#define LB_STEP_LABELLED 2U
#define LB_STEP_HAS_TURN 4U
#define LB_STEP_BOOST_OVER 8U
#define LB_STEP_AHEAD 16U  /* it leaves after `until_turn`, and not at its place in the queue */
#define LB_STEP_BEHIND 32U /* a parent has put its flow off beyond the bucket's queue */

/* A packet's way down the path of its parents. */
struct lb_booking {
	__u64 slot; /* in which it will leave, if it can wait */
	__u64 pressure;
	__u64 costs[LB_PARENT_DEPTH];
	__u32 units;
	__u8 is_refused, waits, may_borrow, may_go_ahead, is_beyond_calendar;
};

#define LB_VISITED_PARENTS (4 * LB_PARENT_DEPTH)

/* The step's limit has expired or spares the packet, so it neither charges nor counts it. */
#define LB_STEP_LAPSED 0xff
/* A quick instance has left the step to the general one. */
#define LB_STEP_HANDED_OVER 0xfe

struct lb_outcome {
	union {
		struct {
			/* The limit that dropped it, or else the first dry run that would have. */
			__u32 limit_id;
			__u8 reason; /* enum lb_reason, for that limit */
			__u8 drop;
			__u8 mark;	 /* set ECN's congestion mark */
			__u8 is_delayed; /* a --delay limit passed it */
		};
		__u64 whole;
	};
	__u64 departure; /* if it is delayed */
};

/* Each CPU has this many lanes where one packet can preempt another, and otherwise one. */
#define LB_PREEMPTIBLE_LANES 16

/* Memory that one packet at a time has to itself, so that nothing in it needs an atomic operation.
 * It holds what would not fit on the stack, of which a whole chain of calls has 512 bytes. */
struct lb_lane {
	union {
		struct {
			__u8 earlier_count;
			__u8 quick_count; /* the first earlier steps, which several_check() made */
			__u8 charged_count; /* the first of those, which several_pass() charged */
			__u8 visited_count;
		};
		__u32 notes;
	};
	union {
		struct {
			__u8 asker;  /* the cell, plus one, of a limit that wants it answered */
			__u8 answer; /* enum lb_answer */
		};
		__u16 asking;
	};
	__u64 matched;
	struct lb_outcome outcome;
	struct lb_packet packet;
	struct lb_step last;
	__u64 pending; /* the limits that are still to be checked */
	struct lb_step earlier[LB_LIMITS];
	struct lb_prefix_search search, spare_search;
	__u64 customer_group; /* of the customer that was found last */
	__u64 source_class;   /* of the source, if --drop fair has refused the packet */
	struct lb_booking booking;
	/* The keys of the parents that have counted this packet. */
	__u64 visited[LB_VISITED_PARENTS];
	__u64 top_word, top_chance;
	struct lb_draft draft;
};
