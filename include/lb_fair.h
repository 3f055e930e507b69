/* These maps hold what --drop fair has learnt: who the sources are, and what each limit's traffic
 * looks like. bpf/feature/fair.h explains how that is used. */
#pragma once

#include "lb_counters.h"

/* The sources of all limits share these sets. */
#define LB_SOURCE_SETS 32768
#define LB_ACQUAINTANCES 8
#define LB_VISIT_WORDS 4

/* One cache line holds all that is known of a source. */
struct lb_source_set {
	__u32 acquaintances[LB_ACQUAINTANCES]; /* regulars, and sources that may become one */
	__u64 visits[LB_VISIT_WORDS];	       /* the last 16 strangers, newest first */
};

/* A regular lapses when it has been away for 8 ages of 73 minutes. */
#define LB_AGE_SHIFT 42
#define LB_AGES 8

/* The header fields that tell a flood from other traffic. */
enum lb_trait {
	LB_TRAIT_TTL,
	LB_TRAIT_LENGTH,
	LB_TRAIT_WINDOW,
	LB_TRAIT_SPORT,
	LB_TRAIT_DPORT,
	LB_TRAIT_PROTO,
	LB_TRAITS,
};

/* All traits' histograms lie end to end in one array of bins. */
#define LB_BINS 720
#define LB_STRIPES 8

/* A bucket is calm again so long after its last drop. */
#define LB_CALM_AFTER (1ULL << 31)

/* A load is counted in sixteenths of the limit's rate. */
#define LB_WHOLE_RATE 16

/* Boyer and Moore's vote: the value that most packets have, if there is one, ends up leading. */
struct lb_vote {
	__u16 value;
	__u16 lead;
};

/* A limit's buckets are hashed onto a few stripes, which hold what is too large to keep for each
 * bucket. At worst, buckets that share a stripe give their regulars less preference. Their rates
 * never change. */
struct lb_stripe {
	/* The word of a bucket that holds the regulars' packets, and leaks at half the rate. */
	__u64 regulars;
	__u64 calm_from; /* a little after the last drop */
};

/* One limit's view of its traffic. Its key is the limit's cell. */
struct lb_profile {
	/* Every packet reads this first cache line, and few write it. */
	__u64 name; /* a hash of the limit's name, which keeps its sources apart from others' */
	__u64 period_end;
	__u64 regulars_until; /* when the last of its regulars will lapse */
	__u32 load;	      /* what the crowd of strangers offered in the last period */
	__u8 sample_shift;    /* one packet in 2^this is sampled */
	__u8 sampling_flood;  /* `recent` holds a flood, and not calm traffic */
	__u8 doubts_retries;  /* the flood's sources try again too, so retries earn nothing */
	__u8 unused[33];

	__u64 period_start;
	__u64 offered; /* by the crowd in this period, as nanoseconds of leaking */
	__u64 retried; /* the part of that from sources which came back */
	__u32 samples; /* in this period */
	__u32 recent_total;
	__u32 calm_total;
	struct lb_vote votes[LB_TRAITS];
	__u8 padding[4];

	/* For each age, its number in the high half and the regulars last seen then in the low. */
	__u64 census[LB_AGES];
	/* For reports: the last flood's end, and what set it apart. A lead of 0 marks nothing. */
	__u64 flood_until;
	struct lb_vote marks[LB_TRAITS];
	__u8 more_padding[80];
	struct lb_stripe stripes[LB_STRIPES];

	/* How much likelier each bin is in the flood than in calm traffic, in quarters of a bit. */
	__s8 weights[LB_BINS];
	__u16 recent[LB_BINS];
	__u16 calm[LB_BINS];
};

_Static_assert(sizeof(struct lb_profile) % 64 == 0, "each profile starts on a cache line");
