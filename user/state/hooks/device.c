#include "state/hooks/device.h"

#include "netlink/link.h"
#include "state/maps/diagnosis.h"
#include "util/error.h"

#include <linux/if_link.h>
#include <linux/version.h>
#include <net/if_arp.h>
#include <stdarg.h>
#include <string.h>

#define STRIPS_VLAN_TAGS "rx-vlan-hw-parse"

/* Its receive buffers hold 3,072 bytes, and it runs XDP only on a frame that fits in one. */
#define VMXNET3_XDP_MTU (3072 - ETH_HLEN - 4 - ETH_FCS_LEN)

/* These give XDP one buffer for each frame, so they refuse an MTU that would need more. */
static const char *const single_buffer_drivers[] = {
	"ena",	     "fsl_dpa", "fsl_dpaa2_eth", "funeth",  "gve",	   "igb",      "igc",
	"ixgbe",     "ixgbevf", "mana",		 "mlx4_en", "mtk_soc_eth", "mvpp2",    "nicvf",
	"rvu_nicpf", "sfc",	"sfc_siena",	 "st_gmac", "st_mac100",   "st_xgmac",
};

/* These merge segments in the hardware or the hypervisor, but not while XDP is on. */
static const char *const merging_drivers[] = {"bnxt_en", "gve", "qede", "virtio_net"};

/* These did the same before this release of Linux. */
#define MANY_BUFFERS_SINCE KERNEL_VERSION(6, 4, 0)
static const char *const once_single_buffer_drivers[] = {"i40e", "ice", "mlx5_core"};

PRINTF_LIKE static struct remark remark_of(const char *format, ...)
{
	struct remark remark;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(remark.text, sizeof(remark.text), format, arguments);
	va_end(arguments);
	return remark;
}

#define HARMS(...) ((struct xdp_prospect){XDP_HARMS, remark_of(__VA_ARGS__)})

static bool is_kind(const struct link *link, const char *kind)
{
	return strcmp(link->kind, kind) == 0;
}

static bool has_driver(const struct nic *nic, const char *driver)
{
	return strcmp(nic->driver.text, driver) == 0;
}

static bool caps_mtu(const struct nic *nic)
{
	const char *driver = nic->driver.text;

	return text_choice(driver, single_buffer_drivers, COUNT_OF(single_buffer_drivers)) >= 0 ||
	       (nic->kernel < MANY_BUFFERS_SINCE &&
		text_choice(driver, once_single_buffer_drivers,
			    COUNT_OF(once_single_buffer_drivers)) >= 0);
}

struct xdp_prospect nic_xdp_prospect(const struct nic *nic)
{
	const struct link *link = &nic->link;

	if (is_kind(link, "veth"))
		return HARMS(
			"%s is a veth, on which XDP turns off the other end's segmentation "
			"offload and slows TCP several times, and answers to a flood need GRO there",
			link->name);
	/* Whoever opens a persistent tap next may ask for super-packets. */
	if (link->tun_has_offloads || link->tun_persists)
		return HARMS(
			"%s is a tap that can carry super-packets, and XDP would count each as "
			"one packet",
			link->name);
	if (has_driver(nic, "vmxnet3"))
		return HARMS(
			"vmxnet3, the driver of %s, turns LRO off for XDP and lets jumbo frames "
			"past it",
			link->name);
	if (nic->takes_super_packets &&
	    text_choice(nic->driver.text, merging_drivers, COUNT_OF(merging_drivers)) >= 0)
		return HARMS(
			"%s, the driver of %s, turns its receive offloads off for XDP, which slows TCP",
			nic->driver.text, link->name);
	if (!caps_mtu(nic))
		return (struct xdp_prospect){XDP_HARMLESS};
	/* At boot, limits come before whatever sets the MTU. */
	if (!link->up)
		return HARMS(
			"%s is down, so its MTU may not be set yet, and its driver, %s, refuses "
			"jumbo frames while XDP is on",
			link->name, nic->driver.text);
	return (struct xdp_prospect){
		XDP_CAPS_MTU,
		remark_of("%s, the driver of %s, refuses an MTU for jumbo frames while XDP is on",
			  nic->driver.text, link->name),
	};
}

static struct xdp_prospect prospect_of(const struct link *link)
{
	struct nic nic = {.link = *link, .kernel = kernel_running()};

	if (!link->kind[0]) {
		nic.driver = ethtool_driver(link->name);
		nic.takes_super_packets = ethtool_offload(link->name, "rx-gro-hw") != OFFLOAD_OFF;
	}
	return nic_xdp_prospect(&nic);
}

bool device_hands_xdp_down(const struct link *link)
{
	return is_kind(link, "bond") || strcmp(ethtool_driver(link->name).text, "hv_netvsc") == 0;
}

/* The second folder outlasts a reboot, after which limits come before Calico starts. */
static bool host_has_calico(void)
{
	return access("/run/calico", F_OK) == 0 || access("/var/lib/calico", F_OK) == 0;
}

