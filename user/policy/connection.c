#include "policy/connection.h"

#include "policy/edit.h"
#include "policy/ports.h"
#include "policy/statement.h"
#include "util/error.h"

#include <netinet/in.h>
#include <string.h>

/* Packets that leave look like those that arrive, with the ends swapped. */
static struct connection as_seen(const struct connection *connection, bool egress)
{
	return egress ? (struct connection){connection->local, connection->remote,
					    connection->local_port, connection->remote_port}
		      : *connection;
}

static bool may_match(const struct match *match, const struct connection *connection)
{
	struct connection seen = as_seen(connection, match->direction == MATCH_EGRESS);

	return !match->syn && !match->fragments &&
	       (!match->has_proto || match->proto == IPPROTO_TCP) &&
	       (!match->has_from || prefix_covers(&match->from, &seen.remote)) &&
	       (!match->has_to || prefix_covers(&match->to, &seen.local)) &&
	       ports_hold(&match->sport, seen.remote_port) &&
	       ports_hold(&match->dport, seen.local_port);
}

/* The longest entry that covers `address` and has one of `flags`, or any flags if that is 0. */
static int find_longest(const struct policy *policy, uint8_t owner, const struct prefix *address,
			uint8_t flags, struct prefix_rule *rule)
{
	const struct lb_prefix_census *census = prefix_table_census(policy->prefixes, owner);

	for (int length = address->length; length >= 0; length--) {
		struct prefix prefix =
			prefix_of(&address->address, address->family, (unsigned)length);
		int found = census->by_length[address->family][length]
				    ? prefix_table_get(policy->prefixes, owner, &prefix, rule)
				    : 0;

		if (found < 0 || (found && (!flags || rule->flags & flags)))
			return found;
	}
	return 0;
}

static int is_allowed(const struct connection *connection, const struct policy *policy, bool egress)
{
	uint8_t flags = LB_PREFIX_BOTH_WAYS | (egress ? LB_PREFIX_EGRESS : LB_PREFIX_INGRESS);
	struct prefix_rule rule;

	for (size_t i = 0; i < policy->allow_count; i++) {
		const struct match *allow = &policy->allows[i];

		if (allow->direction != (egress ? MATCH_INGRESS : MATCH_EGRESS) &&
		    !allow->has_vlan && !allow->has_dscp && may_match(allow, connection))
			return 1;
	}
	return find_longest(policy, LB_OWNER_ALLOW_REMOTE, &connection->remote, flags, &rule)
		       ?: find_longest(policy, LB_OWNER_ALLOW_LOCAL, &connection->local, flags,
				       &rule);
}

/* Gives `limit` the rate and burst of the --for entry that covers the connection, if one does. */
static int take_customer_terms(const struct connection *connection, const struct policy *policy,
			       struct limit *limit)
{
	struct connection seen = as_seen(connection, limit->match.direction == MATCH_EGRESS);
	struct prefix_rule rule;
	int found = find_longest(policy, limit->owner,
				 limit->scope.fields & SCOPE_SRC ? &seen.remote : &seen.local, 0,
				 &rule);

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

		if (limit.dry_run || limit_has_lapsed(&limit, wall_clock) ||
		    !may_match(&limit.match, connection))
			continue;

		int allowed = is_allowed(connection, policy, limit.match.direction == MATCH_EGRESS);

		TRY(allowed);
		TRY(take_customer_terms(connection, policy, &limit));
		if (allowed || limit.rate.kind == RATE_UNLIMITED)
			continue;
		limit_format(&limit, text);
		holds[count++] = (struct hold){&policy->limits[i],
					       text_hash(TEXT_HASH_START, text, strlen(text))};
	}
	return count;
}
