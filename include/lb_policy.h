/* This is a policy in the form that the datapath reads. There are two buffers: a command fills the
 * idle one, and then makes lb_control.generation pick it. */
#pragma once

#include "lb_counters.h"
#include "lb_disk_status.h"
#include "lb_lists.h"
#include "lb_match.h"
#include "lb_parents.h"
#include "lb_table.h"

#define LB_LIMITS LB_RULES
#define LB_ALLOWS LB_RULES
#define LB_STATEMENT_SIZE 1536

/* Prefixes: one hash table in pages, which the kernel allocates as they are written. The first few
 * are in an array, which is quicker to look up and enough for about 400 prefixes. */
#define LB_FIRST_PREFIX_PAGES 16
#define LB_PREFIX_PAGES 32768
#define LB_PREFIXES_PER_PAGE 63
#define LB_PREFIX_LENGTHS 129

/* An entry is in one section of the table. Each limit has a section for its customers (0 to 63),
 * and another for its boosts, which lie over them. Two more hold the allowed prefixes. */
#define LB_SECTION_ALLOW_REMOTE LB_LIMITS
#define LB_SECTION_ALLOW_LOCAL (LB_LIMITS + 1)
#define LB_SECTION_BOOSTS (LB_LIMITS + 2)
#define LB_SECTIONS (LB_SECTION_BOOSTS + LB_LIMITS)

/* lb_prefix.flags */
#define LB_PREFIX_INGRESS (1U << LB_INGRESS)
#define LB_PREFIX_EGRESS (1U << LB_EGRESS)
#define LB_PREFIX_BOTH_WAYS 4U
#define LB_PREFIX_EACH 8U
#define LB_PREFIX_HAS_EXTRAS 16U
#define LB_PREFIX_IS_NAME 32U /* its IPv6 address is the name of an interface */
#define LB_PREFIX_IS_MAC 64U  /* its IPv6 address begins with an Ethernet address */

/* lb_prefix_id.used. What few prefixes have is in further entries, to keep the others small. */
enum lb_prefix_part {
	LB_PART_MAIN = 1,
	LB_PART_EXTRAS, /* lies close behind the main entry */
	LB_PART_LABEL,
	LB_PART_LABEL_END,
	/* Not part of a prefix. Its address is a label's key, and it leads to the prefixes that
	 * have the label. Only user space reads it. */
	LB_PART_LABEL_USES,
};

#define LB_LABEL_PART_SIZE 36

struct lb_prefix_extras {
	__u64 under;	 /* a parent's key, or 0 */
	__u64 label_key; /* the key of its counters, or 0 */
	__u64 until;	 /* CLOCK_REALTIME nanoseconds, for a boost */
	__u64 min;
	__u16 most_pressure; /* at which it has its minimum */
};

union lb_prefix_id {
	struct {
		__u8 used;
		__u8 section;
		__u8 family;
		__u8 length;
	};
	__u32 whole;
};

struct lb_prefix {
	union lb_address address;
	union lb_prefix_id id;
	__u8 flags;
	__u8 rate_kind; /* rate and burst as they were given: only user space reads these */
	__u8 rate_spelling;
	__u8 burst_kind;
	union {
		struct {
			/* Prefixes that share a bucket have the same group. 0 is for one
			 * on its own. */
			__u64 group;
			struct lb_terms terms;
			__u64 rate;
			__u64 burst;
		};
		struct lb_prefix_extras extras;
		char label_part[LB_LABEL_PART_SIZE];
	};
};

struct lb_prefix_page {
	struct lb_prefix entries[LB_PREFIXES_PER_PAGE];
};

/* A sieve rules most addresses out before the table is searched. It tests two bytes of the address:
 * the first two in IPv4, and the next two in IPv6, where the first are alike everywhere. For each
 * byte it has a bit for every value that some prefix may have there. */
#define LB_SIEVE_BYTES 2

struct lb_sieve {
	__u8 values[LB_SIEVE_BYTES][256 / 8];
};

