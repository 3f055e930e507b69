/* What a policy would do to some traffic. */
#pragma once

#include "sim/ledger.h"
#include "sim/replay.h"
#include "sim/suggest.h"
#include "sim/timeline.h"

struct simulation {
	struct traffic_facts facts;
	uint64_t untouched; /* frames that no limit applied to; they are in no interval */
	struct timeline timeline;
	struct snapshot snapshot;

	bool delays_are_real; /* some limit has --delay; otherwise `delays` is as if all had it */
	struct delays delays;

	struct ledger losers; /* flows with their drops, real or in a dry run, the most first */
	bool losers_thinned;  /* there were too many to keep, so counts may be too low */

	struct suggestion suggestions[LB_LIMITS];
	size_t suggestion_count;
};

/* An `interval` of 0 starts at a second, and grows so that a table stays short. */
int simulation_run(const struct scenario *scenario, uint64_t interval,
		   struct simulation **simulation);

void simulation_free(struct simulation **simulation);
#define AUTO_SIMULATION CLEANUP(simulation_free)
