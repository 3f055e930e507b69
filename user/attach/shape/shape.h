/* What --delay needs: fq on the device for egress, and an ifb with fq for ingress. It keeps no
 * state of its own in memory, so it can finish or undo what a killed command left. */
#pragma once

#include "state/hooks/shape_status.h"
#include "util/base.h"

#define SHAPE_DEFAULT_QUEUE 500000
#define SHAPE_DEFAULT_HORIZON (60 * NS_PER_SECOND)
#define SHAPE_MAX_QUEUE 100000000
#define SHAPE_MAX_HORIZON (3600 * NS_PER_SECOND) /* fq keeps it in 32 bits of microseconds */

/* Refuses a qdisc that the operator configured. Changes nothing. */
int shape_check(int ifindex);

/* Finds out whether the kernel can shape, for a zone that has no member to try it on. It makes an
 * ifb with fq under the zone's index, and removes it again. */
int shape_try_out(int zone, uint32_t queue, uint64_t horizon);

/* Creates or resizes. `detour_fd` is the classifier that picks the ingress packets for the ifb; it
 * is attached behind the filter at `limiter_priority`. */
int shape_set_up(int ifindex, uint32_t queue, uint64_t horizon, int detour_fd,
		 uint16_t limiter_priority);

/* Removes whatever of ours is there, and only that. The device may be gone already. */
int shape_tear_down(int ifindex);
