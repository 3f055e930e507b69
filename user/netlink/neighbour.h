/* Asks the kernel where a host is: by which interface it is reached, and at which Ethernet address.
 * Nothing is sent to the host, and no privilege is needed. */
#pragma once

#include "policy/value/prefix.h"

/* What the kernel does not know is 0. */
struct neighbour {
	struct prefix address;
	struct prefix mac; /* its own, or that of the router in front of it */
	int ifindex;
	bool is_behind_router;
};

struct neighbours GROWING(struct neighbour);

int neighbour_find(const struct prefix *address, struct neighbour *neighbour);

/* Appends one for each IP address that is known to have that Ethernet address. */
int neighbours_find_by_mac(const struct prefix *mac, struct neighbours *neighbours);

/* The port of a bridge on which the neighbour was last seen, or else its own interface. */
int neighbour_find_port(const struct neighbour *neighbour, int *ifindex);
