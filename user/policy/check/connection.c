#include "policy/check/connection.h"

#include "policy/edit.h"
#include "policy/match/match_judge.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "util/error.h"

#include <netinet/in.h>
#include <string.h>

/* The TCP flags that the packets of an established connection can have. */
static const uint8_t usual_flags[] = {
	LB_TCP_ACK,
	LB_TCP_ACK | LB_TCP_PSH,
	LB_TCP_ACK | LB_TCP_ECE,
	LB_TCP_ACK | LB_TCP_PSH | LB_TCP_CWR,
};

/* What is known of one of the connection's packets. */
static struct lb_packet packet_of(const struct connection *connection, enum lb_direction direction,
				  uint8_t tcp_flags)
{
	struct lb_packet packet = {
		.key = {.src = connection->remote.address,
			.dst = connection->local.address,
			.sport = connection->remote_port,
			.dport = connection->local_port,
			.proto = IPPROTO_TCP,
			.family = connection->remote.family},
		.unread = LB_ALL_FIELDS &
			  ~(LB_ADDRESS_FIELDS | LB_PORT_FIELDS | LB_FIELD_BIT(PROTO) |
			    LB_FIELD_BIT(KIND) | LB_FIELD_BIT(TCP_FLAGS) | LB_FIELD_BIT(STANDING)),
		.standing = LB_STANDING_CONNECTED,
		.direction = (uint8_t)direction,
		.tcp_flags = tcp_flags,
	};

	return direction == LB_EGRESS ? packet_with_ends_swapped(&packet) : packet;
}

static int is_allowed_by_prefix(const struct connection *connection, const struct policy *policy,
				enum lb_direction direction)
{
	uint8_t flags = (uint8_t)(LB_PREFIX_BOTH_WAYS | 1U << direction);
	struct prefix_rule rule;

	return policy_find_longest(policy, LB_SECTION_ALLOW_REMOTE, &connection->remote, flags,
				   &rule)
		       ?: policy_find_longest(policy, LB_SECTION_ALLOW_LOCAL, &connection->local,
					      flags, &rule);
}

static bool is_allowed_by_match(const struct lb_packet *packet, const struct policy *policy)
{
	for (size_t i = 0; i < policy->allow_count; i++) {
		const struct match allow = policy_bind(policy, &policy->allows[i]);

		if (match_judge_allow(&allow, packet) == MATCH_YES)
			return true;
	}
	return false;
}

int connection_is_allowed(const struct connection *connection, const struct policy *policy)
{
	for (size_t i = 0; i < COUNT_OF(usual_flags); i++) {
		struct lb_packet packet = packet_of(connection, LB_INGRESS, usual_flags[i]);

		if (!is_allowed_by_match(&packet, policy))
			return is_allowed_by_prefix(connection, policy, LB_INGRESS);
	}
	return true;
}

static bool may_reach(const struct connection *connection, const struct policy *policy,
		      const struct match *match)
{
	for (size_t i = 0; i < COUNT_OF(usual_flags); i++) {
		struct lb_packet packet = packet_of(connection, match_hook(match), usual_flags[i]);

		if (match_judge(match, &packet) != MATCH_NO &&
		    !is_allowed_by_match(&packet, policy))
			return true;
	}
	return false;
}

/* Gives `limit` the rate and burst of the --for entry that covers the connection, if one does. */
static int take_customer_terms(const struct connection *connection, const struct policy *policy,
			       uint64_t wall_clock, struct limit *limit)
{
	bool by_remote =
		!(limit->scope.fields & SCOPE_SRC) == (limit->match.direction == MATCH_EGRESS);
	const struct prefix *address = by_remote ? &connection->remote : &connection->local;
	struct prefix_rule rule;

	if (scope_goes_by_link(&limit->scope))
		address = scope_has_dev(&limit->scope) ? &connection->member : &connection->mac;

	int found = customers_find(policy, limit, address, wall_clock, &rule);

	if (found > 0) {
		limit->rate = rule.rate;
		limit->burst = rule.burst;
	}
	return found;
}

int connection_find_holds(const struct connection *connection, const struct policy *policy,
			  uint64_t wall_clock, struct hold holds[LB_LIMITS])
{
	int count = 0;

	for (size_t i = 0; i < policy->limit_count; i++) {
		struct limit limit = policy->limits[i];
		char text[LB_STATEMENT_SIZE];

		limit.match.lists = &policy->lists;
		if (limit.dry_run || limit_has_lapsed(&limit, wall_clock) ||
		    !may_reach(connection, policy, &limit.match))
			continue;

		int allowed = is_allowed_by_prefix(connection, policy, match_hook(&limit.match));

		TRY(allowed);
		TRY(take_customer_terms(connection, policy, wall_clock, &limit));
		if (allowed || limit.rate.kind == RATE_UNLIMITED)
			continue;
		limit_format(&limit, text);
		holds[count++] = (struct hold){&policy->limits[i],
					       text_hash(TEXT_HASH_START, text, strlen(text))};
	}
	return count;
}
