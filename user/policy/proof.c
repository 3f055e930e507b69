#include "policy/proof.h"

#include "policy/match/match_cover.h"
#include "policy/match/match_judge.h"
#include "policy/statement.h"

#include <netinet/in.h>

#define DNS_PORT 53

static bool may_accept(const struct match *match, struct lb_packet packet, uint32_t known)
{
	packet.unread = LB_ALL_FIELDS & ~(known | LB_FIELD_BIT(PROTO) | LB_FIELD_BIT(KIND));
	for (packet.key.family = 0; packet.key.family < LB_FAMILIES; packet.key.family++)
		if (match_judge(match, &packet) != MATCH_NO)
			return true;
	return false;
}

bool match_can_be_answered(const struct match *match)
{
	const struct lb_packet query = {.key = {.proto = IPPROTO_UDP, .dport = DNS_PORT}};
	struct lb_packet syn = {
		.key.proto = IPPROTO_TCP, .kind = LB_KIND_SYN, .tcp_flags = LB_TCP_SYN};

	if (may_accept(match, query, LB_FIELD_BIT(DPORT)) ||
	    may_accept(match, syn, LB_FIELD_BIT(TCP_FLAGS)))
		return true;
	syn.tcp_flags |= LB_TCP_ECE | LB_TCP_CWR;
	return may_accept(match, syn, LB_FIELD_BIT(TCP_FLAGS));
}

/* `allow` is a constant that is known to parse. */
static bool is_within(const struct match *match, const char *allow)
{
	struct match wider;

	allow_parse(allow, &wider);
	return match_covers(&wider, match);
}

bool limit_asks_for_proof(const struct limit *limit)
{
	const struct match *match = &limit->match;

	if (limit->dry_run || (limit->drop != DROP_FAIR && !limit->ban) ||
	    !match_can_be_answered(match))
		return false;
	return limit->drop == DROP_FAIR || is_within(match, "allow --syn") ||
	       is_within(match, "allow --tcp-flags syn,no-ack");
}
