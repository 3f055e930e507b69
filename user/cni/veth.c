#include "cni/veth.h"

#include "netlink/netns.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>

static int read_inside(const struct cni_request *request, int netns, struct link *link)
{
	AUTO_CLOSE int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);

	if (home < 0)
		return cni_fail(CNI_HOST_FAILURE, "cannot open the host's network namespace: %m");
	/* A namespace that was unmounted leaves a plain file behind. */
	if (setns(netns, CLONE_NEWNET) < 0)
		return errno == EINVAL
			       ? cni_fail(CNI_UNKNOWN_CONTAINER,
					  "CNI_NETNS: %s is not a network namespace",
					  request->netns)
			       : cni_fail(CNI_HOST_FAILURE, "cannot enter %s: %m", request->netns);

	int status = link_get_named(request->ifname, link);

	if (setns(home, CLONE_NEWNET) < 0)
		return cni_fail(CNI_HOST_FAILURE,
				"cannot return to the host's network namespace: %m");
	TRY_AS(CNI_HOST_FAILURE, status);
	if (!link->ifindex)
		return cni_fail(CNI_UNKNOWN_CONTAINER,
				"CNI_IFNAME: the container has no interface %s", request->ifname);
	return 0;
}

int cni_find_host_end(const struct cni_request *request, struct link *host_end)
{
	AUTO_CLOSE int netns = open(request->netns, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct link inside;
	int32_t id;

	if (netns < 0)
		return cni_fail(errno == ENOENT || errno == ESRCH ? CNI_UNKNOWN_CONTAINER
								  : CNI_HOST_FAILURE,
				"CNI_NETNS: cannot open %s: %m", request->netns);
	TRY(read_inside(request, netns, &inside));
	if (strcmp(inside.kind, "veth") != 0 && strcmp(inside.kind, "netkit") != 0)
		return cni_fail(
			CNI_BAD_CONFIGURATION,
			"the container's %s is not a veth or a netkit, so it has no end on the host to limit; "
			"chain lbctl after a plugin such as bridge or ptp",
			inside.name);
	/* The peer may be in a third namespace, and its index then means nothing here. */
	TRY_AS(CNI_HOST_FAILURE, link_get(inside.peer_ifindex, host_end));
	TRY_AS(CNI_HOST_FAILURE, netns_id(netns, &id));
	if (strcmp(host_end->kind, inside.kind) != 0 || host_end->peer_ifindex != inside.ifindex ||
	    id < 0 || host_end->peer_netns != id)
		return cni_fail(CNI_BAD_CONFIGURATION,
				"the other end of the container's %s is not on the host",
				inside.name);
	return 0;
}
