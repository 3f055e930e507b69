/* What misleads in a single limit. */
#include "advice/advice.h"

#include "policy/customers.h"
#include "policy/match/match.h"
#include "policy/match/match_cover.h"
#include "policy/match/match_judge.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/units.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <string.h>

#define SCOPE_PORTS (SCOPE_SPORT | SCOPE_DPORT)

/* `options` is a constant that is known to parse. */
static struct match match_of(const char *options, const struct limit *limit)
{
	struct match match;

	allow_parse(phrase_of("allow %s", options).text, &match);
	match.direction = limit->match.direction;
	return match;
}

static bool matches_only(const struct limit *limit, const char *options)
{
	const struct match wider = match_of(options, limit);

	return match_covers(&wider, &limit->match);
}

static bool has_scope(const struct limit *limit, const char *text)
{
	return strcmp(scope_text(&limit->scope).text, text) == 0;
}

static void check_bucket_options(struct adviser *adviser, const struct limit *limit)
{
	struct limit meant = *limit;

	meant.ban = meant.min_frame = 0;
	meant.overhead = 0;
	meant.delay = meant.count_dropped = false;
	meant.drop = DROP_TAIL;
	if (!rate_has_bucket(&limit->rate) && !limit_equal(limit, &meant))
		advise_instead(
			adviser, limit,
			"has no bucket, so its options for one have no effect until --for gives a customer a rate",
			meant);
}

static void check_fair(struct adviser *adviser, const struct limit *limit)
{
	struct limit meant = *limit;

	meant.scope = (struct scope){0};
	if (limit->drop == DROP_FAIR && rate_has_bucket(&limit->rate) &&
	    scope_has_one_source(&limit->scope) && !match_can_be_answered(&limit->match))
		advise_instead(
			adviser, limit,
			"has one source in each bucket, and no SYN or DNS query arrives there to be asked for proof, so --drop fair has no effect",
			meant);
}

static void check_ports_in_scope(struct adviser *adviser, const struct limit *limit)
{
	struct limit meant = *limit;

	if (limit->scope.fields & SCOPE_PORTS && !has_scope(limit, "flow") &&
	    (matches_only(limit, "--fragments") ||
	     matches_only(limit, "--not-proto tcp,udp,sctp,33,136"))) {
		meant.scope.fields &= (uint8_t)~SCOPE_PORTS;
		advise_instead(
			adviser, limit,
			"matches only packets without ports, so the ports in its scope have no effect",
			meant);
	} else if (limit->scope.fields & SCOPE_SPORT && rate_has_bucket(&limit->rate) &&
		   !match_has(&limit->match, OPT_SPORT) && matches_only(limit, "--syn")) {
		scope_parse(local_end(limit) == LB_FIELD_DST ? "src" : "dst", &meant.scope);
		advise_instead(
			adviser, limit,
			"does not limit new connections, since each has a source port, and so a bucket, of its own",
			meant);
	}
}

/* A single length, as in src/24, is IPv4's. */
static void check_lengths(struct adviser *adviser, const struct limit *limit)
{
	const struct ends ipv4 = ends_of_family(LB_IPV4);
	struct limit meant = *limit;
	uint8_t *both[] = {meant.scope.src_length, meant.scope.dst_length};

	for (size_t i = 0; i < COUNT_OF(both); i++)
		if (both[i][LB_IPV4] < 32 && both[i][LB_IPV6] == 64) {
			both[i][LB_IPV6] = both[i][LB_IPV4];
			both[i][LB_IPV4] = 32;
		}
	if (memcmp(&meant.scope, &limit->scope, sizeof(meant.scope)) != 0 &&
	    !match_meets(&limit->match, &ipv4))
		advise_instead(
			adviser, limit,
			"matches only IPv6, so the first length in its scope, which is IPv4's, has no effect",
			meant);
}

static void check_negations(struct adviser *adviser, const struct limit *limit)
{
	FOR_EACH_GIVEN(row, &limit->match) {
		if (!row->negated)
			continue;

		struct limit meant = *limit;

		match_drop(&meant.match, row->option);
		if (match_covers(&limit->match, &meant.match))
			advise_instead(adviser, limit,
				       phrase_of("matches the same packets without --%s",
						 option_specs[row->option].name)
					       .text,
				       meant);
	}
}

