/* Whether the hooks and queues of a zone's members are at work. */
#pragma once

#include "state/find/attachment.h"

/* Fills in the hooks of snapshot->members, and the zone's hooks, queues and warnings. */
int zone_inspect(const struct attachment *zone, struct snapshot *snapshot);
