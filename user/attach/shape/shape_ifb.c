#include "attach/shape/shape_ifb.h"

#include "state/find/pins.h"
#include "state/hooks/shape_status.h"
#include "util/error.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#define DESCRIPTION "lbctl: delayed ingress packets wait here; lbctl detach removes it"

int ifb_check(int ifindex)
{
	struct ifb_identity identity = ifb_identity_for(ifindex);
	struct link link;

	TRY(link_get_named(identity.name, &link));
	if (link.ifindex && !ifb_is_ours(&link, &identity))
		return fail(
			"--shape needs the name %s for its ifb, and another interface has it; rename that one",
			identity.name);
	return 0;
}

/* Loads the module ifb with no devices. If the kernel loads it on demand, as it does if this fails,
 * it also makes ifb0 and ifb1. */
static void load_module(void)
{
	char *arguments[] = {"modprobe", "--quiet", "ifb", "numifbs=0", NULL};
	pid_t child;

	if (posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) == 0)
		waitpid(child, NULL, 0);
}

static int create(int ifindex)
{
	struct ifb_identity identity = ifb_identity_for(ifindex);
	union netlink_request request;
	struct nlmsghdr *message = link_start(&request, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, 0);

	mnl_attr_put_strz(message, IFLA_IFNAME, identity.name);
	mnl_attr_put(message, IFLA_ADDRESS, ETH_ALEN, identity.address);
	link_put_kind(message, "ifb");
	load_module();
	if (netlink_exchange(message, NULL, NULL) == 0)
		return 0;
	if (errno == EOPNOTSUPP)
		return fail(
			"this kernel has no ifb device, which --shape needs; install its ifb module, or attach without --shape");
	return fail("cannot create %s: %s", identity.name, error_message());
}

/* Keeps it from getting a link-local address and its route. Without IPv6 this fails, harmlessly. */
static void forgo_ipv6_address(const struct link *ifb)
{
	union netlink_request request;
	struct nlmsghdr *message = link_start(&request, RTM_SETLINK, 0, ifb->ifindex);
	struct nlattr *families = mnl_attr_nest_start(message, IFLA_AF_SPEC);
	struct nlattr *ipv6 = mnl_attr_nest_start(message, AF_INET6);

	mnl_attr_put_u8(message, IFLA_INET6_ADDR_GEN_MODE, IN6_ADDR_GEN_MODE_NONE);
	mnl_attr_nest_end(message, ipv6);
	mnl_attr_nest_end(message, families);
	netlink_exchange(message, NULL, NULL);
}

static int bring_up(const struct link *ifb)
{
	struct ifinfomsg up = {
		.ifi_index = ifb->ifindex, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
	union netlink_request request;
	struct nlmsghdr *message = netlink_start(&request, RTM_SETLINK, 0, &up, sizeof(up));

	mnl_attr_put(message, IFLA_IFALIAS, strlen(DESCRIPTION), DESCRIPTION);
	if (netlink_exchange(message, NULL, NULL) < 0)
		return fail("cannot bring %s up: %s", ifb->name, error_message());
	return 0;
}

int ifb_set_up(int ifindex, struct link *ifb)
{
	TRY(ifb_find(ifindex, ifb));
	if (!ifb->ifindex) {
		TRY(create(ifindex));
		TRY(ifb_find(ifindex, ifb));
	}
	forgo_ipv6_address(ifb);
	return bring_up(ifb);
}

int ifb_tear_down(int ifindex)
{
	union netlink_request request;
	struct link ifb;

	TRY(ifb_find(ifindex, &ifb));
	if (ifb.ifindex &&
	    netlink_exchange(link_start(&request, RTM_DELLINK, 0, ifb.ifindex), NULL, NULL) < 0)
		return fail("cannot remove %s: %s", ifb.name, error_message());
	return 0;
}

int ifb_remove_orphans(void)
{
	AUTO_GROWING struct links ifbs = {0};

	TRY(link_list_kind("ifb", &ifbs));
	for (size_t i = 0; i < ifbs.count; i++) {
		int ifindex = ifb_served_index(&ifbs.items[i]);
		struct link served = {0};

		if (!ifindex)
			continue;
		/* A zone has an ifb only if a command was killed while it tried one out. */
		if (!index_is_of_zone(ifindex))
			TRY(link_get(ifindex, &served));
		if (!served.ifindex)
			TRY(ifb_tear_down(ifindex));
	}
	return 0;
}
