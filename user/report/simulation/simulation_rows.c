/* The rows of a simulation's report: its intervals, and the flows that lost packets. */
#include "report/flows/key.h"
#include "report/format/bar.h"
#include "report/format/human.h"
#include "report/format/sheet.h"
#include "report/simulation/simulation.h"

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

void simulation_print_intervals(const struct simulation *simulation, FILE *out)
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

json_object *simulation_intervals_json(const struct timeline *timeline)
{
	SHEET(sheet, interval_fields);

	sheet_as_array(sheet);
	for (size_t i = 0; i < timeline->count; i++)
		add_interval(sheet, &timeline->intervals[i]);
	return sheet_take_array(sheet);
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

void simulation_print_losers(const struct simulation *simulation, size_t top, FILE *out)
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

json_object *simulation_losers_json(const struct simulation *simulation, size_t top)
{
	SHEET(sheet, flow_fields);

	sheet_as_array(sheet);
	add_losers(sheet, simulation, top);
	return sheet_take_array(sheet);
}
