#include "sim/timeline.h"

#include "policy/value/terms.h"
#include "policy/value/units.h"
#include "util/error.h"

static void interval_merge(struct interval *sum, const struct interval *more)
{
	tally_merge(&sum->incoming, more->incoming);
	tally_merge(&sum->dropped, more->dropped);
	tally_merge(&sum->sent, more->sent);
	tally_merge(&sum->would_drop, more->would_drop);
	if (more->fill > sum->fill) {
		sum->fill = more->fill;
		sum->level = more->level;
	}
}

/* Each width is a whole number of the one before, so intervals merge exactly. */
static size_t widening_factor(uint64_t width)
{
	static const uint64_t seconds[] = {1,	2,    10,   30,	  60,	 120,
					   600, 1800, 3600, 7200, 21600, SECONDS_PER_DAY};

	for (size_t i = 1; i < COUNT_OF(seconds); i++)
		if (width == seconds[i - 1] * NS_PER_SECOND)
			return seconds[i] / seconds[i - 1];
	return 2;
}

static void widen(struct timeline *timeline)
{
	size_t factor = widening_factor(timeline->width);

	for (size_t i = 1; i < timeline->count; i++) {
		interval_merge(&timeline->intervals[i / factor], &timeline->intervals[i]);
		timeline->intervals[i] = (struct interval){0};
	}
	timeline->width *= factor;
	timeline->count = howmany(timeline->count, factor);
	timeline->current /= factor;
	timeline->current_end = (timeline->current + 1) * timeline->width;
}

int timeline_find(struct timeline *timeline, uint64_t time, struct interval **interval)
{
	if (!timeline->intervals)
		timeline->intervals = allocate(timeline->most, sizeof(*timeline->intervals));
	while (time / timeline->width >= timeline->most) {
		if (!timeline->widens)
			return refuse(
				"that makes more than %zu intervals of %s; give a longer --interval",
				timeline->most, time_text(timeline->width).text);
		widen(timeline);
	}
	timeline->count = MAX(timeline->count, time / timeline->width + 1);
	*interval = &timeline->intervals[time / timeline->width];
	return 0;
}

static void raise_level(struct interval *interval, uint64_t level, const struct lb_terms *terms)
{
	double fill = (double)MIN(level, terms->capacity) / (double)terms->capacity;

	if (fill > interval->fill) {
		interval->fill = fill;
		interval->level = fill * (double)terms->capacity / terms_cost(terms);
	}
}

int timeline_advance(struct timeline *timeline, uint64_t time)
{
	struct interval *reached;

	if (time < timeline->current_end)
		return 0;
	TRY(timeline_find(timeline, time, &reached));
	while (&timeline->intervals[timeline->current] < reached) {
		uint64_t start = ++timeline->current * timeline->width;

		if (timeline->empty_at > start)
			raise_level(&timeline->intervals[timeline->current],
				    timeline->empty_at - start, &timeline->terms);
	}
	timeline->current_end = (timeline->current + 1) * timeline->width;
	return 0;
}

void timeline_see_bucket(struct timeline *timeline, uint64_t time, uint64_t level,
			 const struct lb_terms *terms)
{
	if (!level)
		return;
	raise_level(&timeline->intervals[timeline->current], level, terms);
	if (time + level > timeline->empty_at) {
		timeline->empty_at = time + level;
		timeline->terms = *terms;
	}
}

struct interval timeline_total(const struct timeline *timeline)
{
	struct interval total = {0};

	for (size_t i = 0; i < timeline->count; i++)
		interval_merge(&total, &timeline->intervals[i]);
	return total;
}

uint64_t timeline_busiest(const struct timeline *timeline)
{
	uint64_t busiest = 0;

	for (size_t i = 0; i < timeline->count; i++)
		busiest = MAX(busiest, MAX(timeline->intervals[i].incoming.packets,
					   timeline->intervals[i].sent.packets));
	return busiest;
}

void timeline_free(struct timeline *timeline)
{
	free(TAKE(timeline->intervals));
}

static size_t bin_of(uint64_t wait)
{
	size_t doublings = (size_t)(63 - __builtin_clzll(wait / DELAY_BINS_PER_DOUBLING | 1));

	return doublings * DELAY_BINS_PER_DOUBLING + (wait >> doublings);
}

void delays_add(struct delays *delays, uint64_t wait, uint64_t packets)
{
	struct delay_bin *bin = &delays->bins[bin_of(wait)];

	delays->packets += packets;
	delays->delayed += wait ? packets : 0;
	delays->sum += (double)wait * (double)packets;
	bin->packets += packets;
	bin->longest = MAX(bin->longest, wait);
}

uint64_t delays_mean(const struct delays *delays)
{
	return (uint64_t)(delays->sum / (double)MAX(delays->delayed, 1));
}

uint64_t delays_percentile(const struct delays *delays, unsigned int percent)
{
	const struct delay_bin *bin = delays->bins;

	for (uint64_t seen = bin->packets; seen * 100 < delays->packets * percent;)
		seen += (++bin)->packets;
	return bin->longest;
}
