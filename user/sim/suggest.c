#include "sim/suggest.h"

#include "policy/statement.h"
#include "policy/value/burst.h"
#include "policy/value/units.h"
#include "sim/ledger.h"
#include "sim/needs.h"
#include "util/error.h"

#include <math.h>

/* Rates are tried in three significant digits, from 100 to 999 of each power of ten. */
#define RUNGS_PER_DECADE 900
#define LAST_RUNG (UINT64_C(19) * RUNGS_PER_DECADE)
/* A rate that is exactly enough must not fail on the last bit of a division. */
#define DIVISION_SLACK (1 + 1e-12)

struct search {
	struct scenario scenario; /* its policy is `alone` */
	struct policy alone;
	struct limit given;
	struct burst given_burst; /* with a default filled in, which would follow the rate */

	uint64_t units;	      /* packets or bytes that the limit meets */
	uint64_t sample_mask; /* a flow is counted if it has none of these bits in its identity */
	size_t sampled_flows;

	bool knows_needs; /* or else each candidate is tried by a replay */
	struct need needs[SUGGEST_GOALS];
};

static bool is_sampled(const struct ledger_entry *entry, uint64_t mask)
{
	return !(entry->identity & mask);
}

/* NULL for a --for customer's bucket, since the suggestion is for the limit's own rate. */
static const struct engine_bucket *own_bucket(const struct replayed *replayed)
{
	return replayed->bucket_count && !replayed->buckets[0].step.is_customer ? replayed->buckets
										: NULL;
}

/* Whether it drops only what does not fit in a bucket of fixed terms. */
static bool has_plain_buckets(const struct limit *limit)
{
	return limit->drop == DROP_TAIL && !*limit->child.under;
}

static size_t tolerated_losers(const struct search *search, enum suggestion_goal goal)
{
	return goal == SPARE_ALL_FLOWS ? 0 : search->sampled_flows / 100;
}

static void count_units(struct search *search, const struct engine_bucket *bucket,
			const struct lb_packet *packet)
{
	search->units +=
		bucket->step.terms.unit == LB_UNIT_BYTES ? packet->bytes : packet->segments;
}

/* It gives up if there are too many flows. */
static int find_needs(struct search *search)
{
	AUTO_NEEDS struct needs *needs = needs_new(&search->given.rate, &search->given_burst);
	AUTO_REPLAY struct replay replay = {0};
	const struct replayed *replayed;
	int status;

	TRY(replay_begin(&replay, &search->scenario, "measuring flows"));

	const struct lb_limit *limit = engine_image(replay.engine)->limits;

	while ((status = replay_step(&replay, &replayed)) > 0) {
		const struct engine_bucket *bucket = own_bucket(replayed);

		needs_expect(needs, &replay);
		if (!bucket)
			continue;
		count_units(search, bucket, &replayed->arrival.packet);
		if (!needs_add(needs, limit, bucket, &replayed->arrival))
			return 0;
	}
	search->knows_needs = true;
	search->sampled_flows = needs_count_flows(needs);
	for (enum suggestion_goal goal = 0; search->units && goal < SUGGEST_GOALS; goal++)
		search->needs[goal] = needs_sparing(needs, tolerated_losers(search, goal));
	return status;
}

static int count_flows(struct search *search)
{
	AUTO_REPLAY struct replay replay = {0};
	CLEANUP(ledger_free) struct ledger flows = {0};
	const struct replayed *replayed;
	int status;

	search->units = 0;
	TRY(replay_begin(&replay, &search->scenario, "counting flows"));
	while ((status = replay_step(&replay, &replayed)) > 0) {
		const struct engine_bucket *bucket = own_bucket(replayed);
		const struct lb_packet *packet = &replayed->arrival.packet;

		if (!bucket)
			continue;
		count_units(search, bucket, packet);
		if (!(bucket->identity & search->sample_mask))
			ledger_add(&flows, bucket, packet);
		while (flows.count == LEDGER_CAPACITY) {
			search->sample_mask = 2 * search->sample_mask + 1;
			ledger_keep_only(&flows, is_sampled, search->sample_mask);
		}
	}
	search->sampled_flows = flows.count;
	return status;
}

/* 1 if no more than `tolerated` of the sampled flows lose a packet. With 0, no flow at all may lose
 * one, sampled or not. */
static int replay_spares(struct search *search, struct suggested_terms terms, size_t tolerated)
{
	AUTO_REPLAY struct replay replay = {0};
	CLEANUP(ledger_free) struct ledger losers = {0};
	struct limit *limit = &search->alone.limits[0];
	const struct replayed *replayed;
	int status;

	limit->rate = terms.rate;
	limit->burst = terms.burst;

	struct phrase purpose = phrase_of("trying %.30s --burst %.30s", rate_text(&terms.rate).text,
					  burst_text(&terms.rate, &terms.burst).text);

	TRY(replay_begin(&replay, &search->scenario, purpose.text));
	while ((status = replay_step(&replay, &replayed)) > 0) {
		const struct engine_bucket *bucket = own_bucket(replayed);

		if (!replay_judge(&replay, replayed).reason || !bucket)
			continue;
		if (!(bucket->identity & search->sample_mask))
			ledger_add(&losers, bucket, &replayed->arrival.packet);
		if (!tolerated || losers.count > tolerated)
			return 0;
	}
	return status < 0 ? status : 1;
}

static int is_enough(struct search *search, enum suggestion_knob knob, enum suggestion_goal goal,
		     struct suggested_terms terms)
{
	const struct need *need = &search->needs[goal];

