/* Which limits ask sources to prove that they are real. */
#pragma once

#include "policy/value/limit.h"

/* Those on ingress that have --drop fair and can match a SYN or a DNS query, or have --ban and
 * match only SYNs. A dry run sends nothing, and takes every source for real. */
bool limit_asks_for_proof(const struct limit *limit);

/* Whether lbctl has an answer for some of the packets that it accepts. */
bool match_can_be_answered(const struct match *match);
