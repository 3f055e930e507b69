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
