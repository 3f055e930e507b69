/* What a kind of device, or its driver, does to lbctl's hooks and they to it. Each fact here is a
 * row of docs/devices.md. */
#pragma once

#include "lb_state.h"
#include "netlink/link.h"
#include "util/text.h"

/* A finding with its remedy. It is empty if there is nothing to say. */
struct remark {
	char text[320];
};

/* A device that receives frames itself, as opposed to a bond, whose members do. */
struct nic {
	struct link link;
	struct phrase driver;
	bool takes_super_packets; /* from the hardware or the hypervisor */
	unsigned int kernel;	  /* the running one, as KERNEL_VERSION() gives it */
};

enum xdp_effect {
	XDP_HARMLESS,
	XDP_CAPS_MTU, /* the driver refuses a larger MTU from then on */
	XDP_HARMS,
};

struct xdp_prospect {
	enum xdp_effect effect;
	struct remark why;
};

/* What native XDP would do. It follows from the facts alone, and asks the kernel nothing. */
struct xdp_prospect nic_xdp_prospect(const struct nic *nic);

/* The same for any device. For a bond it is the worst among its members. */
int device_xdp_prospect(const struct link *link, struct xdp_prospect *prospect);

/* Whether its native XDP program runs on the devices beneath it, and sees their indexes. */
bool device_hands_xdp_down(const struct link *link);

bool device_has_ethernet(const struct link *link);
/* Whether the kernel leaves another device's header, or the tunnel's, in front of its packets. */
bool device_has_leftover_header(const struct link *link);

struct vlan_obstacle {
	struct remark why;
	bool is_declared; /* `ethtool -k` on the device itself says that it strips tags */
};

/* Why the ingress hook of that mode would not see VLAN tags. `target` is what follows `lbctl
 * attach` in a remedy. */
int device_vlan_obstacle(int ifindex, enum lb_mode mode, const char *target,
			 struct vlan_obstacle *obstacle);

/* Traffic that one would expect the device's hooks to see, and that they do not. */
struct remark device_blind_spot(const struct link *link, enum lb_mode mode);
