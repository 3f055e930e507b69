#include "fleet/demand.h"

#include <math.h>

#define HEADROOM 1.05
/* Senders that back off, as TCP does, never show more demand than they are given. */
#define GROWTH_WHEN_FULL 2
#define NEARLY_ALL 0.97
/* Senders that offer this many times their share are not backing off. */
#define PLAIN_EXCESS 2
#define DECAY_A_STEP 0.99
#define STANDARD_DEVIATIONS 3

static uint64_t offered(const struct lb_limit_counters *counters, enum rate_kind unit)
{
	if (unit == RATE_BYTES)
		return counters->passed.bytes + counters->dropped.bytes;
	return counters->passed.packets + counters->dropped.packets;
}

static uint64_t refusals(const struct lb_limit_counters *counters)
{
	return counters->dropped.packets + counters->would_drop.packets + counters->marked;
}

static bool continues(const struct demand *demand, const struct limit_snapshot *limit, uint64_t now)
{
	const struct lb_limit_counters *old = &demand->counters, *new = &limit->counters;

	return demand->read_at && now > demand->read_at && limit->id == demand->limit_id &&
	       offered(new, RATE_PACKETS) >= offered(old, RATE_PACKETS) &&
	       offered(new, RATE_BYTES) >= offered(old, RATE_BYTES) &&
	       refusals(new) >= refusals(old);
}

static void add_step(struct demand *demand, const struct limit_snapshot *limit, uint64_t now)
{
	const struct lb_limit_counters *old = &demand->counters, *new = &limit->counters;
	enum rate_kind unit = limit->limit.rate.kind;

	demand->steps[demand->step_count++ % DEMAND_STEPS] = (struct demand_step){
		.seconds = (double)(now - demand->read_at) / NS_PER_SECOND,
		.packets = (double)(offered(new, RATE_PACKETS) - offered(old, RATE_PACKETS)),
		.units = (double)(offered(new, unit) - offered(old, unit)),
		.refused = refusals(new) > refusals(old),
	};
}

static struct demand_step sum_steps(const struct demand *demand)
{
	struct demand_step sum = {0};

	for (size_t i = 0; i < DEMAND_STEPS; i++) {
		sum.seconds += demand->steps[i].seconds;
		sum.packets += demand->steps[i].packets;
		sum.units += demand->steps[i].units;
		sum.held_back_at = fmax(sum.held_back_at, demand->steps[i].held_back_at);
	}
	return sum;
}

/* The estimate falls slowly if the fall could be the chance of random arrivals. It follows any
 * other change at once. */
static void estimate(struct demand *demand, double share)
{
	struct demand_step *last = &demand->steps[(demand->step_count - 1) % DEMAND_STEPS];
	struct demand_step window = sum_steps(demand);
	double measured = window.units / window.seconds;
	double latest = last->units / last->seconds;
	double plausible = measured * (1 + STANDARD_DEVIATIONS / sqrt(fmax(window.packets, 1)));

	demand->estimate = fmax(measured, fmin(demand->estimate * DECAY_A_STEP, plausible));
	demand->want = demand->estimate * HEADROOM;
	if (last->refused)
		demand->want = fmax(demand->want, latest * HEADROOM);
	if (last->refused && fmax(measured, latest) < share * PLAIN_EXCESS)
		last->held_back_at = share;
	demand->held_back_at = fmax(window.held_back_at, last->held_back_at);
	if (fmax(measured, demand->held_back_at) > share * NEARLY_ALL)
		demand->want = fmax(demand->want, fmin(measured, share) * GROWTH_WHEN_FULL);
}

void demand_update(struct demand *demand, const struct limit_snapshot *limit, double share,
		   uint64_t now)
{
	/* A step in which the counters were reset says nothing. */
	if (continues(demand, limit, now)) {
		add_step(demand, limit, now);
		estimate(demand, share);
	}
	demand->counters = limit->counters;
	demand->limit_id = limit->id;
	demand->read_at = now;
}
