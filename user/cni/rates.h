/* A container's rates. Each is a --for entry, for the host's end of its veth, within a
 * limit that the whole zone has for that purpose. So they go when the veth does, and cost
 * other containers nothing. */
#pragma once

#include "cni/request.h"
#include "policy/policy.h"

/* Bandwidth, packets, each flow and new connections, in both directions. */
#define CNI_RATES 8

struct cni_rates {
	struct cni_rate {
		bool is_given;
		struct rate rate;
		struct burst burst;
	} items[CNI_RATES];
};

int cni_rates_read(json_object *config, struct cni_rates *rates);
bool cni_rates_any(const struct cni_rates *rates);

/* Adds the limits that the zone lacks, and leaves those that it has as they are. This one returns
 * an enum error. */
int cni_rates_set(const struct cni_rates *rates, const char *dev, struct policy *policy);

int cni_rates_check(const struct cni_rates *rates, const char *dev, struct policy *policy);
