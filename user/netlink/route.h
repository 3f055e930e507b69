/* Asks the kernel for a route. Nothing is sent to the address. */
#pragma once

#include "policy/value/prefix.h"

struct gateway {
	struct prefix address;
	int ifindex;
};

struct gateways GROWING(struct gateway);

/* Appends the next hops of the default routes that leave by an interface, or of the best ones if
 * `ifindex` is 0. Needs no privilege. */
int route_find_gateways(int ifindex, struct gateways *gateways);

/* The router that an address is behind, or else the address itself. hop->ifindex is 0 if there is
 * no route, or the address is this machine's. */
int route_find_next_hop(const struct prefix *address, struct gateway *hop);
