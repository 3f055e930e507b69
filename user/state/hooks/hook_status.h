/* What runs on both directions of an interface. attach/hooks/hooks.h changes it. */
#pragma once

#include "state/hooks/tc_status.h"
#include "state/maps/program.h"

/* What runs on an interface's XDP hook: one program, or libxdp's dispatcher with several. */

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

struct hooks {
	struct xdp_hook xdp;
	struct tcx_hook tcx[LB_DIRECTIONS];
	struct tc_hook tc[LB_DIRECTIONS];
};

/* One of our ingress programs. There is more than one only while an attach is under way. */
struct ingress {
	uint32_t id;
	enum lb_mode mode;
};

int hooks_inspect(int ifindex, struct hooks *hooks);

#define MOST_INGRESS_PROGRAMS (XDP_DISPATCHER_SLOTS + 1)

/* Returns how many there are. */
size_t hooks_list_ingress(const struct hooks *hooks, struct ingress list[MOST_INGRESS_PROGRAMS]);

/* The id of one of our programs, or 0. */
uint32_t hooks_any_program(const struct hooks *hooks);
/* The one on a link, or else the one in a filter. */
uint32_t hooks_tc_program(const struct hooks *hooks, enum lb_direction direction);

static inline uint32_t hooks_egress_program(const struct hooks *hooks)
{
	return hooks_tc_program(hooks, LB_EGRESS);
}

/* Whether a tc filter, or, as far as root can see, a tcx program runs before ours. */
bool hooks_are_preceded(const struct hooks *hooks, enum lb_direction direction);

/* For root: the ingress program that is not standing by. Its id is 0 if there is none. */
int hooks_find_on_duty(const struct hooks *hooks, struct ingress *on_duty);

#define MOST_PROGRAMS (MOST_INGRESS_PROGRAMS + 1)
/* All of ours, in both directions. Returns how many there are. */
size_t hooks_list_programs(const struct hooks *hooks, uint32_t ids[MOST_PROGRAMS]);
/* For root: 1 if all of those are, 0 if not, or a failure. */
int hooks_are_of_this_build(const struct hooks *hooks);
