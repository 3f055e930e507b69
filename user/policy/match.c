#include "policy/match.h"

#include "policy/ports.h"
#include "policy/prefix.h"
#include "policy/units.h"
#include "util/error.h"

#include <ctype.h>
#include <netinet/in.h>
#include <string.h>

#define HIGHEST_VLAN 4094
#define HIGHEST_DSCP 63

/* Not /etc/protocols: a policy must read the same, and name its limits the same, on every host. */
static const char *const proto_names[MATCH_PROTO_ICMP + 1] = {
	[IPPROTO_TCP] = "tcp",	     [IPPROTO_UDP] = "udp",   [IPPROTO_GRE] = "gre",
	[IPPROTO_ESP] = "esp",	     [IPPROTO_SCTP] = "sctp", [IPPROTO_ICMPV6] = "icmpv6",
	[MATCH_PROTO_ICMP] = "icmp",
};

const char *direction_name(enum lb_direction direction)
{
	return option_specs[direction == LB_EGRESS ? OPT_EGRESS : OPT_INGRESS].name;
}

enum lb_direction match_hook(const struct match *match)
{
	return match->direction == MATCH_EGRESS ? LB_EGRESS : LB_INGRESS;
}

static int proto_parse(const char *text, uint16_t *proto)
{
	int named = text_choice(text, proto_names, COUNT_OF(proto_names));
	uint64_t number = (uint64_t)named;

	if (named < 0 && count_parse("--proto", text, 0, UINT8_MAX, &number) < 0)
		return refuse(
			"--proto: '%.80s' is not tcp, udp, icmp, icmpv6, sctp, gre, esp or a number from 0 to 255",
			text);
	*proto = (uint16_t)number;
	return 0;
}

/* As --proto takes it, so 1, which is less than "icmp", stays a number. */
static struct phrase proto_text(uint16_t proto)
{
	if (proto < COUNT_OF(proto_names) && proto_names[proto])
		return phrase_of("%s", proto_names[proto]);
	return phrase_of("%u", proto);
}

struct phrase proto_describe(uint8_t proto)
{
	return proto_text(proto == IPPROTO_ICMP ? MATCH_PROTO_ICMP : proto);
}

static int read_addresses(const struct args *args, struct match *match)
{
	match->has_from = args->value[OPT_FROM];
	match->has_to = args->value[OPT_TO];
	if (match->has_from)
		TRY(prefix_parse("--from", args->value[OPT_FROM], &match->from));
	if (match->has_to)
		TRY(prefix_parse("--to", args->value[OPT_TO], &match->to));
	if (match->has_from && match->has_to && match->from.family != match->to.family)
		return refuse(
			"--from and --to are of different families, so nothing would match; use a command for each family");
	return 0;
}

static int read_protocol(const struct args *args, struct match *match)
{
	const char *proto = args->value[OPT_PROTO];

	match->syn = args->value[OPT_SYN];
	match->has_proto = proto || match->syn;
	if (match->has_proto)
		TRY(proto_parse(proto ?: "tcp", &match->proto));
	if (match->syn && match->proto != IPPROTO_TCP)
		return refuse("--syn matches only TCP; leave out --proto %s", proto);
	return 0;
}

static bool has_ports(uint16_t proto)
{
	return proto == IPPROTO_TCP || proto == IPPROTO_UDP || proto == IPPROTO_SCTP ||
	       proto == IPPROTO_DCCP || proto == IPPROTO_UDPLITE;
}

static int read_ports(const struct args *args, struct match *match)
{
	const char *ports = args_first_of(args, OPTION(SPORT) | OPTION(DPORT));
	const char *header = args_first_of(args, OPTION(SPORT) | OPTION(DPORT) | OPTION(SYN));

	match->fragments = args->value[OPT_FRAGMENTS];
	if (match->fragments && header)
		return refuse(
			"later fragments have no ports or flags, so --fragments with --%s would match nothing; give one of them",
			header);
	if (ports && match->has_proto && !has_ports(match->proto))
		return refuse(
			"--%s needs a protocol that has ports, such as tcp, udp or sctp; leave out --%s or --proto",
			ports, ports);
	if (args->value[OPT_SPORT])
		TRY(ports_parse("--sport", args->value[OPT_SPORT], &match->sport));
	if (args->value[OPT_DPORT])
		TRY(ports_parse("--dport", args->value[OPT_DPORT], &match->dport));
	return 0;
}

static int read_tags(const struct args *args, struct match *match)
{
	uint64_t vlan = 0, dscp = 0;

	match->has_vlan = args->value[OPT_VLAN];
	match->has_dscp = args->value[OPT_DSCP];
	if (match->has_vlan)
		TRY(count_parse("--vlan", args->value[OPT_VLAN], 1, HIGHEST_VLAN, &vlan));
	if (match->has_dscp)
		TRY(count_parse("--dscp", args->value[OPT_DSCP], 0, HIGHEST_DSCP, &dscp));
	match->vlan = (uint16_t)vlan;
	match->dscp = (uint8_t)dscp;
	return 0;
}

int match_from_args(const struct args *args, struct match *match)
{
	memset(match, 0, sizeof(*match));
	TRY(args_exclude(args, OPT_INGRESS, OPT_EGRESS));
	if (args->value[OPT_INGRESS])
		match->direction = MATCH_INGRESS;
	if (args->value[OPT_EGRESS])
		match->direction = MATCH_EGRESS;
	TRY(read_addresses(args, match));
	TRY(read_protocol(args, match));
	TRY(read_ports(args, match));
	return read_tags(args, match);
}

void match_visit(const struct match *match, match_visitor *visit, void *context)
{
	if (match->direction != MATCH_UNSTATED)
		visit(context, match->direction == MATCH_EGRESS ? OPT_EGRESS : OPT_INGRESS, NULL);
	if (match->has_proto)
		visit(context, OPT_PROTO, proto_text(match->proto).text);
	if (match->syn)
		visit(context, OPT_SYN, NULL);
	if (match->fragments)
		visit(context, OPT_FRAGMENTS, NULL);
	if (match->has_from)
		visit(context, OPT_FROM, prefix_text(&match->from).text);
	if (match->has_to)
		visit(context, OPT_TO, prefix_text(&match->to).text);
	if (match->sport.count)
		visit(context, OPT_SPORT, ports_text(&match->sport).text);
	if (match->dport.count)
		visit(context, OPT_DPORT, ports_text(&match->dport).text);
	if (match->has_vlan)
		visit(context, OPT_VLAN, phrase_of("%u", match->vlan).text);
	if (match->has_dscp)
		visit(context, OPT_DSCP, phrase_of("%u", match->dscp).text);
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
	return match_equal(match, &(struct match){.direction = match->direction});
}
