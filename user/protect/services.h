/* What the kernel tells any user about this network namespace's services. */
#pragma once

#include "util/base.h"

#define PORTS (UINT16_MAX + 1)

/* The ports on which a socket listens to more than the loopback. */
struct services {
	bool tcp[PORTS], udp[PORTS];
};

int services_read(struct services *services);

/* The TCP connections that listeners have completed, ever. A SYN alone is not among them. */
int services_count_handshakes(uint64_t *count);

/* Whether IPVS hands packets on to servers that answer by another way. No socket and no entry in
 * conntrack knows of those connections, and their replies do not pass lbctl. */
bool services_have_direct_return(void);
