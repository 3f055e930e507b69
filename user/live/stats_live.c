#include "live/stats_live.h"

#include "policy/value/units.h"
#include "report/format/grid.h"
#include "report/format/human.h"
#include "report/stats/facts.h"
#include "report/stats/limits.h"
#include "report/stats/stats.h"

#define SHARE_BAR_CELLS 8

enum {
	NAME,
	RATE,
	PASSING,
	PASSING_BITS,
	DROPPING,
	SHARE,
	HISTORY,
	PASSED,
	DROPPED,
	BANS,
	STATE
};

static const struct grid_column columns[] = {
	[NAME] = {.title = "LIMIT"},
	[RATE] = {.title = "RATE", .right = true, .spare = 4},
	[PASSING] = {.title = "PASS/S", .right = true},
	[PASSING_BITS] = {.title = "BIT/S", .right = true, .spare = 6},
	[DROPPING] = {.title = "DROP/S", .right = true},
	[SHARE] = {.title = "DROP-SHARE", .spare = 2},
	[HISTORY] = {.title = "DROP-HISTORY", .spare = 3},
	[PASSED] = {.title = "PASSED", .right = true, .spare = 8},
	[DROPPED] = {.title = "DROPPED", .right = true, .spare = 7},
	[BANS] = {.title = "BANS", .right = true, .spare = 5},
	[STATE] = {.title = "STATE", .spare = 1},
};

void stats_live_note(struct trends *trends, const struct snapshot *snapshots, size_t count)
{
	trends_begin(trends, count * LB_LIMITS);
	for (const struct snapshot *snapshot = snapshots; snapshot < snapshots + count; snapshot++)
		for (size_t i = 0; i < snapshot->limit_count; i++) {
			const struct limit_snapshot *limit = &snapshot->limits[i];
			const uint64_t counts[TREND_COUNTERS] = {
				[TREND_DROPS] = limit_refusals(limit),
				[TREND_PACKETS] = limit->counters.passed.packets,
				[TREND_BYTES] = limit->counters.passed.bytes,
			};

			trends_note(trends, trend_subject_of(snapshot, limit, NULL), snapshot->now,
				    counts);
		}
	trends_end(trends);
}

static void set_rates(struct grid *grid, const struct trend *trend, bool dry_run, bool with_bars)
{
	double passing = trend->rates[TREND_PACKETS];
	double dropping = trend->rates[TREND_DROPS];
	double arriving = dry_run ? MAX(passing, dropping) : passing + dropping;
	double share = arriving > 0 ? dropping / arriving : 0;

	grid_set_text(grid, PASSING, human_number(passing).text);
	grid_set_text(grid, PASSING_BITS, human_number(8 * trend->rates[TREND_BYTES]).text);
	grid_set(grid, DROPPING, dry_run ? "(%s)" : "%s", human_number(dropping).text);
	if (!with_bars)
		return;
	grid_set(grid, SHARE, "%s %3.0f%%", bar_fill(share, SHARE_BAR_CELLS).text, 100 * share);
	grid_set_text(grid, HISTORY, bar_history(&trend->drops).text);
}

static void add_limit(struct grid *grid, const struct limit_snapshot *entry,
		      const struct trend *trend, bool with_bars)
{
	const struct limit *limit = &entry->limit;

	grid_add_row(grid);
	grid_set_text(grid, NAME, limit->name);
	grid_set_text(grid, RATE, rate_text(&limit->rate).text);
	for (size_t column = PASSING; column <= DROPPING; column++)
		grid_set(grid, column, "-");
	if (trend)
		set_rates(grid, trend, limit->dry_run, with_bars);
	grid_set_count(grid, PASSED, entry->counters.passed.packets);
	grid_set(grid, DROPPED, limit->dry_run ? "(%ju)" : "%ju", (uintmax_t)limit_refusals(entry));
	if (limit->ban)
		grid_set_count(grid, BANS, entry->counters.bans);
	grid_set_text(grid, STATE, limit_status(entry).text);
}

void stats_live_print(const struct trends *trends, const struct snapshot *snapshots, size_t count,
		      size_t width, FILE *out)
{
	bool with_bars = width != GRID_ANY_WIDTH;

	for (const struct snapshot *snapshot = snapshots; snapshot < snapshots + count;
	     snapshot++) {
		AUTO_GRID struct grid *grid = grid_new(columns, COUNT_OF(columns));

		for (size_t i = 0; i < snapshot->limit_count; i++) {
			const struct limit_snapshot *limit = &snapshot->limits[i];
			struct trend_subject subject = trend_subject_of(snapshot, limit, NULL);

			add_limit(grid, limit, trends_find(trends, subject), with_bars);
		}
		if (snapshot > snapshots)
			fputc('\n', out);
		stats_print_heading(snapshot, with_bars, out);
		grid_print(grid, width, out);
		limits_print_features(snapshot, width, out);
	}
}
