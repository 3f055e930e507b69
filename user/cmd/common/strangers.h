/* Warns of interfaces that a zone's policy names and that are not in the zone. Each may be one that
 * is yet to come, or a slip of the finger. */
#pragma once

#include "state/change.h"

/* `text` is the value of --on or --for, or NULL. */
void strangers_warn_of_option(const struct change *change, const char *text);
void strangers_warn_of_policy(const struct change *change);
