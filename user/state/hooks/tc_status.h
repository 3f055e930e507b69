/* Where our tc program is on an interface: in a filter of the clsact qdisc, or on a tcx link. */
#pragma once

#include "netlink/tc.h"

#include <linux/bpf.h>

/* BPF_TCX_INGRESS, with egress after it, and BPF_F_BEFORE: 6.1's headers lack them. */
#define ATTACH_TCX_INGRESS 46
#define ATTACH_FIRST (1U << 3)
#define MOST_TCX_PROGRAMS 64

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
