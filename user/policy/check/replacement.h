/* Tells a new policy from an accident, such as an export that stopped half way. */
#pragma once

#include "policy/policy.h"

bool policy_has_rules(const struct policy *policy);

/* Refuses an `after` that has no rule where `before` has one, or that lacks more than half of a
 * hundred or more customers. Callers leave it out under --force. */
int replacement_check(const struct policy *before, const struct policy *after);
