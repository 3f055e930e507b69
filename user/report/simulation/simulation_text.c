#include "report/flows/key.h"
#include "report/format/bar.h"
#include "report/format/grid.h"
#include "report/format/human.h"
#include "report/simulation/simulation.h"
#include "report/stats/limits.h"

#include <math.h>

#define FILL_CELLS 10
#define TRAFFIC_CELLS 25
#define SHORTEST_SILENCE 5 /* intervals that are left out together */

enum {
	TIME,
	INCOMING,
	DROPPED,
	WOULD_DROP,
	SENT,
	SENT_RATE,
	LEVEL,
	FILL,
	TRAFFIC
};

static const struct grid_column interval_columns[] = {
	[TIME] = {"TIME", true},
	[INCOMING] = {"INCOMING", true},
	[DROPPED] = {"DROPPED", true},
	[WOULD_DROP] = {"WOULD-DROP", true},
	[SENT] = {"SENT", true},
	[SENT_RATE] = {"SENT-RATE", true},
	[LEVEL] = {"LEVEL", true},
	[FILL] = {"BUCKET"},
	[TRAFFIC] = {"DROPPED OF INCOMING"},
};

struct layout {
	bool has_dry_runs, has_bytes;
	bool one_burst; /* all buckets are alike, so a level needs no percentage */
	uint64_t busiest;
};

static struct layout layout_of(const struct simulation *simulation)
{
	const struct snapshot *snapshot = &simulation->snapshot;
	struct layout layout = {
		.one_burst = snapshot->limit_count == 1 && !snapshot->limits[0].customers,
		.busiest = MAX(timeline_busiest(&simulation->timeline), 1),
	};

	for (size_t i = 0; i < snapshot->limit_count; i++) {
		layout.has_dry_runs |= snapshot->limits[i].limit.dry_run;
		layout.has_bytes |= snapshot->limits[i].limit.rate.kind == RATE_BYTES;
	}
	return layout;
}

struct phrase simulation_time_label(const struct timeline *timeline, size_t interval)
{
	uintmax_t time = interval * timeline->width, seconds = time / NS_PER_SECOND;

