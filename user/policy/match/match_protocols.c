/* The syntaxes that each serve one option: protocols, ICMP types, TCP flags, --payload and so on.
 * */
#include "policy/match/match_table.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <netinet/in.h>
#include <string.h>

/* In a value's `members`, the names that stand for a number in each family come
 * after the numbers. */
#define FIRST_NAME 256U
#define MEMBERS (8 * sizeof((union match_value){0}.members))

static bool is_member(const union match_value *value, size_t member)
{
	return value->members[member / 64] >> member % 64 & 1;
}

static void add_member(union match_value *value, size_t member)
{
	value->members[member / 64] |= UINT64_C(1) << member % 64;
}

static void append_members(const union match_value *value, struct phrase (*name)(size_t member),
			   char *text, size_t size)
{
	for (size_t member = 0; member < MEMBERS; member++)
		if (is_member(value, member))
			text_append(text, size, "%s%s", *text ? "," : "", name(member).text);
}

/* Whether the packet goes the other way than the match describes, as an allow's replies do. */
static bool is_reply(const struct match *match, const struct lb_packet *packet)
{
	return packet->direction != match_hook(match);
}

/* Not /etc/protocols: a policy must read the same, and name its limits the same, on every host. */
static const char *const proto_names[MATCH_PROTO_ICMP + 1] = {
	[IPPROTO_TCP] = "tcp",	     [IPPROTO_UDP] = "udp",   [IPPROTO_GRE] = "gre",
	[IPPROTO_ESP] = "esp",	     [IPPROTO_SCTP] = "sctp", [IPPROTO_ICMPV6] = "icmpv6",
	[MATCH_PROTO_ICMP] = "icmp",
};

static int parse_proto(const struct match_row *row, const char *what, const char *text,
		       struct match *match)
{
	int named = text_choice(text, proto_names, COUNT_OF(proto_names));
	uint64_t number = (uint64_t)named;

	if (named < 0 && count_parse(what, text, 0, UINT8_MAX, &number) < 0)
		return refuse(
			"%s: '%.80s' is not tcp, udp, icmp, icmpv6, sctp, gre, esp or a number from 0 to 255",
			what, text);
	add_member(MATCH_VALUE(match, row), number);
	return 0;
}

static int parse_protos(const struct match_row *row, const char *what, const char *text,
			struct match *match)
{
	while (text)
		TRY(parse_proto(row, what, text_next_item(&text).text, match));
	return 0;
}

/* The text is one that --proto takes. So 1 stays a number, since "icmp" would mean ICMPv6 too. */
static struct phrase proto_text(size_t proto)
{
	struct phrase phrase;

	if (proto < COUNT_OF(proto_names) && proto_names[proto])
		stpcpy(phrase.text, proto_names[proto]);
	else
		text_put_count(phrase.text, proto);
	return phrase;
}

struct phrase proto_describe(uint8_t proto)
{
	return proto_text(proto == IPPROTO_ICMP ? MATCH_PROTO_ICMP : proto);
}

static void append_protos(const struct match_row *row, const struct match *match, char *text,
			  size_t size)
{
	append_members(MATCH_VALUE(match, row), proto_text, text, size);
}

static enum match_answer test_protos(const struct match_row *row, const struct match *match,
				     const struct lb_packet *packet)
{
	const union match_value *value = MATCH_VALUE(match, row);
	uint8_t icmp = packet->key.family == LB_IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6;

	return match_answer_of(is_member(value, packet->key.proto) ||
			       (packet->key.proto == icmp && is_member(value, MATCH_PROTO_ICMP)));
}

const struct match_syntax syntax_proto = {parse_proto, append_protos, test_protos};
const struct match_syntax syntax_protos = {parse_protos, append_protos, test_protos};

#define ABSENT (-1)

enum {
	ECHO_REQUEST,
	ECHO_REPLY,
};

static const struct {
	const char *name;
	int types[LB_FAMILIES];
} icmp_names[] = {
	[ECHO_REQUEST] = {"echo-request", {8, 128}},
	[ECHO_REPLY] = {"echo-reply", {0, 129}},
	{"destination-unreachable", {3, 1}},
	{"packet-too-big", {ABSENT, 2}},
	{"time-exceeded", {11, 3}},
	{"parameter-problem", {12, 4}},
	{"redirect", {5, 137}},
	{"router-solicitation", {10, 133}},
	{"router-advertisement", {9, 134}},
	{"source-quench", {4, ABSENT}},
	{"timestamp-request", {13, ABSENT}},
	{"timestamp-reply", {14, ABSENT}},
};