	if (!search->knows_needs)
		return replay_spares(search, terms, tolerated_losers(search, goal));
	if (knob == SUGGEST_BURST)
		return (double)burst_time(&terms.rate, &terms.burst) >= need->capacity;
	return rate_per_second(&terms.rate) * DIVISION_SLACK >= need->per_second;
}

/* Round numbers of packets or bits a second, or of a longer time for slow packet rates. */
static struct rate rate_at(enum rate_kind kind, uint64_t rung)
{
	static const double periods[] = {1, 60, 3600, SECONDS_PER_DAY};
	uint64_t decade = rung / RUNGS_PER_DECADE;
	double per_second = (double)(100 + rung % RUNGS_PER_DECADE) * pow(10, (double)decade - 8);
	double amount = per_second * RATE_ONE_PER_SECOND / 8;

	for (size_t i = 0; kind == RATE_PACKETS && i < COUNT_OF(periods); i++) {
		double per_period = per_second * periods[i];

		amount = ceil(per_period * 100 - 1e-4) * (RATE_ONE_PER_SECOND / 100.0 / periods[i]);
		if (per_period >= 1)
			break;
	}
	return rate_from_amount(kind, (uint64_t)fmin(round(amount), 1e19));
}

/* `found` says whether set-rate would take it. */
static struct suggested_terms candidate(const struct search *search, enum suggestion_knob knob,
					uint64_t step)
{
	struct suggested_terms terms = {.rate = search->given.rate, .burst = search->given_burst};

	if (knob == SUGGEST_BURST)
		terms.burst = (struct burst){step, BURST_UNITS};
	else
		terms.rate = rate_at(terms.rate.kind, step);
	terms.found = rate_check(&terms.rate, &terms.burst) == 0;
	return terms;
}

static uint64_t last_step(const struct search *search, enum suggestion_knob knob)
{
	const struct burst longest = {TIME_LONGEST, BURST_TIME};
	/* With room to spare for the policies that drop before a bucket is full. */
	double ample = 8 * (double)search->units + 2048;

	if (knob == SUGGEST_RATE)
		return LAST_RUNG;
	return (uint64_t)fmin(ample, burst_units(&search->given.rate, &longest));
}

/* Bisects for the lowest step that is enough. `*best` is the lowest so far, with `*least`. */
static int find_least(struct search *search, enum suggestion_knob knob, enum suggestion_goal goal,
		      uint64_t *best, struct suggested_terms *least)
{
	for (uint64_t low = 0; *best - low > 1;) {
		uint64_t high = *best;
		/* Most bursts are far nearer to one packet than to all the traffic. */
		uint64_t step = knob == SUGGEST_BURST && high > 4 * (low + 1)
					? (uint64_t)sqrt((double)(low + 1) * (double)high)
					: low + (high - low) / 2;
		struct suggested_terms terms = candidate(search, knob, step);
		int enough = terms.found ? is_enough(search, knob, goal, terms) : 0;

		TRY(enough);
		*(enough ? best : &low) = step;
		if (enough)
			*least = terms;
	}
	return 0;
}

static int suggest_for(struct search *search, struct suggestion *suggestion)
{
	suggestion->limit = search->given;
	suggestion->flows = search->sampled_flows * (search->sample_mask + 1);
	for (enum suggestion_knob knob = 0; knob < SUGGEST_KNOBS; knob++) {
		uint64_t best = last_step(search, knob) + 1;
		struct suggested_terms least = {0};

		TRY(find_least(search, knob, SPARE_ALL_FLOWS, &best, &least));
		suggestion->terms[SPARE_ALL_FLOWS][knob] = least;
		if (tolerated_losers(search, SPARE_99_PERCENT))
			TRY(find_least(search, knob, SPARE_99_PERCENT, &best, &least));
		suggestion->terms[SPARE_99_PERCENT][knob] = least;
	}
	return 0;
}

static struct search *search_new(const struct scenario *scenario, const struct limit *limit)
{
	struct search *search = allocate(1, sizeof(*search));

	search->alone = *scenario->policy;
	search->given = *limit;
	search->given.until = 0; /* or the traffic after it would fit any terms */
	search->alone.limits[0] = search->given;
	search->alone.limit_count = 1;
	search->scenario = *scenario;
	search->scenario.policy = &search->alone;
	search->given_burst = limit->burst;
	if (limit->burst.kind == BURST_DEFAULT)
		search->given_burst = (struct burst){
			(uint64_t)burst_units(&limit->rate, &limit->burst), BURST_UNITS};
	return search;
}

int suggest_all(const struct scenario *scenario, struct suggestion suggestions[LB_LIMITS],
		size_t *count)
{
	*count = 0;
	for (size_t i = 0; i < scenario->policy->limit_count; i++) {
		AUTO_FREE struct search *search =
			search_new(scenario, &scenario->policy->limits[i]);

		if (!rate_has_bucket(&search->given.rate))
			continue;
		if (has_plain_buckets(&search->given))
			TRY(find_needs(search));
		if (!search->knows_needs)
			TRY(count_flows(search));
		if (search->units)
			TRY(suggest_for(search, &suggestions[(*count)++]));
	}
	return 0;
}

void suggestion_format(const struct suggestion *suggestion, const struct suggested_terms *terms,
		       char text[LB_STATEMENT_SIZE])
{
	struct limit limit = suggestion->limit;

	limit.rate = terms->rate;
	limit.burst = terms->burst;
	limit_format(&limit, text);
}
