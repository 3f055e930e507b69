#include "report/flows/bans.h"
#include "cmd/common/command.h"
#include "state/maps/bans.h"
#include "state/survey.h"

static int collect(struct attachment *attachment, const struct snapshot *snapshot, void *report)
{
	AUTO_GROWING struct bans manual = {0};
	struct lb_holders holders;
	struct table_view table;

	TRY(live_bans_read(&attachment->maps, NULL, snapshot->now, &manual, &holders));
	TRY(maps_table(&attachment->maps, true, &table));
	ban_report_add(report, snapshot, &manual, &holders, &table);
	return 0;
}

static int run(const struct args *args)
{
	CLEANUP(ban_report_free) struct ban_report report = {0};
	AUTO_SURVEY struct survey survey = {0};

	TRY(survey_visit(args->value[OPT_DEV], false, collect, &report, &survey));
	ban_report_print(&report, args->value[OPT_JSON], survey.count > 1, stdout);
	return survey_check(&survey);
}

const struct command command_bans = {
	.name = "bans",
	.summary = "show the bans in force, with their causes and the time left",
	.usage = "[--json]",
	.example = "lbctl bans",
	.options = OPTION(JSON) | OPTION(DEV),
	.run = run,
};
