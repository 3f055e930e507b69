/* The rates that a zone's policy file gives its members. */
#pragma once

#include "policy/policy.h"

/* A member that is deleted takes its rates out of the live policy, as a virtual machine does that
 * is shut down before its host. The file still has them. Returns whether any came back. */
int member_rates_restore(const struct policy *file, struct policy *live);
