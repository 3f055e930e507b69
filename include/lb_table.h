/* The flow table holds the buckets of all limits. It is an array of sets, each of which fills one
 * cache line with four buckets, called its ways. A second array has a record for every bucket. */
#pragma once

#include <linux/types.h>

#define LB_WAYS 4
/* A key has three sets. The first is among the near sets, which fill first and are few enough to
 * stay close to the CPU. The two far ones lie in one page, and so cost one TLB entry. */
#define LB_MOST_NEAR_SETS 65536
#define LB_SETS_PER_PAGE 64
/* The first sets hold `total` buckets, one set for each cell, out of any flood's reach. */
#define LB_TOTAL_SETS 128

/* A bucket's word: the CLOCK_MONOTONIC nanosecond at which it will be empty, under these flags. */
#define LB_WORD_TIME ((1ULL << 60) - 1)
#define LB_WORD_DRY_RUN (1ULL << 61)
#define LB_WORD_BANNED (1ULL << 62)
#define LB_WORD_PHASE (1ULL << 63)

/* The top bit of lb_tag.scale is a copy of the word's phase. bpf/table/rescale.h says why. */
#define LB_SCALE_PHASE 0x8000U

/* lb_tag.history */
#define LB_HISTORY_UNNAMED 0   /* the record is not this flow's yet */
#define LB_HISTORY_CLEAN 1     /* higher values count drops, and carry into the record */
#define LB_HISTORY_CARRY 128   /* drops in one unit of lb_record.drops */
#define LB_HISTORY_SAMPLED 255 /* so many drops that only a sample is counted */

/* Says whose bucket this is, at which cost (scale) and capacity (depth) its level was charged, and
 * how much it has dropped (history). */
union lb_tag {
	struct {
		__u32 fingerprint;
		__u16 scale;
		__u8 depth;
		__u8 history;
	};
	__u64 whole;
};

struct lb_bucket {
	__u64 word;
	union lb_tag tag;
};

struct lb_set {
	struct lb_bucket ways[LB_WAYS];
};

/* Network byte order. An IPv4 address is the first four bytes, and the rest is zero. */
union lb_address {
	__u8 bytes[16];
	__u32 words[4];
	__u64 halves[2];
};

enum lb_family {
	LB_IPV4,
	LB_IPV6,
	LB_FAMILIES,
};

/* Fields outside a limit's scope are zero. Ports are in host byte order. */
struct lb_key {
	union lb_address src;
	union lb_address dst;
	union {
		struct {
			__u16 sport;
			__u16 dport;
			__u8 proto;
			__u8 family;
			__u8 src_length;
			__u8 dst_length;
		};
		__u32 rest_words[2];
		__u64 rest;
	};
};

/* If a scope has `mac`, a recorded key holds the Ethernet address in place of an IP address that
 * the scope leaves out. One of these bits in its family says which. */
#define LB_MAC_BYTES 6
#define LB_KEY_MAC_IN_SRC 0x20U
#define LB_KEY_MAC_IN_DST 0x40U
#define LB_KEY_OF_MAC (LB_KEY_MAC_IN_SRC | LB_KEY_MAC_IN_DST)

static inline const __u8 *lb_key_mac(const struct lb_key *key)
{
	return key->family & LB_KEY_MAC_IN_DST ? key->dst.bytes : key->src.bytes;
}

/* What the common packet does not need, kept out of the set's cache line. */
struct lb_record {
	struct lb_key key;
	__u32 limit_id;
	__u32 drops;
	union {
		__u64 banned_at; /* with the level at that time; see ban.h */
		__u64 early_state;
	};
};

struct lb_set_records {
	struct lb_record ways[LB_WAYS];
};

/* For near sets, a time by which all buckets that they spilled into far sets will be empty. */
#define LB_SPILL_TIME_SHIFT 24
#define LB_SPILLS 32768

struct lb_spills {
	__u32 until[LB_SPILLS];
};
