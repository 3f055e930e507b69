#include "policy/match/match.h"

#include "policy/match/match_example.h"
#include "util/error.h"

#include <ctype.h>
#include <netinet/in.h>
#include <string.h>

#define GIVEN(option) (1U << ((option)-OPT_FIRST_MATCH))

const char *direction_name(enum lb_direction direction)
{
	return option_specs[direction == LB_EGRESS ? OPT_EGRESS : OPT_INGRESS].name;
}

static const struct match_row *row_of(enum option_id option)
{
	return option >= OPT_FIRST_MATCH && option < OPT_INGRESS
		       ? &match_rows[option - OPT_FIRST_MATCH]
		       : NULL;
}

static int read_value(const struct match_row *row, const char *text, struct match *match)
{
	match->given |= GIVEN(row->option);
	if (!row->syntax->parse)
		return 0;
	return row->syntax->parse(row, phrase_of("--%s", option_specs[row->option].name).text, text,
				  match);
}

/* The transport headers, and the protocols that have them. */
static const struct transport {
	enum lb_header header;
	const char *implied; /* the value of --proto if it is left out */
	const char *title;
	uint8_t protos[6]; /* ends with 0 */
} transports[] = {
	{LB_IN_PORTS,
	 NULL,
	 NULL,
	 {IPPROTO_TCP, IPPROTO_UDP, IPPROTO_SCTP, IPPROTO_DCCP, IPPROTO_UDPLITE}},
	{LB_IN_TCP, "tcp", "TCP", {IPPROTO_TCP}},
	{LB_IN_ICMP, "icmp", "ICMP", {IPPROTO_ICMP, IPPROTO_ICMPV6}},
};

static const struct transport tcp_or_udp = {.title = "TCP and UDP",
					    .protos = {IPPROTO_TCP, IPPROTO_UDP}};

static bool proto_has_header(const struct match *match, const struct transport *transport)
{
	for (const uint8_t *proto = transport->protos; *proto; proto++)
		if (syntax_proto.test(row_of(OPT_PROTO), match,
				      &(struct lb_packet){.key.proto = *proto}))
			return true;
	return false;
}

/* For an option that tests something in a transport header. */
static int settle_proto(const struct args *args, const struct match_row *row,
			const struct transport *transport, struct match *match)
{
	const char *name = option_specs[row->option].name;

	if (match_has(match, OPT_FRAGMENTS) && !row->negated)
		return refuse(
			"later fragments have no ports or flags, so --fragments with --%s would match nothing; give one of them",
			name);
	if (!match_has(match, OPT_PROTO))
		return transport->implied ? read_value(row_of(OPT_PROTO), transport->implied, match)
					  : 0;
	if (proto_has_header(match, transport))
		return 0;
	if (!args->value[OPT_PROTO])
		return refuse("--%s and another option need different protocols; give one of them",
			      name);
	if (transport->title)
		return refuse("--%s matches only %s; leave out --proto %s", name, transport->title,
			      args->value[OPT_PROTO]);
	return refuse(
		"--%s needs a protocol that has ports, such as tcp, udp or sctp; leave out --%s or --proto",
		name, name);
}

static bool has_family(const struct match *match, enum option_id side, enum lb_family family)
{
	const union match_value *value = MATCH_VALUE(match, row_of(side));

	for (size_t i = 0; i < value->addresses.count; i++)
		if (match->prefixes[value->addresses.first + i].family == family)
			return true;
	return !value->addresses.count;
}

static int check_whole(const struct match *match)
{
	char text[LB_STATEMENT_SIZE] = "";

	if (!(has_family(match, OPT_FROM, LB_IPV4) && has_family(match, OPT_TO, LB_IPV4)) &&
	    !(has_family(match, OPT_FROM, LB_IPV6) && has_family(match, OPT_TO, LB_IPV6)))
		return refuse(
			"--from and --to are of different families, so nothing would match; use a command for each family");
	match_append_options(match, text, sizeof(text));
	if (strlen(text) > MATCH_TEXT_MAX)
		return refuse(
			"a match holds at most %d characters; use wider prefixes or ranges, or a named list",
			MATCH_TEXT_MAX);
	if (!match_find_example(match, &(struct lb_packet){0}))
		return refuse("nothing would match%.200s, since these rule out every packet", text);
	return 0;
}

