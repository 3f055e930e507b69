/* Follows one attachment's count of packets, and tells of its surges. It samples packets only while
 * there are unusually many. */
#pragma once

#include "live/sampler.h"
#include "live/surge.h"
#include "live/surge_file.h"
#include "report/event.h"

/* Start with {0}. */
struct surge_watch {
	struct surge_judge judge;
	struct sampler sampler;
	struct top_samples samples; /* of the second that is under way */
	uint64_t counted_at, count; /* when that second began, and the packets until then */

	/* Of the surge, or of what may become one. */
	uint64_t began, last_high, packets;
	double highest;
	struct surge_file file;
};

int surge_watch_poll(struct surge_watch *watch, struct attachment *attachment,
		     struct event_sink *sink);
/* Tells the end of a surge that is under way, for an interface that was detached. */
void surge_watch_finish(struct surge_watch *watch, const struct attachment *attachment,
			struct event_sink *sink);
void surge_watch_free(struct surge_watch *watch);
