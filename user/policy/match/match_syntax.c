/* The syntaxes that suit any field (prefixes, ranges, a number, and a number under a mask), and
 * match_rows, which is made from the rows of rows/match.h. */
#include "policy/match/match_table.h"

#include "policy/list/address_list.h"
#include "policy/match/member_name.h"
#include "policy/match/packet.h"
#include "policy/value/address_text.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <string.h>

static int keep_prefixes(const struct match_row *row, const char *what,
			 const struct prefix_list *list, struct match *match)
{
	if (match->prefix_count + list->count > MATCH_PREFIXES)
		return refuse(
			row->field == LB_FIELD_MEMBER
				? "%s: a match holds at most %d interfaces and prefixes; use a zone for each kind of interface"
				: "%s: a match holds at most %d prefixes; use wider ones, or a named list",
			what, MATCH_PREFIXES);
	MATCH_VALUE(match, row)->addresses.first = match->prefix_count;
	MATCH_VALUE(match, row)->addresses.count = (uint8_t)list->count;
	memcpy(&match->prefixes[match->prefix_count], list->prefixes,
	       list->count * sizeof(struct prefix));
	match->prefix_count += (uint8_t)list->count;
	return 0;
}

static int parse_addresses(const struct match_row *row, const char *what, const char *text,
			   struct match *match)
{
	struct prefix_list list;

	if (strchr(text, '@') && strchr(text, ','))
		return refuse("%s takes one @LIST, or else prefixes; use a command for each", what);
	if (*text == '@')
		return list_name_parse(what, text, MATCH_VALUE(match, row)->addresses.list);
	TRY(prefix_list_parse(what, text, &list));
	return keep_prefixes(row, what, &list, match);
}

static void append_addresses(const struct match_row *row, const struct match *match, char *text,
			     size_t size)
{
	const union match_value *value = MATCH_VALUE(match, row);

	if (*value->addresses.list)
		text_append(text, size, "@%s", value->addresses.list);
	for (size_t i = 0; i < value->addresses.count; i++)
		text_append(text, size, "%s%s", i ? "," : "",
			    prefix_text(&match->prefixes[value->addresses.first + i]).text);
}

static enum match_answer test_addresses(const struct match_row *row, const struct match *match,
					const struct lb_packet *packet)
{
	const union match_value *value = MATCH_VALUE(match, row);
	struct prefix address = packet_address(packet, row->field);
	enum match_answer answer = MATCH_NO;

	if (*value->addresses.list)
		return list_source_holds(match->lists, value->addresses.list, &address);
	for (size_t i = 0; i < value->addresses.count; i++) {
		const struct prefix *prefix = &match->prefixes[value->addresses.first + i];

		if (prefix_covers(prefix, &address))
			return MATCH_YES;
		if (address.length < prefix->length && prefix_covers(&address, prefix))
			answer = MATCH_MAYBE;
	}
	return answer;
}

const struct match_syntax syntax_addresses = {parse_addresses, append_addresses, test_addresses};

static int parse_members(const struct match_row *row, const char *what, const char *text,
			 struct match *match)
{
	struct prefix_list list;

	TRY(member_names_parse(what, text, &list));
	return keep_prefixes(row, what, &list, match);
}

static enum match_answer test_members(const struct match_row *row, const struct match *match,
				      const struct lb_packet *packet)
{
	(void)row;
	(void)packet;
	return match->member ? match_answer_of(match_is_on(match, match->member)) : MATCH_MAYBE;
}

const struct match_syntax syntax_members = {parse_members, append_addresses, test_members};

static int parse_ranges(const struct match_row *row, const char *what, const char *text,
			struct match *match)
{
	return ranges_parse(what, text, row->domain, &MATCH_VALUE(match, row)->ranges);
}

static void append_ranges(const struct match_row *row, const struct match *match, char *text,
			  size_t size)
{
	ranges_append(&MATCH_VALUE(match, row)->ranges, text, size);
}

static enum match_answer test_ranges(const struct match_row *row, const struct match *match,
				     const struct lb_packet *packet)
{
	return match_answer_of(
		ranges_hold(&MATCH_VALUE(match, row)->ranges, packet_number(packet, row->field)));
}

const struct match_syntax syntax_ranges = {parse_ranges, append_ranges, test_ranges};

static int parse_number(const struct match_row *row, const char *what, const char *text,
			struct match *match)
{
	uint64_t number;

	if (!row->number_of || !row->number_of(text, &number))
		TRY(count_parse(what, text, row->lowest, row->highest, &number));
	MATCH_VALUE(match, row)->masked.bits = (uint32_t)number << row->shift;
	MATCH_VALUE(match, row)->masked.mask = UINT32_MAX << row->shift;
	return 0;
}

static void append_number(const struct match_row *row, const struct match *match, char *text,
			  size_t size)
{
	text_append(text, size, "%u", MATCH_VALUE(match, row)->masked.bits >> row->shift);
}

enum match_answer match_test_masked(const struct match_row *row, const struct match *match,
				    const struct lb_packet *packet)
{
	const union match_value *value = MATCH_VALUE(match, row);

	return match_answer_of((packet_number(packet, row->field) & value->masked.mask) ==
			       value->masked.bits);
}

const struct match_syntax syntax_number = {parse_number, append_number, match_test_masked};

/* Decimal, or hexadecimal after 0x. A leading zero does not make it octal. */
static bool parse_word(const char *text, uint32_t *word)
{
	bool hex = strncasecmp(text, "0x", 2) == 0;
	const char *digits = hex ? text + 2 : text;
	unsigned long long number = strtoull(digits, NULL, hex ? 16 : 10);

	*word = (uint32_t)number;
	return *digits && !digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")] &&
	       number <= UINT32_MAX;
}

static int parse_masked(const struct match_row *row, const char *what, const char *text,
			struct match *match)
{
	AUTO_FREE char *copy = allocated(strdup(text));
	char *second = copy;
	uint32_t bits, mask = UINT32_MAX;

	if (!parse_word(strsep(&second, "/"), &bits) || (second && !parse_word(second, &mask)))
		return refuse(
			"%s: '%.80s' is not a number of 32 bits with an optional mask, such as 7 or 0x10/0xf0",
			what, text);
	if (!mask)
		return refuse("%s: the mask in '%.80s' tests no bit; leave the option out", what,
			      text);
	if (bits & ~mask)
		return refuse("%s: '%.80s' has bits set outside its mask, so nothing would match",
			      what, text);
	MATCH_VALUE(match, row)->masked.bits = bits;
	MATCH_VALUE(match, row)->masked.mask = mask;
	return 0;
}

static void append_masked(const struct match_row *row, const struct match *match, char *text,
			  size_t size)
{
	const union match_value *value = MATCH_VALUE(match, row);

	text_append(text, size, "%#x", value->masked.bits);
	if (value->masked.mask != UINT32_MAX)
		text_append(text, size, "/%#x", value->masked.mask);
}

const struct match_syntax syntax_masked = {parse_masked, append_masked, match_test_masked};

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
