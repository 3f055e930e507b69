/* Limits and matches as users state them. All of it is plain data, zero where it is unused. */
#pragma once

#include "lb_policy.h"
#include "util/args.h"

enum rate_kind {
	RATE_PACKETS = LB_UNIT_PACKETS,
	RATE_BYTES = LB_UNIT_BYTES,
	RATE_BLOCK = LB_UNIT_BLOCK,
	RATE_UNLIMITED = LB_UNIT_UNLIMITED,
};

/* Thousandths of a packet or byte a day: every spelling is a whole number of these. */
#define RATE_ONE_PER_DAY UINT64_C(1000)
#define RATE_ONE_PER_SECOND (RATE_ONE_PER_DAY * SECONDS_PER_DAY)

struct rate {
	uint64_t amount;
	uint8_t kind;
	uint8_t spelling; /* the unit to echo it in */
};

enum burst_kind {
	BURST_DEFAULT,
	BURST_UNITS, /* packets or bytes, as the rate */
	BURST_TIME,  /* nanoseconds */
	/* A customer whose rate has no bucket keeps their burst for the next plan. BURST_UNITS is
	 * then packets, and this is bytes. */
	BURST_KEPT_BYTES,
};

struct burst {
	uint64_t amount;
	uint8_t kind;
};

/* In place of a family: the name of an interface (member_name.h), or an Ethernet address (mac.h).
 */
#define PREFIX_OF_MEMBER LB_FAMILIES
#define PREFIX_OF_MAC (LB_FAMILIES + 1)

struct prefix {
	union lb_address address; /* no bit is set past the length */
	uint8_t family;		  /* enum lb_family */
	uint8_t length;
};

enum scope_field {
	SCOPE_SRC = 1,
	SCOPE_DST = 2,
	SCOPE_PROTO = 4,
	SCOPE_SPORT = 8,
	SCOPE_DPORT = 16,
	SCOPE_DEV = 32,
	SCOPE_MAC = 64,
};

struct scope {
	uint8_t fields; /* none for `total` */
	uint8_t src_length[LB_FAMILIES];
	uint8_t dst_length[LB_FAMILIES];
};

/* Sorted and merged. */
struct ranges {
	uint16_t count;
	struct range {
		uint16_t first, last;
	} items[LB_RANGES];
};

enum match_direction {
	MATCH_UNSTATED, /* ingress; for an allow, the replies too */
	MATCH_INGRESS,
	MATCH_EGRESS,
};

/* Whether a match accepts a packet that may be known only in part. See match_judge.h. */
enum match_answer {
	MATCH_NO,
	MATCH_MAYBE,
	MATCH_YES,
};

/* `--proto icmp`: protocol 1 in IPv4 and 58 in IPv6. */
#define MATCH_PROTO_ICMP 256

/* The most that one match holds, in all of its options together. */
#define MATCH_PREFIXES 64
#define MATCH_TEXT_MAX 1000

/* What one option of a match was given. Its syntax, in match_table.h, says which member. */
union match_value {
	struct ranges ranges;
	struct {
		uint32_t bits, mask;
	} masked;
	struct {
		uint8_t first, count;	      /* in match.prefixes */
		char list[LB_LIST_NAME_SIZE]; /* in place of prefixes, if it is not empty */
	} addresses;
	struct lb_payload payload;
	uint64_t members[5]; /* a bit for each number to 255, and then for each name */
};

/* A packet's TCP or UDP payload, of which only the start may be at hand. */
struct payload {
	const uint8_t *bytes;
	size_t known, size;
};

#define MATCH_OPTIONS (OPT_INGRESS - OPT_FIRST_MATCH)

struct match {
	union match_value values[MATCH_OPTIONS]; /* these two in the order of match_rows */
	uint32_t given;
	struct prefix prefixes[MATCH_PREFIXES];
	uint8_t prefix_count;
	uint8_t direction;
	const struct list_source *lists; /* to judge by; without it, @LIST gives MATCH_MAYBE */
	const char *member; /* the packet's interface; without it, --on gives MATCH_MAYBE */
	const struct payload *payload; /* the packet's; without it, --payload gives MATCH_MAYBE */
};

_Static_assert(MATCH_OPTIONS <= 32, "match.given has a bit for each option");

enum drop_policy {
	DROP_TAIL,
	DROP_FAIR,
	DROP_EARLY,
};

/* The place of a limit, a customer or a parent in the tree of parents. */
struct child {
	char under[LB_LABEL_SIZE]; /* empty if it has no parent */
	struct rate min;	   /* its amount is 0 if there is none */
};

struct parent {
	char name[LB_LABEL_SIZE];
	uint64_t key;
	struct rate rate;
	struct child child;
};

#define LIMIT_NAME_SIZE 256
#define LONGEST_GIVEN_NAME 64
#define POOL_NAME_SIZE 65

struct limit {
	struct rate rate;
	struct burst burst;
	uint64_t until; /* CLOCK_REALTIME nanoseconds, in whole milliseconds; 0 if it lasts */
	uint64_t ban;	/* nanoseconds */
	struct child child;
	struct match match;
	int16_t overhead; /* bytes, for each segment */
	uint16_t min_frame;
	struct scope scope;
	bool dry_run;
	bool count_dropped;
	bool delay;
	uint8_t drop;
	char name[LIMIT_NAME_SIZE];
	char pool[POOL_NAME_SIZE];

	/* Not part of its text. */
	uint8_t section;       /* of its --for entries in the prefix table; unique in a policy */
	struct lb_lease lease; /* all zero means: keep the one that it has */
};
