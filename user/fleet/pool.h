/* The calls to pool.lua, and the keys that they use. */
#pragma once

#include "fleet/redis.h"
#include "fleet/shared_limit.h"

/* These two are also in the script. */
#define POOL_PARTS (UINT64_C(1) << 30)
#define POOL_LEASE_TIME (3 * NS_PER_SECOND)

#define POOL_MOST_HOSTS UINT64_C(1000000)

struct grant {
	struct lb_lease lease;
	uint64_t other_unit_hosts; /* that name this pool, but count in the other unit */
	char dissenter[SHARED_LIMIT_NAME_SIZE]; /* one with another rate, if there is any */
};

int pool_connect(struct redis *redis);

/* Dry runs, and limits in the other unit, are in a pool of their own under the same name. */
bool pool_is_same(const struct limit *one, const struct limit *other);

void pool_queue_renewal(struct redis *redis, const struct shared_limit *shared);
int pool_receive_grant(struct redis *redis, struct shared_limit *shared, struct grant *grant);

/* Gives up the share at once, which is right only when the limit is no longer enforced. */
int pool_leave(struct redis *redis, const struct shared_limit *shared);
