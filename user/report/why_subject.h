/* Whom `why` is about. One address is one subject, and a label or a device may be several. */
#pragma once

#include "policy/policy.h"
#include "report/flows/flows.h"

struct subject {
	struct prefix address;	   /* if has_address */
	struct prefix mac, member; /* each has the length 0 if it is not known */
	bool has_address;
	bool is_behind_router; /* whose those two are, and other hosts' packets have them too */
};

struct subjects GROWING(struct subject);

/* What --for goes by under that scope, or NULL if it is not known. */
const struct prefix *subject_as_customer(const struct subject *subject, const struct scope *scope);

/* "address", "mac" or "dev", if the limit's buckets go by that and it is not known. Or else NULL.
 */
const char *subject_lacks(const struct subject *subject, const struct limit *limit);

enum claim {
	CLAIM_NONE,
	CLAIM_SHARED, /* its packets go into that bucket, or may, and so do others' */
	CLAIM_OWN,
};

enum claim subject_claim(const struct subject *subject, const struct flow *flow,
			 const struct policy *policy);
