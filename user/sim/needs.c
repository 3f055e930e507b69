/*
 * The burst: run each bucket as if it could never be full, and note its highest level.
 *
 * The rate: plot the units that a flow has sent against time. Between any two of its packets, the
 * rate must leak all that was sent but the burst. So each packet asks for the steepest slope to it
 * from an earlier point. That point lies on the lower convex hull of the plot. The rate only ever
 * rises, so a point can be forgotten once the hull leaves it less steeply than the rate so far.
 * Few points remain, and the first of them is the one to measure from.
 */
#include "sim/needs.h"

#include "bpf/table/cost.h"
#include "policy/value/terms.h"
#include "util/growing.h"

#include <math.h>
#include <string.h>

#define PLACES ((size_t)2 * NEEDS_MOST_FLOWS)

/* The datapath rounds a small cost up or down at random. The error of N roundings is under 3 times
 * the root of N nanoseconds, but for one time in a hundred million. */
#define ROUNDING_DEVIATIONS 3
/* A rate that is only just enough would leave such roundings no room. */
#define ROUNDING_RATE_MARGIN 1.0001

struct point {
	uint64_t time;
	uint64_t sent; /* packets or bytes before this one */
};

struct flow {
	uint64_t identity;
	uint64_t last_time, sent;
	double level;	  /* nanoseconds, just after its last packet */
	double roundings; /* since its bucket was last empty */
	struct need need;
	struct point *hull;
	uint32_t hull_count, hull_room;
};

struct needs {
	double burst_units, burst_seconds; /* one of them is 0 */
	double unit_cost;		   /* nanoseconds, at the limit's rate */
	uint32_t least_units;		   /* of any packet */
	struct flows GROWING(struct flow) flows;
	uint32_t *index; /* a hash table of flows' numbers, from 1 */
};

struct needs *needs_new(const struct rate *rate, const struct burst *burst)
{
	struct needs *needs = allocate(1, sizeof(*needs));
	const struct lb_terms terms = terms_make(rate, 0);

	if (burst->kind == BURST_TIME)
		needs->burst_seconds = (double)burst->amount / NS_PER_SECOND;
	else
		needs->burst_units = (double)burst->amount;
	needs->unit_cost = terms_cost(&terms);
	needs->least_units = UINT32_MAX;
	needs->index = allocate(PLACES, sizeof(*needs->index));
	return needs;
}

void needs_free(struct needs **needs)
{
	if (!*needs)
		return;
	for (size_t i = 0; i < (*needs)->flows.count; i++)
		free((*needs)->flows.items[i].hull);
	free((*needs)->flows.items);
	free((*needs)->index);
	free(TAKE(*needs));
}

static size_t home_of(uint64_t identity)
{
	return (bits_stir(identity) >> 32) % PLACES;
}

static const struct flow *likely_flow(const struct needs *needs, uint64_t identity)
{
	return &needs->flows.items[MAX(needs->index[home_of(identity)], 1) - 1];
}

/* Each of three loads needs the one before it: the place in the hash table, the flow, and its hull.
 * So each is prefetched some packets after the last. */
void needs_expect(const struct needs *needs, const struct replay *replay)
{
	if (!needs->flows.count)
		return;

	const struct flow *flow = likely_flow(needs, replay_peek(replay, REPLAY_AHEAD / 2));

	__builtin_prefetch(&needs->index[home_of(replay_peek(replay, REPLAY_AHEAD - 2))]);
	__builtin_prefetch(flow);
	__builtin_prefetch(&flow->hull_room);
	__builtin_prefetch(likely_flow(needs, replay_peek(replay, REPLAY_AHEAD / 4))->hull);
}

static struct flow *flow_of(struct needs *needs, uint64_t identity)
{
	size_t place = home_of(identity);

	for (; needs->index[place]; place = (place + 1) % PLACES)
		if (needs->flows.items[needs->index[place] - 1].identity == identity)
			return &needs->flows.items[needs->index[place] - 1];
	if (needs->flows.count == NEEDS_MOST_FLOWS)
		return NULL;
	APPEND(&needs->flows, (struct flow){.identity = identity});
	needs->index[place] = (uint32_t)needs->flows.count;
	return &needs->flows.items[needs->flows.count - 1];
}

