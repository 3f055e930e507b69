/* One reading of the traffic through a fresh engine. */
#pragma once

#include "sim/engine.h"
#include "sim/traffic.h"

struct scenario {
	const struct policy *policy;
	struct traffic *traffic;
	uint32_t flows;
	uint64_t wall_clock; /* when the first packet arrives, for --expire and --until */
};

struct replay {
	struct engine *engine;
	struct traffic *traffic;

	/* The latest packet, and what became of it. */
	struct arrival arrival;
	struct lb_outcome outcome;
	size_t bucket_count; /* 0 if no limit applied to it */
	struct engine_bucket buckets[LB_LIMITS];
};

int replay_begin(struct replay *replay, const struct scenario *scenario, const char *purpose);
/* 1 after a packet, 0 at the end. */
int replay_step(struct replay *replay);
void replay_end(struct replay *replay);
#define AUTO_REPLAY CLEANUP(replay_end)
