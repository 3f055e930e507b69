#include "netlink/link.h"

#include "util/base.h"
#include "util/error.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/if.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>

static const struct nlattr *find(const struct nlmsghdr *message, uint16_t type)
{
	return netlink_find(message, sizeof(struct ifinfomsg), type);
}

static void read_kind(const struct nlattr *info, struct link *link)
{
	const struct nlattr *data = netlink_find_nested(info, IFLA_INFO_DATA);

	netlink_read_string(netlink_find_nested(info, IFLA_INFO_KIND), link->kind,
			    sizeof(link->kind));
	if (strcmp(link->kind, "ipvlan") == 0 || strcmp(link->kind, "ipvtap") == 0)
		netlink_read(netlink_find_nested(data, IFLA_IPVLAN_MODE), &link->ipvlan_mode,
			     sizeof(link->ipvlan_mode));
	if (strcmp(link->kind, "tun") != 0)
		return;
	netlink_read(netlink_find_nested(data, IFLA_TUN_VNET_HDR), &link->tun_has_offloads,
		     sizeof(link->tun_has_offloads));
	netlink_read(netlink_find_nested(data, IFLA_TUN_PERSIST), &link->tun_persists,
		     sizeof(link->tun_persists));
}

static int on_link(const struct nlmsghdr *message, void *context)
{
	const struct ifinfomsg *fixed = mnl_nlmsg_get_payload(message);
	const struct nlattr *xdp = find(message, IFLA_XDP);
	const struct nlattr *peer_netns = find(message, IFLA_LINK_NETNSID);
	struct link *link = context;

	*link = (struct link){.ifindex = fixed->ifi_index};
	link->type = fixed->ifi_type;
	link->up = fixed->ifi_flags & IFF_UP;
	link->mtu = netlink_read_u32(find(message, IFLA_MTU));
	link->tx_queues = netlink_read_u32(find(message, IFLA_NUM_TX_QUEUES));
	link->tx_queue_length = netlink_read_u32(find(message, IFLA_TXQLEN));
	link->native_xdp_id = netlink_read_u32(netlink_find_nested(xdp, IFLA_XDP_DRV_PROG_ID));
	link->generic_xdp_id = netlink_read_u32(netlink_find_nested(xdp, IFLA_XDP_SKB_PROG_ID));
	link->peer_ifindex = (int)netlink_read_u32(find(message, IFLA_LINK));
	link->peer_netns = peer_netns ? (int32_t)netlink_read_u32(peer_netns) : -1;
	netlink_read(find(message, IFLA_ADDRESS), link->address, sizeof(link->address));
	netlink_read_string(find(message, IFLA_IFNAME), link->name, sizeof(link->name));
	read_kind(find(message, IFLA_LINKINFO), link);
	return MNL_CB_OK;
}

struct nlmsghdr *link_start(union netlink_request *request, uint16_t type, uint16_t flags,
			    int ifindex)
{
	struct ifinfomsg fixed = {.ifi_index = ifindex};

	return netlink_start(request, type, flags, &fixed, sizeof(fixed));
}

static int get(int ifindex, const char *name, struct link *link)
{
	union netlink_request request;
	struct nlmsghdr *message = link_start(&request, RTM_GETLINK, 0, ifindex);

	if (name)
		mnl_attr_put_strz(message, IFLA_ALT_IFNAME, name);
	*link = (struct link){0};
	if (netlink_exchange(message, on_link, link) < 0 && errno != ENODEV)
		return fail("cannot read a network interface: %s", error_message());
	return 0;
}

int link_get(int ifindex, struct link *link)
{
	return get(ifindex, NULL, link);
}

int link_get_named(const char *name, struct link *link)
{
	*link = (struct link){0};
	return strlen(name) < ALTIFNAMSIZ ? get(0, name, link) : 0;
}

bool link_may_exist(int ifindex)
{
	struct link link;

	return link_get(ifindex, &link) < 0 || link.ifindex;
}

int link_open_namer(void)
{
	int namer = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	return namer < 0 ? fail("cannot open a socket: %m") : namer;
}

int link_name_at(int namer, int ifindex, char name[IF_NAMESIZE])
{
	struct ifreq request = {.ifr_ifindex = ifindex};

	if (ioctl(namer, SIOCGIFNAME, &request) < 0)
		return errno == ENODEV ? false : fail("cannot read the name of an interface: %m");
	memcpy(name, request.ifr_name, IF_NAMESIZE);
	return true;
}

