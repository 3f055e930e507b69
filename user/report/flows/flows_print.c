#include "report/flows/flows_print.h"

#include "report/flows/key.h"
#include "report/format/human.h"
#include "report/stats/facts.h"

#include <math.h>
#include <string.h>

#define FILL_BAR_CELLS 8

/* These avoid printf(), which would take most of the time of a million rows. */
static struct phrase whole_text(double number, const char *unit)
{
	struct phrase phrase;

	stpcpy(text_put_count(phrase.text, (uint64_t)llrint(number)), unit);
	return phrase;
}

static struct phrase tenths_text(double number)
{
	uint64_t tenths = (uint64_t)llrint(10 * number);
	struct phrase phrase;

	text_put_count(stpcpy(text_put_count(phrase.text, tenths / 10), "."), tenths % 10);
	return phrase;
}

static struct phrase percent_text(double fraction)
{
	return whole_text(100 * fraction, "%");
}

enum {
	FLOW,
	INTERFACE,
	LIMIT,
	LEVEL,
	UNIT,
	FILL_BAR,
	FILL,
	DROPPED,
	WOULD_DROP,
	BANNED,
	BAN_LEFT,
	IDLE,
	DROPPING,
	HISTORY,
	STATE
};

static const struct field fields[] = {
	[FLOW] = {.title = "FLOW"},
	[INTERFACE] = {"DEV", "interface", .spare = 5},
	[LIMIT] = {"LIMIT", "limit", .spare = 3},
	[LEVEL] = {"LEVEL", "level", .right = true, .spare = 7, .parts = 1000, .show = tenths_text},
	[UNIT] = {.key = "unit"},
	[FILL_BAR] = {"BUCKET", .spare = 1},
	[FILL] = {"FILL", "fill", .right = true, .spare = 4, .parts = 1000, .show = percent_text},
	[DROPPED] = {"DROPPED", "packets", "dropped", .right = true},
	[WOULD_DROP] = {.key = "packets", "would_drop"},
	[BANNED] = {.key = "banned"},
	[BAN_LEFT] = {.key = "ban_seconds_left"},
	[IDLE] = {.key = "idle_seconds"},
	[DROPPING] = {"DROP/S", .right = true, .spare = 1},
	[HISTORY] = {"DROP-HISTORY", .spare = 6},
	[STATE] = {"STATE", .spare = 2},
};

static struct trend_subject subject_of(const struct flow *flow)
{
	struct trend_subject subject = trend_subject_of(flow->snapshot, flow->limit, &flow->key);

	if (flow->member)
		strncpy(subject.member, flow->member, sizeof(subject.member) - 1);
	return subject;
}

void flows_note_trends(struct trends *trends, const struct flow_list *list)
{
	for (const struct flow *flow = list->flows; flow != list->flows + list->count; flow++)
		trends_note(trends, subject_of(flow), flow->snapshot->now,
			    (uint64_t[TREND_COUNTERS]){[TREND_DROPS] = flow->drops});
	trends_end_interval(trends);
}

static void set_state(struct sheet *sheet, const struct flow *flow)
{
	if (flow->limit->state == LIMIT_EXPIRED || flow->limit->state == LIMIT_INACTIVE)
		sheet_show(sheet, STATE, "limit %s", limit_state_word(flow->limit->state));
	else if (flow->ban_left)
		sheet_show(sheet, STATE, flow->limit->limit.dry_run ? "(banned %s)" : "banned %s",
			   human_time(flow->ban_left).text);
	else if (flow->idle >= NS_PER_SECOND)
		sheet_show(sheet, STATE, "idle %s", human_time(flow->idle).text);
	else if (flow->limit->limit.dry_run)
		sheet_show(sheet, STATE, "dry run");
}

static void add_flow(struct sheet *sheet, const struct flow *flow)
{
	const struct limit *limit = &flow->limit->limit;

	sheet_add_row(sheet);
	sheet_text(sheet, INTERFACE, flow->snapshot->name);
	sheet_text(sheet, LIMIT, limit->name);
	key_set(sheet, FLOW, flow->member, &flow->key, limit->scope.fields);
	if (flow->in_bytes && sheet_is_table(sheet))
		sheet_text(sheet, LEVEL, whole_text(flow->level, "B").text);
	else
		sheet_number(sheet, LEVEL, flow->level);
	sheet_text(sheet, UNIT, flow->in_bytes ? "bytes" : "packets");
	sheet_number(sheet, FILL, flow->fill);
	sheet_count(sheet, DROPPED, limit->dry_run ? 0 : flow->drops);
	if (limit->dry_run) {
		sheet_count(sheet, WOULD_DROP, flow->drops);
		sheet_show(sheet, DROPPED, "(%ju)", (uintmax_t)flow->drops);
	}
	sheet_flag(sheet, BANNED, flow->ban_left);
	if (flow->ban_left)
		sheet_seconds(sheet, BAN_LEFT, flow->ban_left);
	if (flow->idle)
		sheet_seconds(sheet, IDLE, flow->idle);
}

static void add_live_columns(struct sheet *sheet, const struct flow *flow,
			     const struct trends *trends, bool with_bars)
{
	const struct trend *trend = trends ? trends_find(trends, subject_of(flow)) : NULL;

	if (trends)
		sheet_text(sheet, DROPPING,
			   trend ? human_number(trend->rates[TREND_DROPS]).text : "-");
	if (with_bars)
		sheet_text(sheet, FILL_BAR, bar_fill(flow->fill, FILL_BAR_CELLS).text);
	if (with_bars && trend)
		sheet_text(sheet, HISTORY, bar_history(&trend->drops).text);
}

static void print_summary(const struct flow_list *list, FILE *out)
{
	if (list->count < list->found)
		fprintf(out, "flows: the worst %zu of %ju", list->count, (uintmax_t)list->found);
	else
		fprintf(out, "flows: %zu", list->count);
	if (list->unnamed)
		fprintf(out, ", and %ju more that have sent one packet", (uintmax_t)list->unnamed);
	fputc('\n', out);
}

void flows_print(const struct flow_list *list, bool with_interface, const struct trends *trends,
		 const struct output *output)
{
	SHEET(sheet, fields);

	if (output->document) {
		json_add_count(output->document, "found", list->found);
		json_add_count(output->document, "unnamed", list->unnamed);
		sheet_as_json(sheet, output->document, "flows", output->file);
	} else {
		print_summary(list, output->file);
	}
	if (!with_interface)
		sheet_hide(sheet, INTERFACE);
	for (const struct flow *flow = list->flows; flow != list->flows + list->count; flow++) {
		add_flow(sheet, flow);
		if (output->document)
			continue;
		add_live_columns(sheet, flow, trends, output->width != GRID_ANY_WIDTH);
		set_state(sheet, flow);
	}
	sheet_end_apart(sheet, output->width, output->file);
}

json_object *flow_json(const struct flow *flow)
{
	SHEET(sheet, fields);

	sheet_as_array(sheet);
	add_flow(sheet, flow);
	return sheet_take_row(sheet);
}
