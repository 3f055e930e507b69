#include "cmd/common/ssh_guard.h"

#include "netlink/neighbour.h"
#include "policy/allow.h"
#include "policy/customers.h"
#include "policy/match/member_name.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/address_text.h"
#include "policy/value/units.h"
#include "state/maps/bans.h"
#include "util/base.h"
#include "util/error.h"
#include "util/process.h"

#include <string.h>

/* Takes "ADDRESS PORT" off the front. A link-local address comes with its interface,
 * as in fe80::1%eth0. */
static int parse_end(char **rest, struct prefix *address, uint16_t *port)
{
	char *host = strsep(rest, " ");
	const char *service = strsep(rest, " ");
	uint64_t number;

	if (!service)
		return refuse("SSH_CONNECTION is too short");
	*strchrnul(host, '%') = '\0';
	TRY(count_parse("SSH_CONNECTION", service, 0, UINT16_MAX, &number));
	*port = (uint16_t)number;
	return prefix_parse("SSH_CONNECTION", host, address);
}

static int parse_connection(char *text, struct connection *connection, struct match *allow)
{
	char statement[LB_STATEMENT_SIZE];

	TRY(parse_end(&text, &connection->remote, &connection->remote_port));
	TRY(parse_end(&text, &connection->local, &connection->local_port));
	if (connection->remote.family != connection->local.family)
		return refuse("SSH_CONNECTION mixes IPv4 and IPv6");
	snprintf(statement, sizeof(statement), "allow --proto tcp --from %s --to %s --dport %u",
		 prefix_text(&connection->remote).text, prefix_text(&connection->local).text,
		 connection->local_port);
	return allow_parse(statement, allow);
}

void ssh_guard_begin(struct ssh_guard *guard, const struct args *args)
{
	AUTO_FREE char *text = environment_before_sudo("SSH_CONNECTION");

	*guard = (struct ssh_guard){0};
	if (!text || !*text || args->value[OPT_NO_SSH_GUARD])
		return;
	if (parse_connection(text, &guard->connection, &guard->allow) < 0) {
		complain("warning: this SSH connection is not guarded: %s", error_message());
		return;
	}
	guard->active = true;
}

/* Customers under `mac` and `dev` are known by where they are on the link. Listing the bridges'
 * addresses takes time, so that is done only for `dev`. */
static int locate_client(const struct policy *policy, struct connection *connection)
{
	unsigned int fields = 0;
	struct neighbour client;
	char name[IF_NAMESIZE];
	int port = 0;

	for (size_t i = 0; i < policy->limit_count; i++)
		if (customers_count(policy, &policy->limits[i]))
			fields |= scope_customer_field(&policy->limits[i].scope);
	if (!(fields & (SCOPE_DEV | SCOPE_MAC)))
		return 0;
	TRY(neighbour_find(&connection->remote, &client));
	connection->mac = client.mac;
	if (fields & SCOPE_DEV)
		TRY(neighbour_find_port(&client, &port));
	if (port && if_indextoname((unsigned int)port, name))
		connection->member = member_name_of(name);
	return 0;
}

static int find_holds(const struct ssh_guard *guard, const struct policy *policy,
		      struct hold holds[LB_LIMITS])
{
	struct connection connection = guard->connection;

	if (!guard->active)
		return 0;
	TRY(locate_client(policy, &connection));
	return connection_find_holds(&connection, policy, clock_ns(CLOCK_REALTIME), holds);
}

/* Bans that are damaged must not stand in the way of a change of policy. */
static bool is_banned(const struct ssh_guard *guard, struct maps *maps)
{
	AUTO_GROWING struct bans bans = {0};

	return live_bans_read(maps, &guard->connection.remote, kernel_clock_ns(), &bans, NULL) ==
		       0 &&
	       bans.count;
}

int ssh_guard_look(struct ssh_guard *guard, const struct change *change)
{
	const struct policy *before = change->policy;
	struct hold holds[LB_LIMITS];
	int count = find_holds(guard, before, holds);

	TRY(count);
	for (int i = 0; i < count; i++)
		guard->known[i] = holds[i].digest;
	guard->known_count = (size_t)count;
	guard->had_allow = guard->active && policy_find_allow(before, &guard->allow);
	guard->spared_a_ban = guard->active && is_banned(guard, &change->attachment->maps) &&
			      connection_is_allowed(&guard->connection, before) > 0;
	return 0;
}

static bool is_known(const struct ssh_guard *guard, const struct hold *hold)
{
	for (size_t i = 0; i < guard->known_count; i++)
		if (guard->known[i] == hold->digest)
			return true;
	return false;
}

int ssh_guard_protect(struct ssh_guard *guard, struct policy *policy)
{
	struct hold holds[LB_LIMITS];
	int count = find_holds(guard, policy, holds);

	TRY(count);
	for (int i = 0; i < count; i++) {
		if (is_known(guard, &holds[i]))
			continue;
		memcpy(guard->threat, holds[i].limit->name, LIMIT_NAME_SIZE);
		if (policy_allow(policy, &guard->allow) < 0)
			return refuse(
				"limit '%s' would hold this SSH connection, and it cannot be exempted: %s, or add --no-ssh-guard",
				guard->threat, error_message());
		break;
	}
	if (guard->spared_a_ban && !connection_is_allowed(&guard->connection, policy))
		return refuse(
			"this SSH connection comes from %s, which is banned, and it would lose its allow; unban that first, or add --no-ssh-guard",
			prefix_text(&guard->connection.remote).text);
	return 0;
}

int ssh_guard_check_ban(const struct ssh_guard *guard, const struct policy *policy,
			const struct prefix *prefix)
{
	const struct prefix *client = &guard->connection.remote;
	struct match allow;

	if (!guard->active || !prefix_covers(prefix, client) ||
	    policy_find_prefix_allow(policy, LB_INGRESS, LB_FIELD_SRC, client, &allow) > 0)
		return 0;
	return refuse(
		"a ban on %s would cut off this SSH connection, which comes from %s; run `lbctl allow --from %s` first, or add --no-ssh-guard",
		prefix_text(prefix).text, prefix_text(client).text, prefix_text(client).text);
}

void ssh_guard_report(const struct ssh_guard *guard)
{
	char text[LB_STATEMENT_SIZE];

	if (!*guard->threat)
		return;
	allow_format(&guard->allow, text);
	printf("Limit '%s' would hold this SSH connection, so the policy has this too (--no-ssh-guard declines):\n  %s\n",
	       guard->threat, text);
}

void ssh_guard_add_json(json_object *document, const struct ssh_guard *guard)
{
	char text[LB_STATEMENT_SIZE];

	if (!*guard->threat)
		return;

	json_object *object = json_add_object(document, "ssh_guard");

	allow_format(&guard->allow, text);
	json_add_text(object, "limit", guard->threat);
	json_add_text(object, "allow", text);
}
