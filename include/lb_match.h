/* The matches of up to 64 rules are compiled into tables. A rule is a limit or an allow.
 *
 * Each field has a table that gives, for any value, a bitmap of the rules that accept it. The
 * rules that a packet meets are the AND of one bitmap for each field, so 64 rules cost no
 * more than one. */
#pragma once

#include "lb_packet.h"

#define LB_RULES 64
#define LB_RANGES 32
#define LB_VLANS 4096

/* For a field of one byte. A rule may accept any set of values, and another set in each family
 * (ICMP's numbers differ) and in each direction (the reply to a SYN is a SYN-ACK). */
struct lb_byte_table {
	__u64 rules[LB_DIRECTIONS][LB_FAMILIES][256];
};

/* For a field of up to four bytes, of which a rule fixes some bits. Each byte is
 * looked up alone. */
struct lb_masked_table {
	__u64 rules[4][256];
};

#define LB_RUNS (2 * LB_RANGES * LB_RULES)
#define LB_RUN_BLOCK 16

/*
 * For a field of two bytes, of which a rule accepts up to LB_RANGES ranges. Neighbouring values
 * that meet the same rules form a run, and share one bitmap. A value's run is the first run of its
 * block of 16 values, plus an offset that fits in four bits.
 */
struct lb_range_table {
	__u16 first_runs[65536 / LB_RUN_BLOCK];
	__u64 offsets[65536 / LB_RUN_BLOCK];
	__u64 rules[LB_RUNS];
};

/* For the rules that test an address against one prefix. Each byte is looked up alone. */
struct lb_address_table {
	__u64 ipv4[4][256];
	__u64 ipv6[16][256];
};

#define LB_LISTED_PREFIXES 500
#define LB_SPAN_BITS 10
#define LB_SPANS (1U << LB_SPAN_BITS)

/* The addresses from this one up to the next span's. IPv4 is in the top 32 bits. */
struct lb_span {
	__u64 high, low;
	__u64 rules[2]; /* by LB_FIELD_SRC and LB_FIELD_DST */
};

/* For the rules with several prefixes for an address, or a negated one, which cannot be tested byte
 * by byte. The edges of their prefixes cut each family's addresses into spans, kept in order. */
struct lb_span_table {
	__u32 first[LB_FAMILIES];
	__u32 count[LB_FAMILIES];
	struct lb_span spans[LB_SPANS];
};

_Static_assert(2 * LB_LISTED_PREFIXES + LB_FAMILIES <= LB_SPANS, "a prefix has two edges");

#define LB_PAYLOAD_BYTES 16

/* The value of --payload. The bytes past its size are zero. */
struct lb_payload {
	union {
		__u8 bytes[LB_PAYLOAD_BYTES];
		__u64 halves[2];
	};
	__u16 offset;
	__u8 size;
};

struct lb_payload_test {
	struct lb_payload payload;
	__u64 rules; /* all that ask for it */
};

/* Most rules test only these. For TCP and UDP, one table stands for the three numbers. */
#define LB_EVERYDAY_NUMBERS (LB_FIELD_BIT(PROTO) | LB_FIELD_BIT(KIND) | LB_FIELD_BIT(TCP_FLAGS))
#define LB_EVERYDAY_FIELDS (LB_EVERYDAY_NUMBERS | LB_PORT_FIELDS)
/* That table has an entry for each value of TCP's flags, and then one for UDP. */
#define LB_EVERYDAY_UDP 256

#define LB_FIELD_TABLE(id, member, table, header, ...) struct lb_##table##_table id##_table;

struct lb_matcher {
	__u64 directions[LB_DIRECTIONS];
	__u32 fields;	   /* those that any rule tests; the tables of the others are empty */
	__u32 span_fields; /* the addresses that need a search of the spans */
	__u64 listing[2];  /* the rules that look for each address in a named list */
	__u64 searched;	   /* the rules that the tables alone cannot decide */
	__u64 sparing;	   /* the limits that block a list, and let DHCP by: bpf/feature/dhcp.h */
	__u64 in_other_tables;	       /* the rules that need a table beyond LB_EVERYDAY_FIELDS */
	__u64 testing[LB_MOST_FIELDS]; /* the rules that test each field */
	__u64 everyday[LB_DIRECTIONS][LB_FAMILIES][2 * LB_EVERYDAY_UDP];
	__u64 portless[256]; /* by protocol, the rules that see no ports in it */
	LB_NUMBER_FIELDS(LB_FIELD_TABLE)
	struct lb_address_table src, dst;
	struct lb_range_table sport, dport;
	struct lb_span_table spans;
	struct lb_span_table members; /* for --on: by name, as if that were an address */
	struct lb_masked_table
		/* For each address, by the bits of the lists that hold it. */
		lists[2];
	__u32 payload_count;
	__u32 is_of_allows;
	struct lb_payload_test payloads[LB_RULES];
};
