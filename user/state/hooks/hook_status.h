/* What runs on both directions of an interface: in tc filters, on tcx links and on the XDP hook.
 * attach/hooks/hooks.h changes it. */
#pragma once

#include "netlink/tc.h"
#include "state/maps/program.h"

#include <linux/bpf.h>

/* BPF_TCX_INGRESS, with egress after it, and BPF_F_BEFORE: 6.1's headers lack them. */
#define ATTACH_TCX_INGRESS 46
#define ATTACH_FIRST (1U << 3)
#define MOST_TCX_PROGRAMS 64

/* Our filter on the clsact qdisc. */
struct tc_hook {
	struct tc_filter ours; /* its program_id is 0 if there is none */
	bool preceded;	       /* by another filter */
};

int tc_hook_inspect(int ifindex, enum lb_direction direction, struct tc_hook *hook);

/* The line of programs that runs before any tc filter. What a container sends through a netkit
 * device passes a line of that device's own first, which counts as the start of its ingress line.
 * Only root can see any of it. */
struct tcx_hook {
	int ifindex;
	enum lb_direction direction;
	uint32_t program_id, link_id; /* of ours, or 0 */
	uint32_t further_link_id;     /* of another of ours, which a killed attach has left */
	bool has_neighbours;
	bool preceded;		    /* one of them runs before ours, or so before any tc filter */
	enum bpf_attach_type front; /* where to attach, in order to be first */
};

int tcx_hook_inspect(int ifindex, enum lb_direction direction, struct tcx_hook *hook);

bool tcx_link_is_detached(const struct bpf_link_info *link);

/* Whether the kernel has tcx at all. */
bool tcx_exists(int ifindex);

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

/* For root: the ingress program that does the limiting, while any other passes everything. Its id
 * is 0 if there is none. */
int hooks_find_on_duty(const struct hooks *hooks, struct ingress *on_duty);

#define MOST_PROGRAMS (MOST_INGRESS_PROGRAMS + 1)
/* All of ours, in both directions. Returns how many there are. */
size_t hooks_list_programs(const struct hooks *hooks, uint32_t ids[MOST_PROGRAMS]);
/* For root: 1 if all of those are, 0 if not, or a failure. */
int hooks_are_of_this_build(const struct hooks *hooks);