static int parse_icmp_type(const char *what, const char *text, union match_value *value)
{
	char names[LB_STATEMENT_SIZE] = "";
	uint64_t number;

	for (size_t i = 0; i < COUNT_OF(icmp_names); i++) {
		if (strcasecmp(text, icmp_names[i].name) == 0) {
			add_member(value, FIRST_NAME + i);
			return 0;
		}
		text_append(names, sizeof(names), "%s, ", icmp_names[i].name);
	}
	if (count_parse(what, text, 0, UINT8_MAX, &number) < 0)
		return refuse("%s: '%.80s' is not %sor a number from 0 to 255", what, text, names);
	add_member(value, number);
	return 0;
}

static int parse_icmp_types(const struct match_row *row, const char *what, const char *text,
			    struct match *match)
{
	while (text)
		TRY(parse_icmp_type(what, text_next_item(&text).text, MATCH_VALUE(match, row)));
	return 0;
}

static struct phrase icmp_type_text(size_t member)
{
	return member < FIRST_NAME ? phrase_of("%zu", member)
				   : phrase_of("%s", icmp_names[member - FIRST_NAME].name);
}

static void append_icmp_types(const struct match_row *row, const struct match *match, char *text,
			      size_t size)
{
	append_members(MATCH_VALUE(match, row), icmp_type_text, text, size);
}

static bool holds_icmp_type(const union match_value *value, uint8_t family, int type)
{
	for (size_t i = 0; i < COUNT_OF(icmp_names); i++)
		if (icmp_names[i].types[family] == type && is_member(value, FIRST_NAME + i))
			return true;
	return is_member(value, (size_t)type);
}

/* Among replies, an echo reply stands for the request that it answers, and the reverse. */
static enum match_answer test_icmp_types(const struct match_row *row, const struct match *match,
					 const struct lb_packet *packet)
{
	uint8_t family = packet->key.family;
	int request = icmp_names[ECHO_REQUEST].types[family];
	int reply = icmp_names[ECHO_REPLY].types[family];
	int type = packet->icmp_type;

	if (is_reply(match, packet) && (type == request || type == reply))
		type = type == reply ? request : reply;
	return match_answer_of(holds_icmp_type(MATCH_VALUE(match, row), family, type));
}

const struct match_syntax syntax_icmp_types = {parse_icmp_types, append_icmp_types,
					       test_icmp_types};

#define CLEAR "no-"

/* From the lowest bit up. */
static const char *const flag_names[] = {"fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr"};

static int parse_tcp_flag(const char *what, const char *text, union match_value *value)
{
	bool clear = strncasecmp(text, CLEAR, strlen(CLEAR)) == 0;
	int flag =
		text_choice(text + (clear ? strlen(CLEAR) : 0), flag_names, COUNT_OF(flag_names));

	if (flag < 0)
		return refuse(
			"%s: '%.80s' is not fin, syn, rst, psh, ack, urg, ece or cwr; write a list such as syn,ack or ack,no-syn, or none alone",
			what, text);

	uint32_t bit = 1U << flag, wanted = clear ? 0 : bit;

	if (value->masked.mask & bit && (value->masked.bits & bit) != wanted)
		return refuse("%s has both %s and " CLEAR
			      "%s, so nothing would match; give one of them",
			      what, flag_names[flag], flag_names[flag]);
	value->masked.mask |= bit;
	value->masked.bits |= wanted;
	return 0;
}

static int parse_tcp_flags(const struct match_row *row, const char *what, const char *text,
			   struct match *match)
{
	if (strcasecmp(text, "none") == 0) {
		MATCH_VALUE(match, row)->masked.mask = UINT8_MAX;
		return 0;
	}
	while (text)
		TRY(parse_tcp_flag(what, text_next_item(&text).text, MATCH_VALUE(match, row)));
	return 0;
}

struct phrase tcp_flags_text(uint32_t set, uint32_t clear)
{
	struct phrase list = {""};

	if (!set && (!clear || clear == UINT8_MAX))
		return phrase_of("none");
	for (size_t i = 0; i < 2 * COUNT_OF(flag_names); i++) {
		size_t flag = i % COUNT_OF(flag_names);

		if ((i == flag ? set : clear) >> flag & 1)
			text_append(list.text, sizeof(list.text), "%s%s%s", *list.text ? "," : "",
				    i == flag ? "" : CLEAR, flag_names[flag]);
	}
	return list;
}

