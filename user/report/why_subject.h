/* Whom `why` is about. One address is one subject, and a label or a device may be several. */
#pragma once

#include "policy/policy.h"
#include "report/flows/flows.h"

struct subject {
	struct prefix address;	   /* if has_address */
	struct prefix mac, member; /* each has the length 0 if it is not known */
	bool has_address;
	bool is_behind_router; /* then `mac` and `member` are the router's, and shared */
};

struct subjects GROWING(struct subject);

/* What a --for line of that scope would name: its address, MAC or member. NULL if unknown. */
const struct prefix *subject_as_customer(const struct subject *subject, const struct scope *scope);

/* What the limit keeps its buckets by, if that is not known of the subject: "address", "mac" or
 * "dev". Otherwise NULL. */
const char *subject_lacks(const struct subject *subject, const struct limit *limit);

/* Whether a bucket is the subject's. */
enum claim {
	CLAIM_NONE,
	CLAIM_SHARED, /* its packets go into that bucket, or may, and so do others' */
	CLAIM_OWN,
};

enum claim subject_claim(const struct subject *subject, const struct flow *flow,
			 const struct policy *policy);
