/* What allow and unallow do to a policy. An allow of a prefix alone goes into the prefix table. */
#pragma once

#include "policy/policy.h"
#include "policy/value/prefix.h"
#include "util/args.h"

/* One command: a match, for each of the prefixes if it tests a prefix alone. */
struct allow_request {
	struct match match;
	struct prefix_list alone;
	enum option_id side; /* which gave those prefixes: OPT_FROM or OPT_TO */
};

int allow_request_from_args(const struct args *args, struct allow_request *request);
size_t allow_request_count(const struct allow_request *request);
struct match allow_request_match(const struct allow_request *request, size_t index);

/* Among those of more than a prefix. NULL if there is none. */
struct match *policy_find_allow(const struct policy *policy, const struct match *match);

/* 1 if an allow of a prefix alone covers the packets in that direction that have `prefix` at that
 * end, which is LB_FIELD_SRC or LB_FIELD_DST; 0 if none does. */
int policy_find_prefix_allow(const struct policy *policy, enum lb_direction direction,
			     enum lb_field end, const struct prefix *prefix, struct match *allow);

/* Allowing what is allowed already changes nothing. */
int policy_allow(struct policy *policy, const struct match *match);

/* Returns 1 if one allow takes all that arrives from the prefix, and 0 if not. */
int policy_find_source_allow(const struct policy *policy, const struct prefix *prefix,
			     struct match *allow);

/* Its only refusal is that there is no such allow, and that leaves the policy as it was. */
int policy_unallow(struct policy *policy, const struct match *match);

/* Does one of those two for each match of the request. */
typedef int allow_editor(struct policy *policy, const struct match *match);
int allow_request_run(const struct allow_request *request, allow_editor *edit,
		      struct policy *policy);

/* The allows that an entry of the prefix table stands for, and how many. */
#define ALLOWS_PER_RULE 3
size_t allows_of_rule(const struct prefix_rule *rule, struct match matches[ALLOWS_PER_RULE]);