	if (timeline->width % NS_PER_SECOND)
		return phrase_of("%.12gms", (double)time / NS_PER_MS);
	if (timeline->width < 60 * NS_PER_SECOND)
		return phrase_of("%jus", seconds);
	if (timeline->width % (SECONDS_PER_DAY * NS_PER_SECOND) == 0)
		return phrase_of("%jud", seconds / SECONDS_PER_DAY);
	return phrase_of("%ju:%02ju:%02ju", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

static void add_counts(struct grid *grid, const struct layout *layout, const char *label,
		       const struct interval *interval, uint64_t width)
{
	grid_add_row(grid);
	grid_set_text(grid, TIME, label);
	grid_set_count(grid, INCOMING, interval->incoming.packets);
	grid_set_count(grid, DROPPED, interval->dropped.packets);
	if (layout->has_dry_runs)
		grid_set_count(grid, WOULD_DROP, interval->would_drop.packets);
	grid_set_count(grid, SENT, interval->sent.packets);
	if (layout->has_bytes && width)
		grid_set_text(
			grid, SENT_RATE,
			human_rate((double)interval->sent.bytes * NS_PER_SECOND / (double)width,
				   true)
				.text);
}

static void add_bars(struct grid *grid, const struct layout *layout,
		     const struct interval *interval)
{
	double incoming = (double)interval->incoming.packets;
	double lost = (double)interval_refusals(interval);
	double cells = ceil(incoming * TRAFFIC_CELLS / (double)layout->busiest);

	if (layout->one_burst)
		grid_set(grid, LEVEL, "%s%s", human_number(interval->level).text,
			 layout->has_bytes ? "B" : "");
	else
		grid_set(grid, LEVEL, "%.0f%%", 100 * interval->fill);
	grid_set_text(grid, FILL, bar_fill(interval->fill, FILL_CELLS).text);
	grid_set_text(grid, TRAFFIC, bar_fill(lost / fmax(incoming, 1), (size_t)cells).text);
}

static size_t silence_from(const struct timeline *timeline, size_t first)
{
	size_t end = first;

	while (end < timeline->count && !timeline->intervals[end].incoming.packets &&
	       !timeline->intervals[end].sent.packets)
		end++;
	return end - first;
}

static void print_intervals(const struct simulation *simulation, FILE *out)
{
	AUTO_GRID struct grid *grid = grid_new(interval_columns, COUNT_OF(interval_columns));
	const struct timeline *timeline = &simulation->timeline;
	const struct layout layout = layout_of(simulation);
	const struct interval total = timeline_total(timeline);

	for (size_t i = 0; i < timeline->count; i++) {
		size_t silence = silence_from(timeline, i);

		add_counts(grid, &layout, simulation_time_label(timeline, i).text,
			   &timeline->intervals[i], timeline->width);
		add_bars(grid, &layout, &timeline->intervals[i]);
		if (silence >= SHORTEST_SILENCE) {
			grid_add_row(grid);
			grid_set(grid, TIME, "...");
			i += silence - 1;
		}
	}
	add_counts(grid, &layout, "total", &total, 0);
	grid_print(grid, GRID_ANY_WIDTH, out);
	if (simulation->untouched)
		fprintf(out, "Left out: %ju of %ju frames, to which no limit applies.\n",
			(uintmax_t)simulation->untouched, (uintmax_t)simulation->facts.frames);
}

static void print_delays(const struct simulation *simulation, FILE *out)
{
	const struct delays *delays = &simulation->delays;

	if (!delays->packets)
		return;
	fprintf(out, "\n--delay %s %ju of %ju packets",
		simulation->delays_are_real ? "holds back" : "would hold back",
		(uintmax_t)delays->delayed, (uintmax_t)delays->packets);
	if (delays->delayed)
		fprintf(out, ": mean %s, 99%% within %s, longest %s",
			human_time(delays_mean(delays)).text,
			human_time(delays_percentile(delays, 99)).text,
			human_time(delays_percentile(delays, 100)).text);
	fputs(".\n", out);
}

enum {
	FLOW,
	LIMIT,
	LOST,
	LOST_BYTES
};

static const struct grid_column flow_columns[] = {
	[FLOW] = {"HIT HARDEST"},
	[LIMIT] = {"LIMIT"},
	[LOST] = {"DROPPED", true},
	[LOST_BYTES] = {"DROPPED-BYTES", true},
};

static void print_losers(const struct simulation *simulation, size_t top, FILE *out)
{
	AUTO_GRID struct grid *grid = grid_new(flow_columns, COUNT_OF(flow_columns));
	const struct ledger *losers = &simulation->losers;

	for (size_t i = 0; i < MIN(top, losers->count); i++) {
		const struct ledger_entry *entry = &losers->entries[i];
		const struct limit *limit = &simulation->snapshot.limits[entry->limit].limit;

		grid_add_row(grid);
		grid_set_text(grid, FLOW, key_describe(&entry->key, limit->scope.fields).text);
		grid_set(grid, LIMIT, "%s%s", limit->name, limit->dry_run ? " (dry run)" : "");
		grid_set_count(grid, LOST, entry->tally.packets);
		grid_set_count(grid, LOST_BYTES, entry->tally.bytes);
	}
	grid_print_apart(grid, GRID_ANY_WIDTH, out);
	if (simulation->losers_thinned)
		fprintf(out, "More than %d flows lost packets, so these counts may be too low.\n",
			LEDGER_CAPACITY);
	else if (losers->count > top)
		fprintf(out, "%zu more lost packets; --top shows them.\n", losers->count - top);
}

static void print_goal(const struct suggestion *suggestion, enum suggestion_goal goal, FILE *out)
{
	static const char *const knobs[] = {"burst at this rate", "rate at this burst"};
	char command[LB_STATEMENT_SIZE];

	for (enum suggestion_knob knob = 0; knob < SUGGEST_KNOBS; knob++) {
		const struct suggested_terms *terms = &suggestion->terms[goal][knob];

		if (!terms->found) {
			fprintf(out, "  # no %s is enough\n", knobs[knob]);
			continue;
		}
		suggestion_format(suggestion, terms, command);
		fprintf(out, "  lbctl %s  # the smallest %s\n", command, knobs[knob]);
	}
}

static void print_suggestion(const struct suggestion *suggestion, FILE *out)
{
	fprintf(out, "\nFor %s to drop nothing:\n", suggestion->limit.name);
	print_goal(suggestion, SPARE_ALL_FLOWS, out);
	if (suggestion->flows < 100) {
		fprintf(out, "To spare 99%% of flows takes the same, since there %s only %ju.\n",
			suggestion->flows == 1 ? "is" : "are", (uintmax_t)suggestion->flows);
		return;
	}
	fprintf(out, "For it to drop nothing from 99%% of %s%ju flows:\n",
		suggestion->flows < LEDGER_CAPACITY ? "" : "about ", (uintmax_t)suggestion->flows);
	print_goal(suggestion, SPARE_99_PERCENT, out);
}

void simulation_print(const struct simulation *simulation, size_t top, FILE *out)
{
	print_intervals(simulation, out);
	fputc('\n', out);
	limits_print(&simulation->snapshot, out);
	print_delays(simulation, out);
	print_losers(simulation, top, out);
	for (size_t i = 0; i < simulation->suggestion_count; i++)
		print_suggestion(&simulation->suggestions[i], out);
}
