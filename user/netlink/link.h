/* Reads and changes a network device. */
#pragma once

#include "netlink/netlink.h"
#include "util/growing.h"
#include "util/text.h"

#include <net/ethernet.h>
#include <net/if.h>
#include <stdbool.h>

#define LOOPBACK_INDEX 1

struct link {
	int ifindex; /* 0 if there is no such device */
	char name[IF_NAMESIZE];
	char kind[16]; /* "veth", "ifb", ...; empty for hardware */
	uint16_t type; /* ARPHRD_ETHER, ... */
	bool up;
	uint8_t address[ETH_ALEN];
	uint32_t mtu;
	uint32_t tx_queues;
	uint32_t tx_queue_length;
	uint32_t native_xdp_id, generic_xdp_id; /* of the programs; 0 for none */
	uint16_t ipvlan_mode;
	bool tun_has_offloads; /* its reader and writer exchange super-packets */
	bool tun_persists;
	int peer_ifindex;   /* of a veth or a netkit */
	int32_t peer_netns; /* as netns_id() gives it; -1 if the peer is in this namespace */
};

/* Of the program that its XDP hook runs, or 0. */
static inline uint32_t link_xdp_id(const struct link *link)
{
	return link->native_xdp_id ?: link->generic_xdp_id;
}

struct links GROWING(struct link);

/* A device that does not exist is no failure. Neither needs privilege. */
int link_get(int ifindex, struct link *link);
int link_get_named(const char *name, struct link *link); /* by any of its names */

/* False only if the kernel says that there is no such device. A step that failed on a device which
 * was deleted meanwhile does not count as a failure. */
bool link_may_exist(int ifindex);

/* The quick way to many names. link_name_at() returns 1, 0 if there is no such device, or a
 * failure. */
int link_open_namer(void);
int link_name_at(int namer, int ifindex, char name[IF_NAMESIZE]);

/* The members of a bond, or the ports of a bridge. */
int link_list_members(int master, struct links *members);

/* While the module of that kind is not loaded, the kernel lists the devices of all kinds. */
int link_list_kind(const char *kind, struct links *links);

/* 1 if a device of this namespace runs that XDP program, 0 if none does, or a failure. */
int link_any_runs_xdp(uint32_t program_id);

struct nlmsghdr *link_start(union netlink_request *request, uint16_t type, uint16_t flags,
			    int ifindex);
void link_put_kind(struct nlmsghdr *message, const char *kind);
int link_set_tx_queue_length(int ifindex, uint32_t length);

int link_refuse_unknown(const char *name);

static inline void link_free_interfaces(struct if_nameindex **interfaces)
{
	if (*interfaces)
		if_freenameindex(*interfaces);
}

#define AUTO_INTERFACES CLEANUP(link_free_interfaces)

/* What `ethtool -i` and `ethtool -k` show of a device. Neither needs privilege. */

enum offload {
	OFFLOAD_OFF, /* or unknown to the kernel */
	OFFLOAD_ON,
	OFFLOAD_FIXED_ON,
};

/* Empty if the device does not say. */
struct phrase ethtool_driver(const char *dev);

/* `feature` is the kernel's name, such as "rx-gro-hw". */
enum offload ethtool_offload(const char *dev, const char *feature);
