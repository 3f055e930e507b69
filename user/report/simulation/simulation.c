#include "report/simulation/simulation.h"

#include "report/flows/key.h"
#include "report/format/human.h"
#include "report/stats/counters.h"
#include "report/stats/limits.h"

#include <math.h>

#define FILL_CELLS 10
#define TRAFFIC_CELLS 25
#define SHORTEST_SILENCE 5 /* so many empty intervals in a row are shown as "..." */

enum {
	TIME,
	INCOMING,
	DROPPED,
	WOULD_DROP,
	SENT,
	INCOMING_BYTES,
	DROPPED_BYTES,
	SENT_BYTES,
	SENT_RATE,
	LEVEL,
	FILL,
	TRAFFIC
};

static const struct field interval_fields[] = {
	[TIME] = {"TIME", .right = true},
	[INCOMING] = {"INCOMING", "incoming", .right = true},
	[DROPPED] = {"DROPPED", "dropped", .right = true},
	[WOULD_DROP] = {"WOULD-DROP", "would_drop", .right = true},
	[SENT] = {"SENT", "sent", .right = true},
	[INCOMING_BYTES] = {.key = "incoming_bytes"},
	[DROPPED_BYTES] = {.key = "dropped_bytes"},
	[SENT_BYTES] = {.key = "sent_bytes"},
	[SENT_RATE] = {"SENT-RATE", .right = true},
	[LEVEL] = {"LEVEL", "level", .right = true, .parts = 1000},
	[FILL] = {"BUCKET", "fill", .parts = 1000},
	[TRAFFIC] = {.title = "DROPPED OF INCOMING"},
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

static void add_interval(struct sheet *sheet, const struct interval *interval)
{
	sheet_add_row(sheet);
	sheet_count(sheet, INCOMING, interval->incoming.packets);
	sheet_count(sheet, DROPPED, interval->dropped.packets);
	sheet_count(sheet, SENT, interval->sent.packets);
	sheet_count(sheet, WOULD_DROP, interval->would_drop.packets);
	sheet_count(sheet, INCOMING_BYTES, interval->incoming.bytes);
	sheet_count(sheet, DROPPED_BYTES, interval->dropped.bytes);
	sheet_count(sheet, SENT_BYTES, interval->sent.bytes);
	sheet_number(sheet, LEVEL, interval->level);
	sheet_number(sheet, FILL, interval->fill);
}

static void add_bars(struct sheet *sheet, const struct layout *layout,
		     const struct interval *interval)
{
	double incoming = (double)interval->incoming.packets;
	double lost = (double)interval_refusals(interval);
	double cells = ceil(incoming * TRAFFIC_CELLS / (double)layout->busiest);

	if (layout->one_burst)
		sheet_show(sheet, LEVEL, "%s%s", human_number(interval->level).text,
			   layout->has_bytes ? "B" : "");
	else
		sheet_show(sheet, LEVEL, "%.0f%%", 100 * interval->fill);
	sheet_text(sheet, FILL, bar_fill(interval->fill, FILL_CELLS).text);
	sheet_text(sheet, TRAFFIC, bar_fill(lost / fmax(incoming, 1), (size_t)cells).text);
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
	SHEET(sheet, interval_fields);
	const struct timeline *timeline = &simulation->timeline;
	const struct layout layout = layout_of(simulation);
	const struct interval total = timeline_total(timeline);

	if (!layout.has_dry_runs)
		sheet_hide(sheet, WOULD_DROP);
	if (!layout.has_bytes)
		sheet_hide(sheet, SENT_RATE);
	for (size_t i = 0; i < timeline->count; i++) {
		const double sent = (double)timeline->intervals[i].sent.bytes * NS_PER_SECOND;
		size_t silence = silence_from(timeline, i);

		add_interval(sheet, &timeline->intervals[i]);
		sheet_text(sheet, TIME, simulation_time_label(timeline, i).text);
		sheet_text(sheet, SENT_RATE, human_rate(sent / (double)timeline->width, true).text);
		add_bars(sheet, &layout, &timeline->intervals[i]);
		if (silence >= SHORTEST_SILENCE) {
			sheet_add_row(sheet);
			sheet_show(sheet, TIME, "...");
			i += silence - 1;
		}
	}
	add_interval(sheet, &total);
	sheet_text(sheet, TIME, "total");
	sheet_end(sheet, GRID_ANY_WIDTH, out);
	if (simulation->untouched)
		fprintf(out, "Left out: %ju of %ju frames, to which no limit applies.\n",
			(uintmax_t)simulation->untouched, (uintmax_t)simulation->facts.frames);
}

enum {
	FLOW,
	LIMIT,
	LOST,
	LOST_BYTES,
	WOULD_LOSE,
	WOULD_LOSE_BYTES
};

static const struct field flow_fields[] = {
	[FLOW] = {.title = "HIT HARDEST"},
	[LIMIT] = {.title = "LIMIT", .key = "limit"},
	[LOST] = {"DROPPED", "packets", "dropped", .right = true},
	[LOST_BYTES] = {"DROPPED-BYTES", "bytes", "dropped", .right = true},
	[WOULD_LOSE] = {.key = "packets", "would_drop"},
	[WOULD_LOSE_BYTES] = {.key = "bytes", "would_drop"},
};

/* The table shows what a dry run would have dropped as if it had. */
static void add_losers(struct sheet *sheet, const struct simulation *simulation, size_t top)
{
	for (size_t i = 0; i < MIN(top, simulation->losers.count); i++) {
		const struct ledger_entry *entry = &simulation->losers.entries[i];
		const struct limit *limit = &simulation->snapshot.limits[entry->limit].limit;
		const bool is_lost = !limit->dry_run || sheet_is_table(sheet);

		sheet_add_row(sheet);
		sheet_text(sheet, LIMIT, limit->name);
		key_set(sheet, FLOW, NULL, &entry->key, limit->scope.fields);
		sheet_count(sheet, LOST, is_lost ? entry->tally.packets : 0);
		sheet_count(sheet, LOST_BYTES, is_lost ? entry->tally.bytes : 0);
		if (!limit->dry_run)
			continue;
		sheet_show(sheet, LIMIT, "%s (dry run)", limit->name);
		sheet_count(sheet, WOULD_LOSE, entry->tally.packets);
		sheet_count(sheet, WOULD_LOSE_BYTES, entry->tally.bytes);
	}
}

static void print_losers(const struct simulation *simulation, size_t top, FILE *out)
{
	SHEET(sheet, flow_fields);

	add_losers(sheet, simulation, top);
	sheet_end_apart(sheet, GRID_ANY_WIDTH, out);
	if (simulation->losers_thinned)
		fprintf(out, "More than %d flows lost packets, so these counts may be too low.\n",
			LEDGER_CAPACITY);
	else if (simulation->losers.count > top)
		fprintf(out, "%zu more lost packets; --top shows them.\n",
			simulation->losers.count - top);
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

static void add_delay(json_object *delay, const struct simulation *simulation)
{
	const struct delays *delays = &simulation->delays;

	json_add_flag(delay, "applied", simulation->delays_are_real);
	json_add_count(delay, "packets", delays->delayed);
	json_add_seconds(delay, "mean_seconds", delays_mean(delays));
	json_add_seconds(delay, "p99_seconds", delays_percentile(delays, 99));
	json_add_seconds(delay, "longest_seconds", delays_percentile(delays, 100));
}

static void add_totals(json_object *document, const struct simulation *simulation)
{
	json_object *input = json_add_object(document, "input");

	add_delay(json_add_object(document, "delay"), simulation);
	json_add_count(input, "frames", simulation->facts.frames);
	json_add_count(input, "untouched", simulation->untouched);
	counters_add_simulated_json(document, &simulation->snapshot.counters);
	json_add_count(input, "steps_back", simulation->facts.steps_back);
	json_add_flag(input, "cut_short", simulation->facts.cut_short);
}

static void add_terms(json_object *goal, const char *key, const struct suggestion *suggestion,
		      const struct suggested_terms *terms)
{
	char command[LB_STATEMENT_SIZE];

	if (!terms->found) {
		json_add_null(goal, key);
		return;
	}

	json_object *object = json_add_object(goal, key);

	terms_add_json(object, &terms->rate, &terms->burst);
	suggestion_format(suggestion, terms, command);
	json_add_text(object, "command", command);
}

static void add_suggestion(json_object *object, const struct suggestion *suggestion)
{
	static const char *const goals[] = {"all_flows", "most_flows"};

	json_add_text(object, "limit", suggestion->limit.name);
	json_add_count(object, "flows", suggestion->flows);
	for (enum suggestion_goal i = 0; i < SUGGEST_GOALS; i++) {
		json_object *goal = json_add_object(object, goals[i]);

		add_terms(goal, "smallest_burst", suggestion, &suggestion->terms[i][SUGGEST_BURST]);
		add_terms(goal, "smallest_rate", suggestion, &suggestion->terms[i][SUGGEST_RATE]);
	}
}

void simulation_print_json(const struct simulation *simulation, size_t top, FILE *out)
{
	AUTO_JSON json_object *document = json_document();
	SHEET(intervals, interval_fields);
	SHEET(losers, flow_fields);

	sheet_as_array(intervals);
	for (size_t i = 0; i < simulation->timeline.count; i++)
		add_interval(intervals, &simulation->timeline.intervals[i]);
	sheet_as_array(losers);
	add_losers(losers, simulation, top);
	json_add_seconds(document, "interval_seconds", simulation->timeline.width);
	json_object_object_add(document, "intervals", sheet_take_array(intervals));
	limits_add_json(document, &simulation->snapshot);
	add_totals(document, simulation);
	json_object_object_add(document, "flows", sheet_take_array(losers));

	json_object *suggestions = json_add_array(document, "suggestions");

	json_add_flag(document, "flows_exact", !simulation->losers_thinned);
	for (size_t i = 0; i < simulation->suggestion_count; i++)
		add_suggestion(json_append_object(suggestions), &simulation->suggestions[i]);
	json_print(document, out);
}