static int on_listed_link(const struct nlmsghdr *message, void *context)
{
	struct links *links = context;

	APPEND(links, (struct link){0});
	return on_link(message, &links->items[links->count - 1]);
}

static int list(struct nlmsghdr *message, struct links *links)
{
	if (netlink_exchange(message, on_listed_link, links) < 0)
		return fail("cannot list the network interfaces: %s", error_message());
	return 0;
}

int link_list_members(int master, struct links *members)
{
	union netlink_request request;
	struct nlmsghdr *message = link_start(&request, RTM_GETLINK, NLM_F_DUMP, 0);

	mnl_attr_put_u32(message, IFLA_MASTER, (uint32_t)master);
	return list(message, members);
}

void link_put_kind(struct nlmsghdr *message, const char *kind)
{
	struct nlattr *info = mnl_attr_nest_start(message, IFLA_LINKINFO);

	mnl_attr_put_strz(message, IFLA_INFO_KIND, kind);
	mnl_attr_nest_end(message, info);
}

int link_list_kind(const char *kind, struct links *links)
{
	union netlink_request request;
	struct nlmsghdr *message = link_start(&request, RTM_GETLINK, NLM_F_DUMP, 0);

	link_put_kind(message, kind);
	return list(message, links);
}

struct xdp_search {
	uint32_t id;
	bool found;
};

static int on_any_link(const struct nlmsghdr *message, void *context)
{
	struct xdp_search *search = context;
	struct link link;

	on_link(message, &link);
	search->found |= link.native_xdp_id == search->id || link.generic_xdp_id == search->id;
	return MNL_CB_OK;
}

int link_any_runs_xdp(uint32_t program_id)
{
	struct xdp_search search = {.id = program_id};
	union netlink_request request;

	TRY(netlink_exchange(link_start(&request, RTM_GETLINK, NLM_F_DUMP, 0), on_any_link,
			     &search));
	return search.found;
}

int link_set_tx_queue_length(int ifindex, uint32_t length)
{
	union netlink_request request;
	struct nlmsghdr *message = link_start(&request, RTM_SETLINK, 0, ifindex);

	mnl_attr_put_u32(message, IFLA_TXQLEN, length);
	if (netlink_exchange(message, NULL, NULL) < 0)
		return fail("cannot set txqueuelen: %s", error_message());
	return 0;
}

int link_refuse_unknown(const char *name)
{
	return refuse("there is no interface '%s'; `ip link` lists them", name);
}

/* The kernel has about 64, and writes all their names without being told how many fit. */
#define MOST_FEATURES 1024
#define FEATURES_PER_BLOCK 32

static bool ask(const char *dev, void *question)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = {.ifr_data = question};

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", dev);
	return ioctl(fd, SIOCETHTOOL, &request) == 0;
}

struct phrase ethtool_driver(const char *dev)
{
	struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};

	return phrase_of("%.*s", (int)sizeof(info.driver), ask(dev, &info) ? info.driver : "");
}

static int feature_number(const char *dev, const char *feature)
{
	AUTO_FREE struct ethtool_gstrings *names =
		allocate(1, sizeof(*names) + (size_t)MOST_FEATURES * ETH_GSTRING_LEN);

	names->cmd = ETHTOOL_GSTRINGS;
	names->string_set = ETH_SS_FEATURES;
	if (!ask(dev, names))
		return -1;
	for (size_t i = 0; i < names->len; i++)
		if (strncmp((char *)&names->data[i * ETH_GSTRING_LEN], feature, ETH_GSTRING_LEN) ==
		    0)
			return (int)i;
	return -1;
}

enum offload ethtool_offload(const char *dev, const char *feature)
{
	const uint32_t blocks = MOST_FEATURES / FEATURES_PER_BLOCK;
	AUTO_FREE struct ethtool_gfeatures *all =
		allocate(1, sizeof(*all) + blocks * sizeof(*all->features));
	int number = feature_number(dev, feature);

	all->cmd = ETHTOOL_GFEATURES;
	all->size = blocks;
	if (number < 0 || !ask(dev, all))
		return OFFLOAD_OFF;

	const struct ethtool_get_features_block *block =
		&all->features[number / FEATURES_PER_BLOCK];
	uint32_t bit = 1U << number % FEATURES_PER_BLOCK;

	if (!(block->active & bit))
		return OFFLOAD_OFF;
	return block->available & bit ? OFFLOAD_ON : OFFLOAD_FIXED_ON;
}
