/* The checks that need a whole policy, and so wait until its last edit. */
#pragma once

#include "policy/policy.h"

/* Refuses a tree of parents that cannot work, or too many labels. Warns of minimums that a parent
 * cannot meet. It reads every customer only if policy->needs_review, or if a new one is in doubt.
 */
int policy_review(struct policy *policy);
