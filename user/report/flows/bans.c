#include "report/flows/bans.h"

#include "report/flows/key.h"

enum {
	BANNED,
	INTERFACE,
	CAUSE,
	SOURCE,
	LIMIT,
	DRY_RUN,
	BY,
	LEFT,
	DROPPED
};

static const struct field fields[] = {
	[BANNED] = {.title = "BANNED"},
	[INTERFACE] = {.title = "DEV", .key = "interface"},
	[CAUSE] = {.title = "CAUSE", .key = "cause"},
	[SOURCE] = {.key = "src"},
	[LIMIT] = {.key = "limit"},
	[DRY_RUN] = {.key = "dry_run"},
	[BY] = {.title = "BY", .key = "by"},
	[LEFT] = {"LEFT", "seconds_left", .right = true},
	[DROPPED] = {"DROPPED", .right = true},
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

static void add_manual_row(struct sheet *sheet, const struct manual_ban *manual)
{
	const struct ban *ban = &manual->ban;
	const struct phrase source = prefix_text(&ban->prefix);

	sheet_add_row(sheet);
	sheet_text(sheet, BANNED, source.text);
	sheet_text(sheet, INTERFACE, manual->snapshot->name);
	sheet_text(sheet, CAUSE, "manual");
	sheet_text(sheet, SOURCE, source.text);
	sheet_text(sheet, BY, manual->holder);
	if (ban->deadline == LB_BAN_FOREVER)
		sheet_show(sheet, LEFT, "no end");
	else
		sheet_seconds(sheet, LEFT, ban->deadline - manual->snapshot->now);
}

static void add_flow_row(struct sheet *sheet, const struct flow *flow)
{
	const struct limit *limit = &flow->limit->limit;

	sheet_add_row(sheet);
	sheet_text(sheet, INTERFACE, flow->snapshot->name);
	sheet_text(sheet, CAUSE, "limit");
	sheet_show(sheet, CAUSE, "limit %s%s", limit->name, limit->dry_run ? " (dry run)" : "");
	sheet_text(sheet, LIMIT, limit->name);
	sheet_flag(sheet, DRY_RUN, limit->dry_run);
	key_set(sheet, BANNED, flow->member, &flow->key, limit->scope.fields);
	sheet_seconds(sheet, LEFT, flow->ban_left);
	sheet_show(sheet, DROPPED, limit->dry_run ? "(%ju)" : "%ju", (uintmax_t)flow->drops);
}

void ban_report_print(const struct ban_report *report, bool as_json, bool with_interface, FILE *out)
{
	AUTO_JSON json_object *head = json_document();
	SHEET(sheet, fields);

	if (as_json)
		sheet_as_json(sheet, head, "bans", out);
	else
		fprintf(out, "%s\n",
			bans_count_text(report->manual.count, report->by_limits.count).text);
	if (!with_interface)
		sheet_hide(sheet, INTERFACE);
	for (size_t i = 0; i < report->manual.count; i++)
		add_manual_row(sheet, &report->manual.items[i]);
	for (size_t i = 0; i < report->by_limits.count; i++)
		add_flow_row(sheet, &report->by_limits.flows[i]);
	sheet_end_apart(sheet, GRID_ANY_WIDTH, out);
}