static void check_prefixes(struct adviser *adviser, const struct limit *limit, enum lb_field end)
{
	struct prefix_list list;

	match_end_prefixes(&limit->match, end, &list);
	for (size_t i = 0; i < list.count; i++) {
		const struct ends ends = ends_with(end, &list.prefixes[i]);

		if (list.prefixes[i].length && !match_meets(&limit->match, &ends)) {
			advise(adviser,
			       "limit '%s' matches no packet %s %s, which its other options rule out; give that prefix a limit of its own",
			       limit->name, end == LB_FIELD_SRC ? "from" : "to",
			       prefix_text(&list.prefixes[i]).text);
			return;
		}
	}
}

/* A rate for packets that arrive from this machine, or leave for it. 0/s is a fair guard against
 * forged ones. */
static void check_direction(struct adviser *adviser, const struct limit *limit)
{
	const struct prefix *remote =
		match_lone_prefix(&limit->match, field_opposite(local_end(limit)));
	bool is_egress = limit->match.direction == MATCH_EGRESS;
	struct limit meant = *limit;

	meant.match.direction = is_egress ? MATCH_UNSTATED : MATCH_EGRESS;
	for (size_t i = 0; remote && rate_has_bucket(&limit->rate) && i < adviser->own.count; i++)
		if (prefix_compare(remote, &adviser->own.items[i].address) == 0) {
			advise_instead(
				adviser, limit,
				is_egress
					? "matches only packets that leave for this machine's own address"
					: "matches only packets that arrive from this machine's own address",
				meant);
			return;
		}
}

static bool drops_too_big(const struct adviser *adviser, const struct limit *limit,
			  enum lb_family family)
{
	const struct lb_packet too_big = {
		.key = {.family = (uint8_t)family,
			.proto = family == LB_IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6},
		.icmp_type = family == LB_IPV4 ? ICMP_DEST_UNREACH : ICMP6_PACKET_TOO_BIG,
		.direction = (uint8_t)match_hook(&limit->match),
	};

	for (size_t i = 0; i < adviser->policy->allow_count; i++)
		if (match_judge_allow(&adviser->policy->allows[i], &too_big) == MATCH_YES)
			return false;
	return match_judge_field(&limit->match, LB_FIELD_PROTO, &too_big) == MATCH_YES;
}

/* A limit on all ICMP drops "packet too big" during a flood of pings, unless each sender has a
 * bucket of its own. */
static void check_icmp(struct adviser *adviser, const struct limit *limit)
{
	uint32_t local = 1U << local_end(limit);
	uint8_t remote = local == LB_FIELD_BIT(DST) ? SCOPE_SRC : SCOPE_DST;
	struct statement line;
	struct limit meant;

	if (limit->rate.kind == RATE_UNLIMITED ||
	    (rate_has_bucket(&limit->rate) && limit->scope.fields & remote) ||
	    (match_tested_fields(&limit->match) & ~(local | LB_FIELD_BIT(VLAN))) !=
		    LB_FIELD_BIT(PROTO) ||
	    !match_has(&limit->match, OPT_PROTO) ||
	    !(drops_too_big(adviser, limit, LB_IPV4) || drops_too_big(adviser, limit, LB_IPV6)))
		return;
	limit_format(limit, line.text);
	args_append(line.text, sizeof(line.text), OPT_ICMP_TYPE, "echo-request");
	if (limit_parse(line.text, &meant) == 0)
		advise_instead(
			adviser, limit,
			"drops \"packet too big\" along with pings, and so can break path MTU discovery",
			meant);
}

void check_line(struct adviser *adviser, const struct limit *limit)
{
	if (!customers_count(adviser->policy, limit)) {
		check_bucket_options(adviser, limit);
		check_fair(adviser, limit);
	}
	check_ports_in_scope(adviser, limit);
	check_lengths(adviser, limit);
	check_negations(adviser, limit);
	check_prefixes(adviser, limit, LB_FIELD_SRC);
	check_prefixes(adviser, limit, LB_FIELD_DST);
	check_direction(adviser, limit);
	check_icmp(adviser, limit);
}