/* The lengths that one section uses in one family, longest first. */
struct lb_lengths {
	struct lb_sieve sieve;
	__u8 count;
	__u8 lengths[LB_PREFIX_LENGTHS];
};

/* Page N is stored under the key 2N + its bank. A change writes the other bank. */
struct lb_prefix_index {
	__u64 seed;
	__u32 pages;
	__u32 unused;
	struct lb_lengths lengths[LB_SECTIONS][LB_FAMILIES];
	__u8 banks[LB_PREFIX_PAGES / 8];
};

/* lb_limit.flags */
#define LB_LIMIT_TOTAL 0x01U
#define LB_LIMIT_DELAY 0x02U
#define LB_LIMIT_FAIR 0x04U
#define LB_LIMIT_EARLY 0x08U
#define LB_LIMIT_LEASED 0x10U
#define LB_LIMIT_DRY_RUN 0x20U
#define LB_LIMIT_FOR_SRC 0x40U
#define LB_LIMIT_FOR_DST 0x80U
#define LB_LIMIT_BAN 0x100U
#define LB_LIMIT_EXPIRES 0x200U
#define LB_LIMIT_BOOSTS 0x400U
#define LB_LIMIT_UNDER 0x800U
#define LB_LIMIT_PROVES 0x1000U
#define LB_LIMIT_ONE_SOURCE 0x2000U /* in each bucket; set only with LB_LIMIT_FAIR */
#define LB_LIMIT_PER_MEMBER 0x10000U
#define LB_LIMIT_FOR_MEMBER 0x20000U
#define LB_LIMIT_PER_MAC 0x40000U
#define LB_LIMIT_FOR_MAC 0x80000U

/* Those that the quick instances know (bpf/way.h). */
#define LB_QUICK_FLAGS                                                                            \
	(LB_LIMIT_TOTAL | LB_LIMIT_DRY_RUN | LB_LIMIT_BAN | LB_LIMIT_EXPIRES | LB_LIMIT_FOR_SRC | \
	 LB_LIMIT_FOR_DST)
/* So many of a policy's limits may be in lb_policy.only_counting. */
#define LB_ONLY_COUNTING_LIMITS 8

/* A time that does not come, and to which another can be added. */
#define LB_NEVER LB_WORD_TIME

/* What every packet reads comes first. */
struct __attribute__((aligned(64))) lb_limit {
	struct lb_terms terms;
	__u64 packet_cost; /* under `terms`; 0 unless it is the same for all, with no dithering */
	__u64 deadline;	   /* LB_NEVER if it lasts */
	__u32 id;	   /* part of every key: a new id leaves the old buckets behind */
	__u32 flags;
	__u8 cell; /* its counters, and its set if it is a total */
	__u8 section;
	__u16 burst_shrank; /* in the change that made this image; only the sweep reads it */
	__u32 counters_epoch;
	struct lb_key masks[LB_FAMILIES]; /* the lengths hold their values, not a mask */
	/* When the terms last changed. A bucket that is not converted yet leaked at its former rate
	 * until then. While a change is under way this is LB_NEVER, and a packet converts its
	 * bucket as of its own arrival. */
	__u64 since;
	__u64 ban;
	/* Unless it is 0, a ban that began before this time has ended, whatever `ban` is now. */
	__s64 bans_over_before;
	__u64 lease_end;
	struct lb_terms lease_terms;
	__u16 parent;	     /* its index plus one, or 0 */
	__u16 most_pressure; /* at which a bucket has its minimum */
	__s16 overhead;
	__u16 min_frame;
	__u64 ban_spares_dhcp;
	__u64 room[8];
};

/* A host's share of a pool. Rates are in thousandths of a unit a day; times are monotonic. */
struct lb_lease {
	__u64 renewed; /* 0 before the first lease */
	__u64 end;
	__u64 share;
	__u64 pool_rate;    /* the lowest rate that any host has for the pool */
	__u64 highest_rate; /* above pool_rate when hosts disagree */
	__u64 hosts;
};

