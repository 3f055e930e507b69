#include "netlink/neighbour.h"

#include "netlink/netlink.h"
#include "netlink/route.h"
#include "policy/value/mac.h"
#include "util/error.h"

#include <errno.h>
#include <linux/neighbour.h>

static const struct nlattr *attribute_of(const struct nlmsghdr *message, uint16_t type)
{
	return netlink_find(message, sizeof(struct ndmsg), type);
}

static struct prefix mac_in(const struct nlmsghdr *message)
{
	const struct nlattr *address = attribute_of(message, NDA_LLADDR);

	return address && mnl_attr_get_payload_len(address) == LB_MAC_BYTES
		       ? mac_of(mnl_attr_get_payload(address))
		       : (struct prefix){0};
}

static bool has_mac(const struct nlmsghdr *message, const struct prefix *wanted)
{
	const struct prefix mac = mac_in(message);

	return prefix_compare(&mac, wanted) == 0;
}

static int take_mac(const struct nlmsghdr *message, void *neighbour)
{
	((struct neighbour *)neighbour)->mac = mac_in(message);
	return MNL_CB_OK;
}

int neighbour_find(const struct prefix *address, struct neighbour *neighbour)
{
	struct gateway hop;

	TRY(route_find_next_hop(address, &hop));
	*neighbour = (struct neighbour){
		.address = *address,
		.ifindex = hop.ifindex,
		.is_behind_router = !prefix_covers(address, &hop.address),
	};
	if (!hop.ifindex)
		return 0;

	const struct ndmsg wanted = {.ndm_family =
					     hop.address.family == LB_IPV4 ? AF_INET : AF_INET6,
				     .ndm_ifindex = hop.ifindex};
	union netlink_request request;
	struct nlmsghdr *message =
		netlink_start(&request, RTM_GETNEIGH, 0, &wanted, sizeof(wanted));

	mnl_attr_put(message, NDA_DST, hop.address.length / 8, &hop.address.address);
	if (netlink_exchange(message, take_mac, neighbour) < 0 && errno != ENOENT &&
	    errno != ENODEV)
		return fail("cannot look up a neighbour: %s", error_message());
	return 0;
}

static int dump(uint8_t family, mnl_cb_t on_entry, void *context)
{
	const struct ndmsg wanted = {.ndm_family = family};
	union netlink_request request;

	if (netlink_exchange(
		    netlink_start(&request, RTM_GETNEIGH, NLM_F_DUMP, &wanted, sizeof(wanted)),
		    on_entry, context) < 0)
		return fail("cannot list the neighbours: %s", error_message());
	return 0;
}

struct mac_search {
	const struct prefix *mac;
	struct neighbours *found;
};

static int take_neighbour(const struct nlmsghdr *message, void *context)
{
	const struct mac_search *search = context;
	const struct ndmsg *entry = mnl_nlmsg_get_payload(message);
	union lb_address address;

	if (!has_mac(message, search->mac))
		return MNL_CB_OK;
	netlink_read(attribute_of(message, NDA_DST), &address, sizeof(address));
	APPEND(search->found,
	       (struct neighbour){
		       .address = prefix_of(&address,
					    entry->ndm_family == AF_INET ? LB_IPV4 : LB_IPV6, 128),
		       .mac = *search->mac,
		       .ifindex = entry->ndm_ifindex});
	return MNL_CB_OK;
}

int neighbours_find_by_mac(const struct prefix *mac, struct neighbours *neighbours)
{
	return dump(AF_UNSPEC, take_neighbour, &(struct mac_search){mac, neighbours});
}

struct port_search {
	const struct neighbour *neighbour;
	int port;
};

/* Permanent entries are the bridge's own addresses. Of several bridges that know the address, the
 * one that the route leads to counts. */
static int take_port(const struct nlmsghdr *message, void *context)
{
	struct port_search *search = context;
	const struct ndmsg *entry = mnl_nlmsg_get_payload(message);
	const int bridge = (int)netlink_read_u32(attribute_of(message, NDA_MASTER));

	if (bridge && !(entry->ndm_state & NUD_PERMANENT) &&
	    has_mac(message, &search->neighbour->mac) &&
	    (!search->port || bridge == search->neighbour->ifindex))
		search->port = entry->ndm_ifindex;
	return MNL_CB_OK;
}

int neighbour_find_port(const struct neighbour *neighbour, int *ifindex)
{
	struct port_search search = {neighbour, 0};

	if (neighbour->mac.length)
		TRY(dump(AF_BRIDGE, take_port, &search));
	*ifindex = search.port ?: neighbour->ifindex;
	return 0;
}
