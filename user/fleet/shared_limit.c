#include "fleet/shared_limit.h"

#include <math.h>

#define RENEWAL_PERIOD NS_PER_SECOND
#define GROWTH_UP_TO_AN_EQUAL_SHARE 8

static uint64_t amount_in_force(const struct limit *limit, uint64_t now)
{
	const struct lb_lease *lease = &limit->lease;

	if (!lease->renewed)
		return limit->rate.amount;
	if (now < lease->end)
		return MIN(lease->share, limit->rate.amount);
	return MIN(lease->pool_rate, limit->rate.amount) / MAX(lease->hosts, 1);
}

/* Doubling alone would take TCP many seconds to climb from an idle host's share. */
static uint64_t amount_wanted(const struct shared_limit *shared)
{
	double rate = (double)shared->limit.rate.amount;
	double equal_share = rate / (double)MAX(shared->limit.lease.hosts, 1);
	double too_small = shared->demand.held_back_at * RATE_ONE_PER_SECOND;
	double larger = fmin(too_small * GROWTH_UP_TO_AN_EQUAL_SHARE, equal_share);

	return (uint64_t)fmin(fmax(shared->demand.want * RATE_ONE_PER_SECOND, larger), rate);
}

void shared_limit_observe(struct shared_limit *shared, const struct limit_snapshot *limit,
			  uint64_t now)
{
	shared->limit = limit->limit;
	shared->read_at = now;
	shared->held = amount_in_force(&limit->limit, now);
	demand_update(&shared->demand, limit, (double)shared->held / RATE_ONE_PER_SECOND, now);
	shared->want = amount_wanted(shared);
}

bool shared_limit_is_due(const struct shared_limit *shared)
{
	bool outgrown = shared->want > shared->held && shared->reported_want <= shared->held;
	bool shrunk = shared->want < MIN(shared->reported_want, shared->held) / 4 * 3;

	if (shared->demand.step_count == 0)
		return false;
	return shared->hurry || outgrown || shrunk || !shared->reported_at ||
	       shared->read_at - shared->reported_at >= RENEWAL_PERIOD - SHARED_LIMIT_TICK / 2;
}

void shared_limit_reported(struct shared_limit *shared, bool hurry)
{
	shared->reported_at = shared->read_at;
	shared->reported_want = shared->want;
	shared->hurry = hurry;
}