/* What ties a limit to its buckets and its counters. lb_limit explains the fields. */
struct lb_identity {
	__u32 id;
	__u32 counters_epoch;
	__u8 cell;
	__u8 section;
	__u8 unused[6];
	__u64 since;
	__s64 bans_over_before;
};

struct lb_catalog_limit {
	char statement[LB_STATEMENT_SIZE];
	struct lb_identity identity;
	struct lb_limit_counters baseline;
	struct lb_lease lease;
};

/* What a section has in the prefix table, so that a small change need not read all of it. */
struct lb_prefix_census {
	__u32 by_length[LB_FAMILIES][LB_PREFIX_LENGTHS];
	__u32 by_unit[4];
	__u32 further_parts; /* of prefixes, besides their main entries */
	__u32 labels;
	__u64 longest_capacity; /* upper bounds: a removal does not lower them */
	__u64 deepest_queue;
	struct lb_sieve sieves[LB_FAMILIES];
};

/* The policy as it was written. Only user space reads it, and by parsing it again. */
struct lb_catalog {
	__u32 limit_count;
	__u32 allow_count;
	__u32 next_id;
	__u32 parent_count;
	struct lb_interface_counters baseline;
	struct lb_catalog_limit limits[LB_LIMITS];
	char allows[LB_ALLOWS][LB_STATEMENT_SIZE];
	struct lb_prefix_census census[LB_SECTIONS];
	struct lb_catalog_parent parents[LB_PARENTS];
	__u64 prefix_digests[LB_SECTIONS]; /* sums over each section's entries */
	struct lb_disk_status disk_status;
};

/* lb_policy.allows: the kinds that there are */
#define LB_ALLOWS_RULES 1U
#define LB_ALLOWS_REMOTE 2U
#define LB_ALLOWS_LOCAL 4U

/* Limits are sorted narrowest first, and bit N of a bitmap is limits[N]. */
struct lb_policy { /* NOLINT(clang-analyzer-optin.performance.Padding): cache lines */
	__u64 directions[LB_DIRECTIONS]; /* these three as in limit_matcher, which is a page away */
	__u64 searched;
	__u32 fields;
	__u16 allows;
	/* What picks the instances of the datapath (bpf/way.h). With all three 0, the general one
	 * judges every limit, and the verdicts are the same. */
	__u64 quick;	     /* the limits that have no flags but LB_QUICK_FLAGS, and never will */
	__u64 sole;	     /* those of them that test only LB_EVERYDAY_FIELDS */
	__u64 only_counting; /* limits that refuse nothing, and need no step */
	__u64 unsolicited;   /* the limits that have that option */
	__u64 inquiries;     /* the LB_INQUIRED_ bits that a limit or an allow needs */
	__u64 dry_runs;
	__u64 counting_dropped; /* --count-dropped */
	__u64 proving;		/* the limits with LB_LIMIT_PROVES */
	__u64 lenient;		/* those of them that ban nobody */
	__u64 lenient_totals;
	__u64 blocking;	    /* those that drop all that they match, for good */
	__u64 clock_offset; /* from the datapath's clock to CLOCK_REALTIME */
	__u64 every_frame;  /* the limits that cover exempt frames too */
	__u64 per_mac;	    /* the limits with LB_LIMIT_PER_MAC */
	__u64 room[2];	    /* to whole cache lines */
	struct lb_limit limits[LB_LIMITS];
	struct lb_matcher limit_matcher;
	struct lb_matcher allow_matcher; /* sees an egress packet with its two ends swapped */
	struct lb_parents parents;
	/* All above is private to a build. The rest is the policy as it is stored, which another
	 * build finds by counting back from the buffer's end. */
	struct lb_prefix_index prefixes __attribute__((aligned(64)));
	struct lb_lists lists;
	struct lb_catalog catalog;
	struct lb_child_sums child_sums;
};

_Static_assert(sizeof(struct lb_limit) == 256 && sizeof(struct lb_prefix) == 64, "layout");