static void append_tcp_flags(const struct match_row *row, const struct match *match, char *text,
			     size_t size)
{
	const union match_value *value = MATCH_VALUE(match, row);

	text_append(
		text, size, "%s",
		tcp_flags_text(value->masked.bits, value->masked.mask & ~value->masked.bits).text);
}

const struct match_syntax syntax_tcp_flags = {parse_tcp_flags, append_tcp_flags, match_test_masked};

static enum match_answer test_syn(const struct match_row *row, const struct match *match,
				  const struct lb_packet *packet)
{
	(void)row;
	return match_answer_of((packet->tcp_flags & (LB_TCP_SYN | LB_TCP_ACK)) ==
			       (is_reply(match, packet) ? LB_TCP_SYN | LB_TCP_ACK : LB_TCP_SYN));
}

const struct match_syntax syntax_syn = {.test = test_syn};

static enum match_answer test_fragments(const struct match_row *row, const struct match *match,
					const struct lb_packet *packet)
{
	(void)row;
	(void)match;
	return match_answer_of(packet->kind == LB_KIND_FRAGMENT);
}

const struct match_syntax syntax_fragments = {.test = test_fragments};

#define HEX_DIGITS "0123456789abcdefABCDEF"
/* That of UDP in IPv4. */
#define LONGEST_PAYLOAD 65507

static int parse_payload(const struct match_row *row, const char *what, const char *text,
			 struct match *match)
{
	struct lb_payload *payload = &MATCH_VALUE(match, row)->payload;
	const char *colon = strchr(text, ':'), *hex = colon ? colon + 1 : text;
	uint64_t offset = 0;

	hex += strncasecmp(hex, "0x", 2) == 0 ? 2 : 0;

	size_t digits = strlen(hex);

	if (!digits || digits % 2 || strspn(hex, HEX_DIGITS) != digits)
		return refuse(
			"%s: '%.80s' is not bytes of two hexadecimal digits each, after an optional offset, such as ffffffff54 or 2:0100",
			what, text);
	if (digits / 2 > LB_PAYLOAD_BYTES)
		return refuse("%s takes at most %d bytes, and '%.80s' has %zu", what,
			      LB_PAYLOAD_BYTES, text, digits / 2);
	if (colon)
		TRY(count_parse(phrase_of("the offset of %s", what).text,
				phrase_of("%.*s", (int)(colon - text), text).text, 0,
				LONGEST_PAYLOAD - digits / 2, &offset));
	payload->offset = (uint16_t)offset;
	for (; *hex; hex += 2)
		payload->bytes[payload->size++] =
			(uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
	return 0;
}

struct phrase payload_text(const struct lb_payload *payload)
{
	struct phrase phrase =
		payload->offset ? phrase_of("%u:", payload->offset) : (struct phrase){""};

	for (size_t i = 0; i < payload->size; i++)
		text_append(phrase.text, sizeof(phrase.text), "%02x", payload->bytes[i]);
	return phrase;
}

static void append_payload(const struct match_row *row, const struct match *match, char *text,
			   size_t size)
{
	text_append(text, size, "%s", payload_text(&MATCH_VALUE(match, row)->payload).text);
}

static enum match_answer test_payload(const struct match_row *row, const struct match *match,
				      const struct lb_packet *packet)
{
	const struct lb_payload *wanted = &MATCH_VALUE(match, row)->payload;
	const struct payload *payload = match->payload;
	size_t end = (size_t)wanted->offset + wanted->size;

	(void)packet;
	if (payload && end > payload->size)
		return MATCH_NO;
	if (!payload || end > payload->known)
		return MATCH_MAYBE;
	return match_answer_of(
		memcmp(payload->bytes + wanted->offset, wanted->bytes, wanted->size) == 0);
}

const struct match_syntax syntax_payload = {parse_payload, append_payload, test_payload};

static enum match_answer test_unsolicited(const struct match_row *row, const struct match *match,
					  const struct lb_packet *packet)
{
	(void)row;
	(void)match;
	return match_answer_of(packet->standing == LB_STANDING_UNSOLICITED);
}

const struct match_syntax syntax_unsolicited = {.test = test_unsolicited};
