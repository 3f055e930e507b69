/* One shared limit on one interface. To its pool, that is one host. */
#pragma once

#include "fleet/demand.h"

/* How often a shared limit's counters are read. */
#define SHARED_LIMIT_TICK (NS_PER_SECOND / DEMAND_STEPS)
#define SHARED_LIMIT_NAME_SIZE 512

struct shared_limit {
	char name[SHARED_LIMIT_NAME_SIZE]; /* unique in the fleet */
	struct limit limit;		   /* as it was last read, with its lease */
	uint64_t read_at;
	struct demand demand;

	/* Amounts, as in struct rate. */
	uint64_t held; /* what the kernel was enforcing */
	uint64_t want;
	uint64_t reported_want;

	uint64_t reported_at;
	bool hurry; /* renew at the next tick */
};

void shared_limit_observe(struct shared_limit *shared, const struct limit_snapshot *limit,
			  uint64_t now);

/* Each second, and sooner when its demand has jumped or its pool has asked for that. */
bool shared_limit_is_due(const struct shared_limit *shared);

/* Notes that what was last observed has reached the pool. */
void shared_limit_reported(struct shared_limit *shared, bool hurry);
