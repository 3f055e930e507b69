/* This machine's addresses, but for those of the loopback and IPv6 link-local ones. */
#pragma once

#include "policy/value/prefix.h"
#include "util/growing.h"

#include <net/if.h>

struct own_address {
	struct prefix address;
	/* It is the only one of its family and the machine is no router, so every packet has it. */
	bool is_in_every_packet;
};

struct own_addresses GROWING(struct own_address);

/* Where one interface stands in the network, as far as the machine's addresses tell. */
struct place {
	bool is_end_host; /* the machine forwards nothing */
	/* If this one has a public IPv4 address and a router's others have only private ones, it
	 * must be the outside of a NAT. This is then the name of one of those others, and else
	 * empty. */
	char inner[IF_NAMESIZE];
};

/* Those of one interface, or of all if `dev` is NULL. There are none if they cannot be read. */
void own_addresses_read(const char *dev, struct own_addresses *own, struct place *place);

/* Those of all interfaces, the loopback included, and the broadcast addresses of their networks. */
int own_addresses_list_all(struct prefixes *all);