int match_from_args(const struct args *args, struct match *match)
{
	memset(match, 0, sizeof(*match));
	TRY(args_exclude(args, OPT_INGRESS, OPT_EGRESS));
	/* A rule has room for one list of ranges for each port. */
	TRY(args_exclude(args, OPT_SPORT, OPT_NOT_SPORT));
	TRY(args_exclude(args, OPT_DPORT, OPT_NOT_DPORT));
	if (args->value[OPT_INGRESS])
		match->direction = MATCH_INGRESS;
	if (args->value[OPT_EGRESS])
		match->direction = MATCH_EGRESS;
	for (const struct match_row *row = match_rows; row < match_rows + MATCH_OPTIONS; row++)
		if (args->value[row->option])
			TRY(read_value(row, args->value[row->option], match));
	if (match_is_empty(match))
		return 0;
	FOR_EACH_GIVEN(row, match)
		for (size_t i = 0; i < COUNT_OF(transports); i++)
			if (lb_fields_in(transports[i].header) & 1U << row->field)
				TRY(settle_proto(args, row, &transports[i], match));
	FOR_EACH_GIVEN(row, match)
		if (LB_INQUIRED_FIELDS & 1U << row->field)
			TRY(settle_proto(args, row, &tcp_or_udp, match));
	if (match_has(match, OPT_UNSOLICITED) && match->direction == MATCH_EGRESS)
		return refuse("--unsolicited matches only packets that arrive; leave out --egress");
	return check_whole(match);
}

struct match match_of_prefix(const struct prefix *prefix, enum option_id side, uint8_t direction)
{
	struct match match = {.given = GIVEN(side),
			      .prefixes = {*prefix},
			      .prefix_count = 1,
			      .direction = direction};

	MATCH_VALUE(&match, row_of(side))->addresses.count = 1;
	return match;
}

void match_drop(struct match *match, enum option_id option)
{
	match->given &= ~GIVEN(option);
}

void match_visit(const struct match *match, match_visitor *visit, void *context)
{
	if (match->direction != MATCH_UNSTATED)
		visit(context, match->direction == MATCH_EGRESS ? OPT_EGRESS : OPT_INGRESS, NULL);
	FOR_EACH_GIVEN(row, match) {
		char text[LB_STATEMENT_SIZE];

		*text = '\0';
		if (row->syntax->append)
			row->syntax->append(row, match, text, sizeof(text));
		visit(context, row->option, *text ? text : NULL);
	}
}

bool match_value_is_number(enum option_id option)
{
	const struct match_row *row = row_of(option);

	return row && row->syntax == &syntax_number;
}

struct buffer {
	char *text;
	size_t size;
};

static void append_option(void *context, enum option_id option, const char *value)
{
	struct buffer *buffer = context;

	args_append(buffer->text, buffer->size, option, value);
}

static void append_name_part(void *context, enum option_id option, const char *value)
{
	struct buffer *buffer = context;
	const char *name = option_specs[option].name;

	if (!value || (option == OPT_PROTO && isalpha((unsigned char)*value)))
		text_append(buffer->text, buffer->size, ":%s", value ?: name);
	else
		text_append(buffer->text, buffer->size, ":%s=%s", name, value);
}

void match_append_options(const struct match *match, char *text, size_t size)
{
	match_visit(match, append_option, &(struct buffer){text, size});
}

void match_append_name(const struct match *match, char *text, size_t size)
{
	match_visit(match, append_name_part, &(struct buffer){text, size});
}

bool match_equal(const struct match *one, const struct match *other)
{
	char texts[2][LB_STATEMENT_SIZE];

	texts[0][0] = texts[1][0] = '\0';
	match_append_options(one, texts[0], LB_STATEMENT_SIZE);
	match_append_options(other, texts[1], LB_STATEMENT_SIZE);
	return strcmp(texts[0], texts[1]) == 0;
}

bool match_is_empty(const struct match *match)
{
	return !match->given;
}

bool match_is_one_prefix(const struct match *match)
{
	return match->prefix_count == 1 &&
	       (match->given == GIVEN(OPT_FROM) || match->given == GIVEN(OPT_TO));
}

const struct prefix *match_lone_prefix(const struct match *match, enum lb_field address)
{
	const struct prefix *lone = NULL;

	FOR_EACH_GIVEN(row, match) {
		const union match_value *value = MATCH_VALUE(match, row);

		if (row->field != address || *value->addresses.list)
			continue;
		if (row->negated || value->addresses.count != 1)
			return NULL;
		lone = &match->prefixes[value->addresses.first];
	}
	return lone;
}

const char *match_list_of(const struct match *match, const struct match_row *row)
{
	const char *name = MATCH_VALUE(match, row)->addresses.list;

	return row->syntax == &syntax_addresses && *name ? name : NULL;
}

bool match_names_list(const struct match *match, const char *name)
{
	FOR_EACH_GIVEN(row, match)
		if (match_list_of(match, row) &&
		    (!name || strcmp(match_list_of(match, row), name) == 0))
			return true;
	return false;
}

size_t match_listed_prefixes(const struct match *match)
{
	return (size_t)match->prefix_count - !!match_lone_prefix(match, LB_FIELD_SRC) -
	       !!match_lone_prefix(match, LB_FIELD_DST);
}

int match_check_listed_prefixes(const char *rules, size_t count)
{
	if (count > LB_LISTED_PREFIXES)
		return refuse(
			"the %s of an interface hold at most %d prefixes in lists and under --not-from and --not-to; use wider ones, or a named list",
			rules, LB_LISTED_PREFIXES);
	return 0;
}
