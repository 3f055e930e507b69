#include "report/flows/bans.h"

#include "report/flows/key.h"
#include "report/format/grid.h"
#include "report/format/human.h"

enum {
	BANNED,
	INTERFACE,
	CAUSE,
	BY,
	LEFT,
	DROPPED
};

static const struct grid_column columns[] = {
	[BANNED] = {.title = "BANNED"},
	[INTERFACE] = {.title = "DEV"},
	[CAUSE] = {.title = "CAUSE"},
	[BY] = {.title = "BY"},
	[LEFT] = {.title = "LEFT", .right = true},
	[DROPPED] = {.title = "DROPPED", .right = true},
};

void ban_report_add(struct ban_report *report, const struct snapshot *snapshot,
		    const struct bans *manual, const struct lb_holders *holders,
		    const struct table_view *table)
{
	struct lb_holders *kept = allocate(1, sizeof(*kept));

	*kept = *holders;
	APPEND(&report->holders, kept);
	for (size_t i = 0; i < manual->count; i++) {
		const struct ban *ban = &manual->items[i];

		APPEND(&report->manual,
		       (struct manual_ban){snapshot, *ban,
					   ban->holder ? kept->names[ban->holder] : NULL});
	}
	report->by_limits.top = FLOWS_ALL;
	report->by_limits.live = report->by_limits.only_banned = true;
	flows_collect(&report->by_limits, snapshot, table, NULL);
}

void ban_report_free(struct ban_report *report)
{
	for (size_t i = 0; i < report->holders.count; i++)
		free(report->holders.items[i]);
	free(report->holders.items);
	free(report->manual.items);
	flows_free(&report->by_limits);
}

struct phrase bans_count_text(size_t manual, size_t by_limits)
{
	struct phrase first = text_count(manual, "manual ban", "manual bans");
	struct phrase second = text_count(by_limits, "ban by a limit", "bans by limits");

	if (manual && by_limits)
		return phrase_of("%s and %s", first.text, second.text);
	return manual ? first : by_limits ? second : phrase_of("no bans");
}

static void add_manual_row(struct grid *grid, const struct manual_ban *manual)
{
	const struct ban *ban = &manual->ban;

	grid_add_row(grid);
	grid_set_text(grid, BANNED, prefix_text(&ban->prefix).text);
	grid_set(grid, CAUSE, "manual");
	if (manual->holder)
		grid_set_text(grid, BY, manual->holder);
	grid_set_text(grid, LEFT,
		      ban->deadline == LB_BAN_FOREVER
			      ? "no end"
			      : human_time(ban->deadline - manual->snapshot->now).text);
}

static void add_flow_row(struct grid *grid, const struct flow *flow)
{
	const struct limit *limit = &flow->limit->limit;

	grid_add_row(grid);
	grid_set_text(grid, BANNED,
		      key_describe_on(flow->member, &flow->key, limit->scope.fields).text);
	grid_set(grid, CAUSE, "limit %s%s", limit->name, limit->dry_run ? " (dry run)" : "");
	grid_set_text(grid, LEFT, human_time(flow->ban_left).text);
	grid_set(grid, DROPPED, limit->dry_run ? "(%ju)" : "%ju", (uintmax_t)flow->drops);
}

void ban_report_print(const struct ban_report *report, bool with_interface, FILE *out)
{
	AUTO_GRID struct grid *grid = grid_new(columns, COUNT_OF(columns));

	for (size_t i = 0; i < report->manual.count; i++) {
		add_manual_row(grid, &report->manual.items[i]);
		if (with_interface)
			grid_set_text(grid, INTERFACE, report->manual.items[i].snapshot->name);
	}
	for (size_t i = 0; i < report->by_limits.count; i++) {
		add_flow_row(grid, &report->by_limits.flows[i]);
		if (with_interface)
			grid_set_text(grid, INTERFACE, report->by_limits.flows[i].snapshot->name);
	}
	fprintf(out, "%s\n", bans_count_text(report->manual.count, report->by_limits.count).text);
	grid_print_apart(grid, GRID_ANY_WIDTH, out);
}

static void add_manual_json(json_object *object, const struct manual_ban *manual)
{
	json_add_text(object, "interface", manual->snapshot->name);
	json_add_text(object, "cause", "manual");
	json_add_text(object, "src", prefix_text(&manual->ban.prefix).text);
	if (manual->holder)
		json_add_text(object, "by", manual->holder);
	if (manual->ban.deadline != LB_BAN_FOREVER)
		json_add_seconds(object, "seconds_left",
				 manual->ban.deadline - manual->snapshot->now);
}

static void add_flow_json(json_object *object, const struct flow *flow)
{
	const struct limit *limit = &flow->limit->limit;

	json_add_text(object, "interface", flow->snapshot->name);
	json_add_text(object, "cause", "limit");
	json_add_text(object, "limit", limit->name);
	json_add_flag(object, "dry_run", limit->dry_run);
	key_add_json_on(object, flow->member, &flow->key, limit->scope.fields);
	json_add_seconds(object, "seconds_left", flow->ban_left);
}

static json_object *ban_json(const void *context, size_t index)
{
	const struct ban_report *report = context;
	json_object *object = json_object_new_object();

	if (index < report->manual.count)
		add_manual_json(object, &report->manual.items[index]);
	else
		add_flow_json(object, &report->by_limits.flows[index - report->manual.count]);
	return object;
}

void ban_report_print_json(const struct ban_report *report, FILE *out)
{
	AUTO_JSON json_object *head = json_document();

	json_add_array(head, "bans");
	json_print_filling(head, report->manual.count + report->by_limits.count, ban_json, report,
			   out);
}
