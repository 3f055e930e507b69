#include "live/stats_live.h"

#include "policy/value/units.h"
#include "report/format/human.h"
#include "report/format/sheet.h"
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

static const struct field fields[] = {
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
	trends_end_interval(trends);
}

static void set_rates(struct sheet *sheet, const struct trend *trend, bool dry_run, bool with_bars)
{
	double passing = trend->rates[TREND_PACKETS];
	double dropping = trend->rates[TREND_DROPS];
	double arriving = dry_run ? MAX(passing, dropping) : passing + dropping;
	double share = arriving > 0 ? dropping / arriving : 0;

	sheet_text(sheet, PASSING, human_number(passing).text);
	sheet_text(sheet, PASSING_BITS, human_number(8 * trend->rates[TREND_BYTES]).text);
	sheet_show(sheet, DROPPING, dry_run ? "(%s)" : "%s", human_number(dropping).text);
	if (!with_bars)
		return;
	sheet_show(sheet, SHARE, "%s %3.0f%%", bar_fill(share, SHARE_BAR_CELLS).text, 100 * share);
	sheet_text(sheet, HISTORY, bar_history(&trend->drops).text);
}

static void add_limit(struct sheet *sheet, const struct limit_snapshot *entry,
		      const struct trend *trend, bool with_bars)
{
	const struct limit *limit = &entry->limit;

	sheet_add_row(sheet);
	sheet_text(sheet, NAME, limit->name);
	sheet_text(sheet, RATE, rate_text(&limit->rate).text);
	for (size_t column = PASSING; column <= DROPPING; column++)
		sheet_unknown(sheet, column);
	if (trend)
		set_rates(sheet, trend, limit->dry_run, with_bars);
	sheet_count(sheet, PASSED, entry->counters.passed.packets);
	sheet_show(sheet, DROPPED, limit->dry_run ? "(%ju)" : "%ju",
		   (uintmax_t)limit_refusals(entry));
	if (limit->ban)
		sheet_count(sheet, BANS, entry->counters.bans);
	sheet_text(sheet, STATE, limit_status(entry).text);
}

void stats_live_print(const struct trends *trends, const struct snapshot *snapshots, size_t count,
		      size_t width, FILE *out)
{
	bool with_bars = width != GRID_ANY_WIDTH;

	for (const struct snapshot *snapshot = snapshots; snapshot < snapshots + count;
	     snapshot++) {
		SHEET(sheet, fields);

		for (size_t i = 0; i < snapshot->limit_count; i++) {
			const struct limit_snapshot *limit = &snapshot->limits[i];
			struct trend_subject subject = trend_subject_of(snapshot, limit, NULL);

			add_limit(sheet, limit, trends_find(trends, subject), with_bars);
		}
		if (snapshot > snapshots)
			fputc('\n', out);
		stats_print_heading(snapshot, with_bars, out);
		sheet_end(sheet, width, out);
		limits_print_features(snapshot, width, out);
	}
}
