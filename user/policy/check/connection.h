/* What a policy would do to one established TCP connection. */
#pragma once

#include "policy/policy.h"

struct connection {
	struct prefix remote, local;
	uint16_t remote_port, local_port;
	struct prefix mac, member; /* by which the remote end is reached; zero if not known */
};

/* A limit that could drop or delay the connection's packets. */
struct hold {
	const struct limit *limit;
	uint64_t digest; /* the same while the limit, and the rate that applies, stay the same */
};

/* Returns how many there are. What is not known of the connection, such as its VLAN and the
 * lengths of its packets, is taken to match every limit and no allow. */
int connection_find_holds(const struct connection *connection, const struct policy *policy,
			  uint64_t wall_clock, struct hold holds[LB_LIMITS]);

/* 1 if the allows cover the packets of it that arrive, and 0 if not. */
int connection_is_allowed(const struct connection *connection, const struct policy *policy);
