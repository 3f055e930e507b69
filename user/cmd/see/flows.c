#include "cmd/common/command.h"
#include "compile/image.h"
#include "live/filter.h"
#include "live/watch.h"
#include "report/flows/flows_print.h"
#include "report/format/grid.h"
#include "state/maps/page_maps.h"
#include "state/observe.h"
#include "state/survey.h"

#define TOP_IN_A_TABLE 20
#define TOP_ON_SCREEN 100

struct state {
	const char *dev;
	bool watching;
	struct filter filter;
	struct survey survey;
	struct flow_list list;
	struct trends trends;
};

static void state_free(struct state *state)
{
	flows_free(&state->list);
	survey_free(&state->survey);
	filter_free(&state->filter);
	trends_free(&state->trends);
}

static int collect(struct attachment *attachment, const struct snapshot *snapshot, void *context)
{
	struct state *state = context;
	AUTO_POLICY struct policy *policy = policy_new();
	AUTO_FREE struct lb_policy *image = NULL;
	struct table_view table;

	TRY(observe_image(attachment, &image));
	TRY(image_open(image, maps_pages(&attachment->maps), policy));
	TRY(maps_table(&attachment->maps, true, &table));
	TRY(filter_turn_to(&state->filter, attachment));
	flows_collect(&state->list, snapshot, &table, policy);
	return 0;
}

static int update(void *context)
{
	struct state *state = context;
	struct survey *survey = &state->survey;

	flows_free(&state->list);
	TRY(survey_visit(state->dev, false, collect, state, survey));
	TRY(filter_check_name(&state->filter, survey->snapshots, survey->count));
	if (state->watching)
		flows_note_trends(&state->trends, &state->list);
	return 0;
}

static void print(void *context, size_t width, FILE *out)
{
	const struct state *state = context;
	const struct flows_layout layout = {
		.with_interface = state->survey.count > 1,
		.width = width,
		.trends = state->watching ? &state->trends : NULL,
	};

	if (state->watching)
		survey_print_warning(&state->survey, out);
	flows_print(&state->list, &layout, out);
}

static void print_json(void *context, const char *time, FILE *out)
{
	flows_print_json(&((struct state *)context)->list, time, out);
}

static int run(const struct args *args)
{
	static const struct view view = {"lbctl flows", update, print, print_json, false};
	CLEANUP(state_free) struct state state = {.dev = args->value[OPT_DEV], .list.live = true};
	struct watch watch;

	TRY(watch_from_args(args, &watch));
	TRY(watch_read_top(args,
			   watch.json	     ? FLOWS_ALL
			   : watch.on_screen ? TOP_ON_SCREEN
					     : TOP_IN_A_TABLE,
			   &state.list.top));
	TRY(filter_from_args(args, &state.filter));
	state.list.takes = filter_takes_flow;
	state.list.context = &state.filter;
	state.watching = args->value[OPT_WATCH];
	if (state.watching)
		return watch_run(&watch, &view, &state);
	TRY(update(&state));
	watch_print_once(&watch, &view, &state);
	return survey_check(&state.survey);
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
	.run = run,
};
