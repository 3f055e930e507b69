/* Makes up a packet that a match accepts. */
#pragma once

#include "policy/value/limit.h"

/* Fills in the direction and the fields, and leaves the sizes. Where the match says nothing, it is
 * a DNS query between addresses that are reserved for examples. False if no packet would match. */
bool match_find_example(const struct match *match, struct lb_packet *packet);
