/* What runs on an interface's XDP hook: one program, or libxdp's dispatcher with several. */
#pragma once

#include "state/maps/program.h"

#define XDP_DISPATCHER_SLOTS 10

struct xdp_hook {
	int ifindex;
	uint32_t id;	   /* what the interface runs; 0 for nothing */
	enum lb_mode mode; /* of that */
	/* The rest is known to root alone. */
	bool is_dispatcher;
	size_t neighbours;
	size_t count;
	uint32_t theirs[XDP_DISPATCHER_SLOTS];
	uint32_t ours[XDP_DISPATCHER_SLOTS];
	uint32_t link; /* that holds the last of ours in the dispatcher */
};

int xdp_hook_inspect(int ifindex, struct xdp_hook *hook);
