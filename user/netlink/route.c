#include "netlink/route.h"

#include "netlink/netlink.h"
#include "util/error.h"

#include <errno.h>
#include <string.h>

/* A listing of all routes would take seconds on a router. So the question is for addresses that
 * only a default route leads to: IPv4's dummy address, and one of IPv6's for benchmarks. */
static const union lb_address unrouted[LB_FAMILIES] = {
	[LB_IPV4] = {.bytes = {192, 0, 0, 8}},
	[LB_IPV6] = {.bytes = {0x20, 0x01, 0x00, 0x02, [15] = 1}},
};

static void add_gateway(const struct nlattr *attribute, int ifindex, struct gateways *gateways)
{
	const char *bytes = mnl_attr_get_payload(attribute);
	size_t size = mnl_attr_get_payload_len(attribute);
	union lb_address address = {0};

	/* An IPv4 route may lead to an IPv6 neighbour. */
	if (mnl_attr_get_type(attribute) == RTA_VIA && size > sizeof(struct rtvia)) {
		bytes += sizeof(struct rtvia);
		size -= sizeof(struct rtvia);
	} else if (mnl_attr_get_type(attribute) != RTA_GATEWAY) {
		return;
	}
	memcpy(&address, bytes, MIN(size, sizeof(address)));
	APPEND(gateways,
	       (struct gateway){
		       prefix_of(&address, size == sizeof(address) ? LB_IPV6 : LB_IPV4, 128),
		       ifindex});
}

static void add_paths(const struct nlattr *paths, struct gateways *gateways)
{
	const struct rtnexthop *hop = mnl_attr_get_payload(paths);
	const struct nlattr *attribute;

	for (int left = mnl_attr_get_payload_len(paths);
	     left >= (int)sizeof(*hop) && RTNH_OK(hop, left);
	     left -= RTNH_ALIGN(hop->rtnh_len), hop = RTNH_NEXT(hop))
		for (attribute = (const void *)(hop + 1);
		     mnl_attr_ok(attribute, (int)((const char *)hop + hop->rtnh_len -
						  (const char *)attribute));
		     attribute = mnl_attr_next(attribute))
			add_gateway(attribute, hop->rtnh_ifindex, gateways);
}

static int on_route(const struct nlmsghdr *message, void *gateways)
{
	const int ifindex =
		(int)netlink_read_u32(netlink_find(message, sizeof(struct rtmsg), RTA_OIF));
	const struct nlattr *paths = netlink_find(message, sizeof(struct rtmsg), RTA_MULTIPATH);
	const struct nlattr *only = netlink_find(message, sizeof(struct rtmsg), RTA_GATEWAY)
					    ?: netlink_find(message, sizeof(struct rtmsg), RTA_VIA);

	if (paths)
		add_paths(paths, gateways);
	if (only)
		add_gateway(only, ifindex, gateways);
	return MNL_CB_OK;
}

/* How the kernel says that there is no route, or one that goes nowhere, or no such family. */
static bool means_no_route(int error)
{
	return error == ENETUNREACH || error == EHOSTUNREACH || error == EINVAL ||
	       error == EACCES || error == ENODEV || error == EOPNOTSUPP || error == EAFNOSUPPORT;
}

int route_find_gateways(int ifindex, struct gateways *gateways)
{
	for (enum lb_family family = 0; family < LB_FAMILIES; family++) {
		const struct rtmsg wanted = {.rtm_family = family == LB_IPV4 ? AF_INET : AF_INET6,
					     .rtm_dst_len = prefix_full_length(family),
					     .rtm_flags = RTM_F_FIB_MATCH};
		union netlink_request request;
		struct nlmsghdr *message =
			netlink_start(&request, RTM_GETROUTE, 0, &wanted, sizeof(wanted));

		mnl_attr_put(message, RTA_DST, wanted.rtm_dst_len / 8, &unrouted[family]);
		if (ifindex)
			mnl_attr_put_u32(message, RTA_OIF, (uint32_t)ifindex);
		if (netlink_exchange(message, on_route, gateways) < 0 && !means_no_route(errno))
			return fail("cannot look up the default route: %s", error_message());
	}
	return 0;
}

static int on_next_hop(const struct nlmsghdr *message, void *context)
{
	const struct rtmsg *route = mnl_nlmsg_get_payload(message);
	AUTO_GROWING struct gateways gateways = {0};
	struct gateway *hop = context;

	if (route->rtm_type != RTN_UNICAST)
		return MNL_CB_OK;
	hop->ifindex = (int)netlink_read_u32(netlink_find(message, sizeof(*route), RTA_OIF));
	on_route(message, &gateways);
	if (gateways.count)
		*hop = gateways.items[0];
	return MNL_CB_OK;
}

int route_find_next_hop(const struct prefix *address, struct gateway *hop)
{
	const struct rtmsg wanted = {.rtm_family = address->family == LB_IPV4 ? AF_INET : AF_INET6,
				     .rtm_dst_len = prefix_full_length(address->family)};
	union netlink_request request;
	struct nlmsghdr *message =
		netlink_start(&request, RTM_GETROUTE, 0, &wanted, sizeof(wanted));

	*hop = (struct gateway){.address = {address->address, address->family, wanted.rtm_dst_len}};
	mnl_attr_put(message, RTA_DST, wanted.rtm_dst_len / 8, &address->address);
	if (netlink_exchange(message, on_next_hop, hop) < 0 && !means_no_route(errno))
		return fail("cannot look up the route to %s: %s", prefix_text(address).text,
			    error_message());
	return 0;
}
