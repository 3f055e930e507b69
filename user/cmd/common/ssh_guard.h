/* Keeps a change from limiting the SSH connection that it was typed over.
 * Begin, look at the old policy if there is one, protect the new one, commit it, report. */
#pragma once

#include "policy/check/connection.h"
#include "report/format/json.h"
#include "state/change.h"
#include "util/args.h"

struct ssh_guard {
	bool active; /* there is a connection, and no --no-ssh-guard */
	struct connection connection;
	struct match allow; /* from any of the client's ports, so that logging in again works too */

	bool had_allow;
	bool spared_a_ban; /* the client is banned, and only an allow lets the connection through */
	uint64_t known[LB_LIMITS]; /* digests of the holds that there were before */
	size_t known_count;

	char threat[LIMIT_NAME_SIZE]; /* the limit that the allow was added for, if it was */
};

void ssh_guard_begin(struct ssh_guard *guard, const struct args *args);

/* Call it before the edit. It notes the limits that hold the connection already, since only new
 * ones are guarded against. */
int ssh_guard_look(struct ssh_guard *guard, const struct change *change);

/* Adds the allow if a limit would newly hold the connection, in either direction. */
int ssh_guard_protect(struct ssh_guard *guard, struct policy *policy);

/* Refuses a ban that covers the client, unless all that the client sends is allowed. */
int ssh_guard_check_ban(const struct ssh_guard *guard, const struct policy *policy,
			const struct prefix *prefix);

void ssh_guard_report(const struct ssh_guard *guard);
void ssh_guard_add_json(json_object *document, const struct ssh_guard *guard);
