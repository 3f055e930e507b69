#include "cni/request.h"

#include "netlink/netns.h"
#include "policy/value/units.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>

#define LONGEST_CONFIG (1 << 20)
#define LONGEST_CONTAINER_ID 1024

const char *const cni_versions[CNI_VERSIONS] = {"0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"};

json_object *cni_member(json_object *object, const char *key)
{
	json_object *found = NULL;

	if (!json_object_is_type(object, json_type_object))
		return NULL;
	json_object_object_foreach(object, name, value)
	{
		if (strcasecmp(name, key) == 0)
			found = value;
	}
	return found;
}

int cni_read_config(struct cni_request *request)
{
	AUTO_FREE char *text = allocate(LONGEST_CONFIG + 2, 1);
	size_t length = fread(text, 1, LONGEST_CONFIG + 1, stdin);
	enum json_tokener_error error;

	if (ferror(stdin))
		return cni_fail(CNI_IO_FAILURE, "cannot read the configuration: %m");
	if (length > LONGEST_CONFIG)
		return cni_fail(CNI_UNDECODABLE, "the configuration is longer than 1 MiB");
	request->config = json_tokener_parse_verbose(text, &error);
	if (error != json_tokener_success)
		return cni_fail(CNI_UNDECODABLE, "the configuration is not JSON: %s",
				json_tokener_error_desc(error));
	if (!json_object_is_type(request->config, json_type_object))
		return cni_fail(CNI_UNDECODABLE, "the configuration is not a JSON object");
	return 0;
}

int cni_read_version(struct cni_request *request)
{
	/* Only the first version had no such key. */
	const char *version =
		json_object_get_string(cni_member(request->config, "cniVersion")) ?: "0.1.0";
	int choice = text_choice(version, cni_versions, CNI_VERSIONS);

	if (choice < 0)
		return cni_fail(CNI_BAD_VERSION, "cniVersion is %.80s, and lbctl knows %s to %s",
				version, cni_versions[0], cni_versions[CNI_VERSIONS - 1]);
	request->version = (enum cni_version)choice;
	return 0;
}

/* An empty variable counts as one that is not set. */
static const char *read_variable(const char *name, bool is_needed, struct phrase *missing)
{
	const char *value = getenv(name);

	if (value && *value)
		return value;
	if (is_needed)
		text_append(missing->text, sizeof(missing->text), " %s", name);
	return NULL;
}

int cni_read_container(struct cni_request *request, bool needs_netns)
{
	struct phrase missing = {""};

	request->container = read_variable("CNI_CONTAINERID", true, &missing);
	request->netns = read_variable("CNI_NETNS", needs_netns, &missing);
	request->ifname = read_variable("CNI_IFNAME", true, &missing);
	if (*missing.text)
		return cni_fail(CNI_BAD_ENVIRONMENT, "the environment lacks%s", missing.text);
	TRY_AS(CNI_BAD_ENVIRONMENT,
	       name_check("CNI_CONTAINERID", request->container, "._-", LONGEST_CONTAINER_ID));
	if (strlen(request->ifname) >= IF_NAMESIZE)
		return cni_fail(CNI_BAD_ENVIRONMENT, "CNI_IFNAME is longer than %d bytes",
				IF_NAMESIZE - 1);
	return 0;
}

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
