/* What a container runtime asks of a plugin, by the CNI specification: some variables in the
 * environment, and a network's configuration on standard input. */
#pragma once

#include "netlink/link.h"
#include "report/format/json.h"
#include "util/error.h"

/* The specification's codes, and from 100 on our own. Functions here return them negated. */
enum cni_error {
	CNI_BAD_VERSION = 1,
	CNI_UNSUPPORTED_FIELD = 2,
	CNI_UNKNOWN_CONTAINER = 3,
	CNI_BAD_ENVIRONMENT = 4,
	CNI_IO_FAILURE = 5,
	CNI_UNDECODABLE = 6,
	CNI_BAD_CONFIGURATION = 7,
	CNI_NOT_AVAILABLE = 50,
	CNI_HOST_FAILURE = 100,
	CNI_CHECK_FAILED = 101,
};

#define cni_fail(code, ...) (error_record(__VA_ARGS__), -(int)(code))

/* TRY() for a function that returns an enum error. */
#define TRY_AS(code, call) TRY((call) < 0 ? -(int)(code) : 0)

/* Oldest first. */
enum cni_version {
	CNI_0_3_0,
	CNI_0_3_1,
	CNI_0_4_0,
	CNI_1_0_0,
	CNI_1_1_0,
	CNI_VERSIONS,
};

extern const char *const cni_versions[CNI_VERSIONS];

struct cni_request {
	json_object *config;
	enum cni_version version;
	const char *container, *ifname;
	const char *netns; /* a path; NULL if the runtime gave none */
};

static inline void cni_request_free(struct cni_request *request)
{
	json_release(&request->config);
}
#define AUTO_CNI_REQUEST CLEANUP(cni_request_free)

int cni_read_config(struct cni_request *request);
int cni_read_version(struct cni_request *request);
int cni_read_container(struct cni_request *request, bool needs_netns);

/* An object's member, or NULL. Case is ignored, as it is by plugins that are written in Go:
 * containerd relies on that. */
json_object *cni_member(json_object *object, const char *key);

/* Finds the host's end of a container's veth. It asks the kernel, and does not go by a name in an
 * earlier plugin's result: by the time of a late DEL, that name may be another container's.
 * Fails with CNI_UNKNOWN_CONTAINER if the namespace, or the interface in it, is not there. */
int cni_find_host_end(const struct cni_request *request, struct link *host_end);
