/* Keeps a ban or a blocked list from cutting the host off: by covering its gateway, or all of IPv4
 * or IPv6. The caller leaves both checks out under --force. */
#pragma once

#include "policy/value/prefix.h"
#include "state/change.h"

/* The prefixes are in order. */
int cutoff_guard_check_bans(const struct change *change, const struct prefixes *prefixes);
/* For the policy that is to replace the live one. It refuses only what the live one does not cut
 * off already, so a list that was loaded with --force once can be refreshed without it. */
int cutoff_guard_check_lists(const struct change *change, const struct policy *policy);
