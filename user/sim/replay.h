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

/* A packet, and the buckets that it meets. */
struct replayed {
	struct arrival arrival;
	size_t bucket_count; /* 0 if no limit applies to it */
	struct engine_bucket buckets[LB_LIMITS];
};

/* Packets are read this far ahead, so that their buckets are in the cache when they are judged. */
#define REPLAY_AHEAD 16

struct replay {
	struct engine *engine;
	struct traffic *traffic;
	struct replayed *ring;
	uint64_t read, judged;
	bool ended;
};

int replay_begin(struct replay *replay, const struct scenario *scenario, const char *purpose);
/* 1 for a packet, which is valid until the next step, and 0 at the end. */
int replay_step(struct replay *replay, const struct replayed **replayed);

/* Runs the step's packet through the limits. An ACK may become the SYN that it proves. */
struct lb_outcome replay_judge(struct replay *replay, const struct replayed *replayed);

/* The identity of the narrowest bucket of a packet to come. Near the end it is a stale one. */
static inline uint64_t replay_peek(const struct replay *replay, unsigned int distance)
{
	return replay->ring[(replay->judged + distance) % REPLAY_AHEAD].buckets[0].identity;
}

void replay_end(struct replay *replay);
#define AUTO_REPLAY CLEANUP(replay_end)
