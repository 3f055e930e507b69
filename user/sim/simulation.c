#include "sim/simulation.h"

#include "util/error.h"

/* Beyond those that the traffic is known to have. */
#define MOST_AUTOMATIC_INTERVALS 120
/* In nanoseconds. Costs are rounded down, so without this, three waits of a third of a second would
 * end just before the next second. */
#define ROUNDING_SLACK 500

static bool lost_more_than(const struct ledger_entry *entry, uint64_t packets)
{
	return entry->tally.packets > packets;
}

static void count_loss(struct simulation *simulation, const struct engine_bucket *bucket,
		       const struct lb_packet *packet)
{
	struct ledger *losers = &simulation->losers;

	if (losers->count == LEDGER_CAPACITY) {
		simulation->losers_thinned = true;
		for (uint64_t bound = 1; losers->count > LEDGER_CAPACITY / 2; bound *= 2)
			ledger_keep_only(losers, lost_more_than, bound);
	}
	ledger_add(losers, bucket, packet);
}

/* Returns how long the packet would wait if every limit had --delay. */
static uint64_t see_buckets(struct simulation *simulation, struct engine *engine,
			    const struct replayed *replayed, const struct lb_outcome *outcome)
{
	const struct lb_limit *limits = engine_image(engine)->limits;
	uint64_t wait = 0;

	for (size_t i = 0; i < replayed->bucket_count; i++) {
		const struct engine_bucket *bucket = &replayed->buckets[i];
		uint64_t level = engine_level(engine, bucket);

		timeline_see_bucket(&simulation->timeline, replayed->arrival.time, level,
				    &bucket->step.terms);
		if (outcome->reason && limits[bucket->limit].id == outcome->limit_id)
			count_loss(simulation, bucket, &replayed->arrival.packet);
		/* Its own cost may have been rounded up. */
		if (level > bucket->step.cost + 1)
			wait = MAX(wait, level - bucket->step.cost);
	}
	return wait;
}

static int count_packet(struct simulation *simulation, struct engine *engine,
			const struct replayed *replayed, const struct lb_outcome *outcome)
{
	const struct arrival *arrival = &replayed->arrival;
	const struct lb_tally size = {arrival->packet.segments, arrival->packet.bytes};
	struct timeline *timeline = &simulation->timeline;
	struct interval *interval = &timeline->intervals[timeline->current];
	uint64_t possible_wait = see_buckets(simulation, engine, replayed, outcome);
	uint64_t now = ENGINE_EPOCH + arrival->time;
	uint64_t wait = MAX(outcome->departure, now) - now;

	tally_merge(&interval->incoming, size);
	if (outcome->reason)
		tally_merge(outcome->drop ? &interval->dropped : &interval->would_drop, size);
	if (outcome->drop)
		return 0;
	if (wait)
		TRY(timeline_find(timeline, arrival->time + wait + ROUNDING_SLACK, &interval));
	tally_merge(&interval->sent, size);
	if (simulation->delays_are_real)
		delays_add(&simulation->delays, wait, size.packets);
	else if (!outcome->reason)
		delays_add(&simulation->delays, possible_wait, size.packets);
	return 0;
}

static bool has_delay(const struct policy *policy)
{
	for (size_t i = 0; i < policy->limit_count; i++)
		if (policy->limits[i].delay && !policy->limits[i].dry_run)
			return true;
	return false;
}

static struct timeline timeline_for(const struct traffic *traffic, uint64_t interval)
{
	if (interval)
		return (struct timeline){.width = interval, .most = TIMELINE_MOST_INTERVALS};
	return (struct timeline){
		.width = NS_PER_SECOND,
		.most = traffic->span / NS_PER_SECOND + MOST_AUTOMATIC_INTERVALS,
		.widens = true,
	};
}

static int finish(struct simulation *simulation, const struct replay *replay, uint64_t last_arrival)
{
	struct timeline *timeline = &simulation->timeline;
	uint64_t end = MAX(replay->traffic->span, timeline->count * timeline->width);

	if (end)
		TRY(timeline_advance(timeline, end - 1));
	simulation->facts = replay->traffic->facts;
	ledger_sort(&simulation->losers);
	return engine_snapshot(replay->engine, ENGINE_EPOCH + last_arrival, &simulation->snapshot);
}

int simulation_run(const struct scenario *scenario, uint64_t interval,
		   struct simulation **simulation)
{
	AUTO_SIMULATION struct simulation *made = allocate(1, sizeof(*made));
	AUTO_REPLAY struct replay replay = {0};
	const struct replayed *replayed;
	uint64_t last_arrival = 0;
	int status;

	made->timeline = timeline_for(scenario->traffic, interval);
	made->delays_are_real = has_delay(scenario->policy);
	TRY(replay_begin(&replay, scenario, "simulating"));
	while ((status = replay_step(&replay, &replayed)) > 0) {
		const struct lb_outcome outcome = replay_judge(&replay, replayed);

		ledger_expect(&made->losers, replay_peek(&replay, REPLAY_AHEAD / 3),
			      replay_peek(&replay, REPLAY_AHEAD - 2));
		last_arrival = replayed->arrival.time;
		TRY(timeline_advance(&made->timeline, last_arrival));
		if (replayed->bucket_count || outcome.drop)
			TRY(count_packet(made, replay.engine, replayed, &outcome));
		else
			made->untouched++;
	}
	TRY(status);
	TRY(finish(made, &replay, last_arrival));
	*simulation = TAKE(made);
	return 0;
}

void simulation_free(struct simulation **simulation)
{
	if (*simulation) {
		timeline_free(&(*simulation)->timeline);
		ledger_free(&(*simulation)->losers);
		snapshot_clear(&(*simulation)->snapshot);
	}
	free(TAKE(*simulation));
}
