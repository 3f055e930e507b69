#include "cmd/common/command.h"
#include "compile/image.h"
#include "live/filter.h"
#include "live/watch.h"
#include "report/flows/flows_print.h"
#include "state/maps/page_maps.h"
#include "state/observe.h"
#include "state/survey.h"

#define TOP_IN_A_TABLE 20
#define TOP_ON_SCREEN 100

struct viewer {
	const char *dev;
	bool watching;
	struct filter filter;
	struct survey survey;
	struct flow_list list;
	struct trends trends;
};

static void viewer_free(struct viewer *viewer)
{
	flows_free(&viewer->list);
	survey_free(&viewer->survey);
	filter_free(&viewer->filter);
	trends_free(&viewer->trends);
}

static int collect(struct attachment *attachment, const struct snapshot *snapshot, void *context)
{
	struct viewer *viewer = context;
	AUTO_POLICY struct policy *policy = policy_new();
	AUTO_FREE struct lb_policy *image = NULL;
	struct table_view table;

	TRY(observe_image(attachment, &image));
	TRY(image_open(image, maps_pages(&attachment->maps), policy));
	TRY(maps_table(&attachment->maps, true, &table));
	TRY(filter_turn_to(&viewer->filter, attachment));
	flows_collect(&viewer->list, snapshot, &table, policy);
	return 0;
}

static int update(void *context)
{
	struct viewer *viewer = context;
	struct survey *survey = &viewer->survey;

	flows_free(&viewer->list);
	TRY(survey_visit(viewer->dev, false, collect, viewer, survey));
	TRY(filter_check_name(&viewer->filter, survey->snapshots, survey->count));
	if (viewer->watching)
		flows_note_trends(&viewer->trends, &viewer->list);
	return 0;
}

static void print(void *context, const struct output *output)
{
	const struct viewer *viewer = context;

	if (viewer->watching && !output->document)
		survey_print_warning(&viewer->survey, output->file);
	flows_print(&viewer->list, viewer->survey.count > 1,
		    viewer->watching ? &viewer->trends : NULL, output);
}

static int run(const struct args *args)
{
	static const struct view view = {"lbctl flows", update, print, false};
	CLEANUP(viewer_free)
	struct viewer viewer = {.dev = args->value[OPT_DEV], .list.live = true};
	struct watch watch;

	TRY(watch_from_args(args, &watch));
	TRY(watch_read_top(args,
			   watch.json	     ? FLOWS_ALL
			   : watch.on_screen ? TOP_ON_SCREEN
					     : TOP_IN_A_TABLE,
			   &viewer.list.top));
	TRY(filter_from_args(args, &viewer.filter));
	viewer.list.takes = filter_takes_flow;
	viewer.list.context = &viewer.filter;
	viewer.watching = args->value[OPT_WATCH];
	if (viewer.watching)
		return watch_run(&watch, &view, &viewer);
	TRY(update(&viewer));
	watch_print_once(&watch, &view, &viewer);
	return survey_check(&viewer.survey);
}

const struct command command_flows = {
	.name = "flows",
	.summary = "show who is in the table, worst first",
	.usage =
		"[MATCH...] [--name LIMIT] [--top N|all]\n[--watch [--interval TIME] [--count N]] [--json]",
	.details = "Bans come first, then those that dropped most, then the fullest buckets.\n"
		   "Without --top, a table has 20 flows, the live view 100, and JSON all.",
	.example = "lbctl flows --top 5\nlbctl flows --watch",
	.options = OPTIONS_FILTER | OPTIONS_WATCH | OPTION(TOP) | OPTION(JSON) | OPTION(DEV),
	.option_help = {[OPT_NAME] = "only this limit"},
	.run = run,
};
