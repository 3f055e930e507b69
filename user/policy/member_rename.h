/* When eth1 is renamed to wan, `--on eth1` in the policy becomes `--on wan`. */
#pragma once

#include "policy/policy.h"

struct member_rename {
	struct prefix from, to;
};

struct member_renames GROWING(struct member_rename);

/* A limit that is named after its match gets the new match's name. Limits keep their order. Returns
 * false if some match has no room for the new names, and so keeps the old ones. */
bool member_renames_follow(const struct member_renames *renames, struct policy *policy);
