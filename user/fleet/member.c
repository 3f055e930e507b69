#include "fleet/member.h"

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
static uint64_t amount_wanted(const struct member *member)
{
	double rate = (double)member->limit.rate.amount;
	double equal_share = rate / (double)MAX(member->limit.lease.hosts, 1);
	double too_small = member->demand.held_back_at * RATE_ONE_PER_SECOND;
	double larger = fmin(too_small * GROWTH_UP_TO_AN_EQUAL_SHARE, equal_share);

	return (uint64_t)fmin(fmax(member->demand.want * RATE_ONE_PER_SECOND, larger), rate);
}

void member_observe(struct member *member, const struct limit_snapshot *limit, uint64_t now)
{
	member->limit = limit->limit;
	member->read_at = now;
	member->held = amount_in_force(&limit->limit, now);
	demand_update(&member->demand, limit, (double)member->held / RATE_ONE_PER_SECOND, now);
	member->want = amount_wanted(member);
}

bool member_is_due(const struct member *member)
{
	bool outgrown = member->want > member->held && member->reported_want <= member->held;
	bool shrunk = member->want < MIN(member->reported_want, member->held) / 4 * 3;

	if (member->demand.step_count == 0)
		return false;
	return member->hurry || outgrown || shrunk || !member->reported_at ||
	       member->read_at - member->reported_at >= RENEWAL_PERIOD - MEMBER_TICK / 2;
}

void member_reported(struct member *member, bool hurry)
{
	member->reported_at = member->read_at;
	member->reported_want = member->want;
	member->hurry = hurry;
}
