#include "report/flows/flows_print.h"

#include "report/flows/key.h"
#include "report/format/grid.h"
#include "report/format/human.h"
#include "report/stats/facts.h"

#include <math.h>
#include <string.h>

#define FILL_BAR_CELLS 8

enum {
	FLOW,
	INTERFACE,
	LIMIT,
	LEVEL,
	FILL_BAR,
	FILL,
	DROPPED,
	DROPPING,
	HISTORY,
	STATE
};

static const struct grid_column columns[] = {
	[FLOW] = {.title = "FLOW"},
	[INTERFACE] = {.title = "DEV", .spare = 5},
	[LIMIT] = {.title = "LIMIT", .spare = 3},
	[LEVEL] = {.title = "LEVEL", .right = true, .spare = 7},
	[FILL_BAR] = {.title = "BUCKET", .spare = 1},
	[FILL] = {.title = "FILL", .right = true, .spare = 4},
	[DROPPED] = {.title = "DROPPED", .right = true},
	[DROPPING] = {.title = "DROP/S", .right = true, .spare = 1},
	[HISTORY] = {.title = "DROP-HISTORY", .spare = 6},
	[STATE] = {.title = "STATE", .spare = 2},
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
	trends_begin(trends, list->count);
	for (const struct flow *flow = list->flows; flow != list->flows + list->count; flow++)
		trends_note(trends, subject_of(flow), flow->snapshot->now,
			    (uint64_t[TREND_COUNTERS]){[TREND_DROPS] = flow->drops});
	trends_end(trends);
}

static void set_state(struct grid *grid, const struct flow *flow)
{
	if (flow->limit->state == LIMIT_EXPIRED || flow->limit->state == LIMIT_INACTIVE)
		grid_set(grid, STATE, "limit %s", limit_state_word(flow->limit->state));
	else if (flow->ban_left)
		grid_set(grid, STATE, flow->limit->limit.dry_run ? "(banned %s)" : "banned %s",
			 human_time(flow->ban_left).text);
	else if (flow->idle >= NS_PER_SECOND)
		grid_set(grid, STATE, "idle %s", human_time(flow->idle).text);
	else if (flow->limit->limit.dry_run)
		grid_set(grid, STATE, "dry run");
}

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

static void add_flow(struct grid *grid, const struct flow *flow, const struct flows_layout *layout)
{
	const struct limit *limit = &flow->limit->limit;
	const struct trend *trend =
		layout->trends ? trends_find(layout->trends, subject_of(flow)) : NULL;
	bool with_bars = layout->width != GRID_ANY_WIDTH;

	grid_add_row(grid);
	grid_set_text(grid, FLOW,
		      key_describe_on(flow->member, &flow->key, limit->scope.fields).text);
	if (layout->with_interface)
		grid_set_text(grid, INTERFACE, flow->snapshot->name);
	grid_set_text(grid, LIMIT, limit->name);
	grid_set_text(
		grid, LEVEL,
		(flow->in_bytes ? whole_text(flow->level, "B") : tenths_text(flow->level)).text);
	grid_set_text(grid, FILL, whole_text(100 * flow->fill, "%").text);
	if (limit->dry_run)
		grid_set(grid, DROPPED, "(%ju)", (uintmax_t)flow->drops);
	else
		grid_set_count(grid, DROPPED, flow->drops);
	if (layout->trends)
		grid_set_text(grid, DROPPING,
			      trend ? human_number(trend->rates[TREND_DROPS]).text : "-");
	if (with_bars)
		grid_set_text(grid, FILL_BAR, bar_fill(flow->fill, FILL_BAR_CELLS).text);
	if (with_bars && trend)
		grid_set_text(grid, HISTORY, bar_history(&trend->drops).text);
	set_state(grid, flow);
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

void flows_print(const struct flow_list *list, const struct flows_layout *layout, FILE *out)
{
	AUTO_GRID struct grid *grid = grid_new(columns, COUNT_OF(columns));

	for (size_t i = 0; i < list->count; i++)
		add_flow(grid, &list->flows[i], layout);
	print_summary(list, out);
	grid_print_apart(grid, layout->width, out);
}

static void stream_packets(struct json_stream *parent, const char *key, uint64_t packets)
{
	struct json_stream tally = json_stream_object(parent, key);

	json_stream_count(&tally, "packets", packets);
	json_stream_end(&tally);
}

static void print_flow_json(const struct flow *flow, FILE *out)
{
	const struct limit *limit = &flow->limit->limit;
	struct json_stream json = json_stream_begin(out);

	json_stream_text(&json, "interface", flow->snapshot->name);
	json_stream_text(&json, "limit", limit->name);
	key_stream_json_on(&json, flow->member, &flow->key, limit->scope.fields);
	json_stream_rounded(&json, "level", flow->level);
	json_stream_text(&json, "unit", flow->in_bytes ? "bytes" : "packets");
	json_stream_rounded(&json, "fill", flow->fill);
	stream_packets(&json, "dropped", limit->dry_run ? 0 : flow->drops);
	if (limit->dry_run)
		stream_packets(&json, "would_drop", flow->drops);
	json_stream_flag(&json, "banned", flow->ban_left);
	if (flow->ban_left)
		json_stream_seconds(&json, "ban_seconds_left", flow->ban_left);
	if (flow->idle)
		json_stream_seconds(&json, "idle_seconds", flow->idle);
	json_stream_end(&json);
}

json_object *flow_json(const struct flow *flow)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = allocated(open_memstream(&text, &size));

	print_flow_json(flow, out);
	fclose(out);
	return allocated(json_tokener_parse(allocated(text)));
}

void flows_print_json(const struct flow_list *list, const char *time, FILE *out)
{
	AUTO_JSON json_object *head = json_document();

	if (time)
		json_add_text(head, "time", time);
	json_add_count(head, "found", list->found);
	json_add_count(head, "unnamed", list->unnamed);
	json_add_array(head, "flows");

	const char *closing = json_print_head(head, out);

	for (size_t i = 0; i < list->count; i++) {
		if (i)
			putc_unlocked(',', out);
		print_flow_json(&list->flows[i], out);
	}
	fprintf(out, "%s\n", closing);
}
