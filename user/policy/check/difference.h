/* How one policy differs from another. */
#pragma once

#include "policy/policy.h"

/* Whether `show` would print the same for both. False if the prefixes cannot be read. */
bool policy_same(const struct policy *policy, const struct policy *stored);

/* Equal for policies that are the same, whatever their lists hold. It reads no prefix. */
uint64_t policy_digest(const struct policy *policy);

/* Lines as `show` prints them, in its order. */
struct lines {
	char *text;
	char **items;
	size_t count;
};

struct difference {
	struct lines removed, added;
};

int difference_make(const struct policy *before, const struct policy *after,
		    const struct lb_lists *loaded, struct difference *difference);
void difference_free(struct difference *difference);
#define AUTO_DIFFERENCE CLEANUP(difference_free)

/* These two tell a new policy from an accident, such as an export that stopped half way. */

bool policy_has_rules(const struct policy *policy);

/* Refuses an `after` that has no rule where `before` has one, or that lacks more than half of a
 * hundred or more customers. Callers leave it out under --force. */
int replacement_check(const struct policy *before, const struct policy *after);
