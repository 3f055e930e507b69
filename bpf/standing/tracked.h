/* What conntrack knows of a packet that arrives.
 *
 * A program can ask only if conntrack was loaded before it, and if the kernel has its type
 * information. So the datapath has two functions that know nothing, and tracking.bpf.o is the same
 * datapath with those of conntrack.bpf.c linked in their place. */
#pragma once

#include "lb_table.h"

#include <linux/bpf.h>

enum lb_tracked {
	LB_NOT_TRACKED,
	LB_TRACKED_INWARD,	/* the sender opened the connection */
	LB_TRACKED_OUTWARD,	/* the packet is a reply */
	LB_TRACKED_MASQUERADED, /* a reply to a source address that this host has put in */
};

/* Both return an enum lb_tracked. */
__u32 xdp_ask_conntrack(struct xdp_md *context, const struct lb_key *key);
__u32 tc_ask_conntrack(struct __sk_buff *skb, const struct lb_key *key);