static void raise_capacity(struct flow *flow, uint64_t time, const struct lb_step *step,
			   double exact_cost)
{
	double level = flow->level - (double)(time - flow->last_time);
	double doubt = ROUNDING_DEVIATIONS * sqrt(flow->roundings);
	bool is_rounded = step->cost < LB_EXACT_COST && exact_cost != (double)step->cost;

	/* An empty bucket takes any packet. */
	if (level + doubt > 0)
		flow->need.capacity =
			fmax(flow->need.capacity, fmax(level, 0) + doubt + (double)step->need);
	else
		flow->roundings = 0;
	flow->level = fmax(level, 0) + (is_rounded ? exact_cost : (double)step->cost);
	flow->roundings += is_rounded;
	flow->last_time = time;
}

static double seconds_between(struct point from, struct point to)
{
	return (double)(to.time - from.time) / NS_PER_SECOND;
}

static double slope(struct point from, struct point to)
{
	return (double)(to.sent - from.sent) / seconds_between(from, to);
}

/* The rate at which a packet fits, if the bucket was empty at `from`: it is either empty again, or
 * has `room` left. */
static double rate_since(const struct needs *needs, struct point from, struct point now,
			 double room)
{
	double excess = (double)(now.sent - from.sent) + room - needs->burst_units;

	if (excess <= 0)
		return 0;
	return fmin(slope(from, now), excess / (seconds_between(from, now) + needs->burst_seconds));
}

static void raise_rate(const struct needs *needs, struct flow *flow, struct point now, double room)
{
	double *rate = &flow->need.per_second;
	uint32_t first = 0;

	for (;; first++) {
		*rate = fmax(*rate, rate_since(needs, flow->hull[first], now, room));
		if (first + 1 == flow->hull_count ||
		    slope(flow->hull[first], flow->hull[first + 1]) > *rate)
			break;
	}
	flow->hull_count -= first;
	memmove(flow->hull, flow->hull + first, flow->hull_count * sizeof(*flow->hull));
}

static void extend_hull(struct flow *flow, struct point now)
{
	uint32_t count = flow->hull_count;

	if (count && flow->hull[count - 1].time == now.time)
		return;
	while (count > 1 && slope(flow->hull[count - 2], flow->hull[count - 1]) >=
				    slope(flow->hull[count - 1], now))
		count--;
	if (count == flow->hull_room) {
		flow->hull_room = 2 * count + 1;
		flow->hull = reallocate(flow->hull, flow->hull_room, sizeof(*flow->hull));
	}
	flow->hull[count] = now;
	flow->hull_count = count + 1;
}

bool needs_add(struct needs *needs, const struct lb_limit *limit,
	       const struct engine_bucket *bucket, const struct arrival *arrival)
{
	const struct lb_packet *packet = &arrival->packet;
	const struct lb_step *step = &bucket->step;
	struct flow *flow = flow_of(needs, bucket->identity);

	if (!flow)
		return false;

	const struct point now = {arrival->time, flow->sent};
	uint32_t units = cost_units(&step->terms, limit, packet);
	/* A super-packet needs room for one segment. */
	uint32_t room =
		step->terms.unit == LB_UNIT_BYTES ? cost_bytes(limit, packet->segment_bytes, 1) : 1;

	raise_capacity(flow, now.time, step, units * needs->unit_cost);
	if (flow->hull_count)
		raise_rate(needs, flow, now, room);
	extend_hull(flow, now);
	flow->sent += units;
	needs->least_units = MIN(needs->least_units, units);
	return true;
}

size_t needs_count_flows(const struct needs *needs)
{
	return needs->flows.count;
}

static int highest_first(const void *one, const void *other)
{
	return ORDER(*(const double *)other, *(const double *)one);
}

struct need needs_sparing(const struct needs *needs, size_t tolerated)
{
	size_t count = needs->flows.count;
	AUTO_FREE double *capacities = allocate(count, sizeof(double));
	AUTO_FREE double *rates = allocate(count, sizeof(double));

	for (size_t i = 0; i < count; i++) {
		capacities[i] = needs->flows.items[i].need.capacity;
		rates[i] = needs->flows.items[i].need.per_second;
	}
	qsort(capacities, count, sizeof(double), highest_first);
	qsort(rates, count, sizeof(double), highest_first);

	bool is_rounded =
		(double)needs->least_units * NS_PER_SECOND < rates[tolerated] * LB_EXACT_COST;

	return (struct need){capacities[tolerated],
			     rates[tolerated] * (is_rounded ? ROUNDING_RATE_MARGIN : 1)};
}
