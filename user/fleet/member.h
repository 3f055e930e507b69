/* One shared limit on one interface. To its pool, that is one host. */
#pragma once

#include "fleet/demand.h"

/* How often a member's counters are read. */
#define MEMBER_TICK (NS_PER_SECOND / DEMAND_STEPS)
#define MEMBER_NAME_SIZE 512

struct member {
	char name[MEMBER_NAME_SIZE]; /* unique in the fleet */
	struct limit limit;	     /* as it was last read, with its lease */
	uint64_t read_at;
	struct demand demand;

	/* Amounts, as in struct rate. */
	uint64_t held; /* what the kernel was enforcing */
	uint64_t want;
	uint64_t reported_want;

	uint64_t reported_at;
	bool hurry;
};

void member_observe(struct member *member, const struct limit_snapshot *limit, uint64_t now);

/* Each second, and sooner when its demand has jumped or its pool has asked for that. */
bool member_is_due(const struct member *member);

/* Notes that what was last observed has reached the pool. */
void member_reported(struct member *member, bool hurry);