/* A bond hands its XDP program to each member, and turns away any that cannot run it. */
int device_xdp_prospect(const struct link *link, struct xdp_prospect *prospect)
{
	AUTO_GROWING struct links members = {0};

	*prospect = prospect_of(link);
	if (prospect->effect != XDP_HARMS && host_has_calico()) {
		*prospect = HARMS(
			"Calico is on this host, and removes XDP programs that are not its own");
		return 0;
	}
	if (!is_kind(link, "bond"))
		return 0;
	TRY(link_list_members(link->ifindex, &members));
	if (!members.count || !link->up)
		*prospect =
			HARMS("%s is a bond that is %s, and XDP on it would keep out any member "
			      "that cannot run it",
			      link->name, members.count ? "still down" : "still without members");
	for (size_t i = 0; i < members.count; i++) {
		struct xdp_prospect member = prospect_of(&members.items[i]);

		if (member.effect > prospect->effect)
			*prospect = member;
	}
	return 0;
}

bool device_has_ethernet(const struct link *link)
{
	return link->type == ARPHRD_ETHER || link->type == ARPHRD_LOOPBACK;
}

bool device_has_leftover_header(const struct link *link)
{
	static const char *const kinds[] = {"xfrm", "vti", "vti6", "gre", "ip6gre"};

	return text_choice(link->kind, kinds, COUNT_OF(kinds)) >= 0;
}

/* `stripper` is the device itself, or a member of it. */
static struct remark stripping_by(const struct link *stripper, const char *target)
{
	const char *name = stripper->name;

	if (is_kind(stripper, "veth"))
		return remark_of("the other end of %s strips VLAN tags, as it does unless it has "
				 "`txvlan off`; run `sudo lbctl attach %s --mode tc`",
				 name, target);
	switch (ethtool_offload(name, STRIPS_VLAN_TAGS)) {
	case OFFLOAD_ON:
		return remark_of("%s strips VLAN tags; run `ethtool -K %s rxvlan off`, or `sudo "
				 "lbctl attach %s --mode tc`",
				 name, name, target);
	case OFFLOAD_FIXED_ON:
		return remark_of(
			"%s strips VLAN tags, which cannot be turned off; run `sudo lbctl attach %s --mode tc`",
			name, target);
	default:
		return (struct remark){0};
	}
}

static int find_stripping(const struct link *link, enum lb_mode mode, const char *target,
			  struct remark *cause)
{
	static const char *const stacked[] = {"bond", "team", "bridge", "macvlan", "ipvlan"};
	AUTO_GROWING struct links members = {0};

	if (mode == LB_MODE_XDP_GENERIC && text_choice(link->kind, stacked, COUNT_OF(stacked)) >= 0)
		*cause = remark_of("the kernel strips VLAN tags before frames reach %s; run `sudo "
				   "lbctl attach %s --mode tc`",
				   link->name, target);
	else if (!is_kind(link, "bond"))
		*cause = stripping_by(link, target);
	else /* Its program runs on its members, and its own setting does not reach them. */
		TRY(link_list_members(link->ifindex, &members));
	for (size_t i = 0; i < members.count && !cause->text[0]; i++)
		*cause = stripping_by(&members.items[i], target);
	return 0;
}

int device_vlan_obstacle(int ifindex, enum lb_mode mode, const char *target,
			 struct vlan_obstacle *obstacle)
{
	struct remark cause = {0};
	struct link link;

	*obstacle = (struct vlan_obstacle){0};
	if (mode == LB_MODE_TC)
		return 0;
	TRY(link_get(ifindex, &link));
	TRY(find_stripping(&link, mode, target, &cause));
	if (!cause.text[0])
		return 0;
	obstacle->is_declared = ethtool_offload(link.name, STRIPS_VLAN_TAGS) != OFFLOAD_OFF;
	obstacle->why = remark_of("--vlan cannot work in XDP while %s", cause.text);
	return 0;
}

struct remark device_blind_spot(const struct link *link, enum lb_mode mode)
{
	const char *name = link->name;

	if (is_kind(link, "bridge") || is_kind(link, "openvswitch"))
		return remark_of(
			"%s is a bridge, so limits on it see only what this host sends, "
			"receives or routes; for traffic between its ports, attach to those",
			name);
	if (is_kind(link, "vrf"))
		return remark_of(
			"%s is a VRF, and what arrives in it does not pass its ingress hook; "
			"attach to its members",
			name);
	if (is_kind(link, "ifb"))
		return remark_of(
			"%s is an ifb, and what is redirected to it does not pass its hooks; "
			"attach to the interface that it comes from",
			name);
	if (link->ipvlan_mode == IPVLAN_MODE_L3S)
		return remark_of(
			"%s is an ipvlan in mode l3s, and what arrives from outside does not "
			"pass its ingress hook; attach to its parent, or use mode l3",
			name);
	if (mode == LB_MODE_XDP && link->mtu > VMXNET3_XDP_MTU &&
	    strcmp(ethtool_driver(name).text, "vmxnet3") == 0)
		return remark_of("vmxnet3 lets jumbo frames past XDP, and the MTU of %s is %u; run "
				 "`sudo lbctl attach %s --mode tc`",
				 name, link->mtu, name);
	return (struct remark){0};
}
