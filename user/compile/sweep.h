/* Brings the flow table in line with a changed policy.
 *
 * A bucket holds its level as a time, which is right only for the rate that it was charged at.
 * Left as it is, it would look empty or full at the wrong moment, to reports and to flows that want
 * its slot. So a change goes over the table, and does to each bucket what its next packet would. */
#pragma once

#include "compile/host.h"

/* Call it before the switch. Packets that still run under the outgoing image may meet a bucket that
 * the next image has converted. This has them convert it back as of their own arrival. */
void sweep_announce(struct lb_policy *outgoing);

/* Whether going from one image to the next leaves anything to sweep. */
bool sweep_is_needed(const struct lb_policy *before, const struct lb_policy *live);

/* Call it once no packet is under an earlier image. It converts the buckets of limits that changed,
 * or of all limits if `everything`, lifts the bans that have ended, and frees the buckets that no
 * packet can reach any more. `image` is a private copy of `in_force`, or the same. */
int sweep_table(struct host *host, struct lb_policy *image, struct lb_policy *in_force,
		bool everything);

/* Puts into the step the terms and the place that a packet with a record's key would get now. */
void sweep_locate(struct host *host, const struct lb_policy *image, struct lb_lane *lane,
		  const struct lb_limit *limit, const struct lb_key *key, struct lb_step *step);
/* NULL if the image has no limit with that id. */
const struct lb_limit *sweep_find_limit(const struct lb_policy *image, uint32_t id);
