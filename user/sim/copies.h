/* `tcpdump -i any` records a packet at each interface that it passes: at a bridge's port and again
 * at the bridge, or where it comes in and where it is routed out. A hook sees it once.
 *
 * A flood may repeat one packet too, so equal packets are counted for each place. Three at a port
 * and three at its bridge are three packets, in whichever order they were recorded. */
#pragma once

#include "bpf/parse/frame.h"
#include "util/base.h"

struct copies {
	struct sighting *sightings; /* start with NULL */
};

/* `place` stands for an interface and a direction, and is not 0. `stamp` is nanoseconds. */
bool copies_is_copy(struct copies *copies, const struct lb_frame *frame, uint64_t place,
		    uint64_t stamp);

void copies_forget(struct copies *copies);
