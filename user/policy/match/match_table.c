/* Makes match_rows from the rows of rows/match.h. */
#include "policy/match/match_table.h"

/* What a row may have in its column `syntax`: each gives a match_row's syntax, and then the
 * other members that this one needs. */
#define SYNTAX_NUMBER(least, most) &syntax_number, .lowest = (least), .highest = (most)
/* A number that begins at bit `first_bit` of its field. */
#define SYNTAX_HIGH_BITS(most, first_bit) SYNTAX_NUMBER(0, most), .shift = (first_bit)
#define SYNTAX_MASKED (&syntax_masked)
#define SYNTAX_DSCP SYNTAX_HIGH_BITS(63, 2), .number_of = dscp_of_name
#define SYNTAX_NAMED_RANGES(noun, example, most, namer)        \
	&syntax_ranges, .domain = &(const struct range_domain) \
	{                                                      \
		noun, example, most, namer                     \
	}
#define SYNTAX_RANGES(noun, example, most) SYNTAX_NAMED_RANGES(noun, example, most, NULL)
#define SYNTAX_PORTS SYNTAX_NAMED_RANGES("port", "80,443,8000-8100", UINT16_MAX, port_of_name)
#define SYNTAX_ADDRESSES (&syntax_addresses)
#define SYNTAX_MEMBERS (&syntax_members)
#define SYNTAX_PROTO (&syntax_proto)
#define SYNTAX_PROTOS (&syntax_protos)
#define SYNTAX_SYN (&syntax_syn)
#define SYNTAX_TCP_FLAGS (&syntax_tcp_flags)
#define SYNTAX_ICMP_TYPES (&syntax_icmp_types)
#define SYNTAX_FRAGMENTS (&syntax_fragments)
#define SYNTAX_PAYLOAD (&syntax_payload)
#define SYNTAX_UNSOLICITED (&syntax_unsolicited)
#define SYNTAX_NOT(syntax) SYNTAX_##syntax, .negated = true

#define ROW_OF_FIELD(id, member, table, header, type, name, value, written, ...) \
	{OPT_##id, LB_FIELD_##id, .syntax = SYNTAX_##written},
#define ROW_OF_OPTION(id, field, name, value, written, ...) \
	{OPT_##id, LB_FIELD_##field, .syntax = SYNTAX_##written},

const struct match_row match_rows[] = {LB_MATCH_ROWS(ROW_OF_FIELD, ROW_OF_OPTION)};
