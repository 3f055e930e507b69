/*
 * The table of match options. Parsing, printing, naming, JSON, compiling, filters and the SSH guard
 * all work from its rows, and none of them knows an option by name.
 */
#pragma once

#include "policy/value/ranges.h"
#include "util/text.h"

static inline bool match_has(const struct match *match, enum option_id option)
{
	return match->given >> (option - OPT_FIRST_MATCH) & 1;
}

/* The direction of the packets that a match describes. */
static inline enum lb_direction match_hook(const struct match *match)
{
	return match->direction == MATCH_EGRESS ? LB_EGRESS : LB_INGRESS;
}

/* For the protocol of one packet: 1 is "icmp" and 58 "icmpv6". */
struct phrase proto_describe(uint8_t proto);
/* "syn,no-ack", or "none". */
struct phrase tcp_flags_text(uint32_t set, uint32_t clear);

struct match_row;

/* One way to write a value, and to test a packet against it. */
struct match_syntax {
	/* `what` is "--name", for messages. A flag has neither of these two. */
	int (*parse)(const struct match_row *row, const char *what, const char *text,
		     struct match *match);
	void (*append)(const struct match_row *row, const struct match *match, char *text,
		       size_t size);
	/* Looks at the row's field, and at most also at the packet's family and direction. */
	enum match_answer (*test)(const struct match_row *row, const struct match *match,
				  const struct lb_packet *packet);
};

struct match_row {
	enum option_id option;
	enum lb_field field;
	const struct match_syntax *syntax;
	const struct range_domain *domain; /* for syntax_ranges */
	uint32_t lowest, highest, shift;   /* for syntax_number: its bits begin at `shift` */
	bool negated;
	number_namer *number_of; /* for syntax_number; may be NULL */
};

/* In the order in which a match is printed and named. */
extern const struct match_row match_rows[MATCH_OPTIONS];

/* Runs the statement that follows for each option that the match has. */
#define FOR_EACH_GIVEN(row, match)                                                           \
	for (const struct match_row *(row) = match_rows; (row) < match_rows + MATCH_OPTIONS; \
	     (row)++)                                                                        \
		if (match_has(match, (row)->option))

#define MATCH_VALUE(match, row) (&(match)->values[(row)->option - OPT_FIRST_MATCH])

static inline const struct lb_payload *match_payload(const struct match *match)
{
	return &match->values[OPT_PAYLOAD - OPT_FIRST_MATCH].payload;
}

/* As --payload takes it: "ffffffff54", or "2:0100". */
struct phrase payload_text(const struct lb_payload *payload);

/* Any syntax suits a field with a byte table. A range table needs syntax_ranges, and a masked table
 * syntax_number or syntax_masked. */
extern const struct match_syntax syntax_members, syntax_payload, syntax_unsolicited;
extern const struct match_syntax syntax_addresses, syntax_ranges, syntax_number, syntax_masked;
extern const struct match_syntax syntax_proto, syntax_protos, syntax_icmp_types, syntax_tcp_flags,
	syntax_syn, syntax_fragments;

static inline enum match_answer match_answer_of(bool yes)
{
	return yes ? MATCH_YES : MATCH_NO;
}

/* The test of any syntax whose value is `masked`. */
enum match_answer match_test_masked(const struct match_row *row, const struct match *match,
				    const struct lb_packet *packet);
