#include "report/stats/stats.h"
#include "cmd/common/command.h"
#include "live/stats_live.h"
#include "live/watch.h"
#include "report/stats/limits.h"
#include "state/change.h"
#include "state/observe.h"
#include "state/survey.h"
#include "store/saved.h"

struct viewer {
	const char *dev;
	struct survey survey;
	struct trends trends;
	bool is_watched; /* a live view does not read the saved policy at each update */
	bool has_followed_clock;
};

static void viewer_free(struct viewer *viewer)
{
	survey_free(&viewer->survey);
	trends_free(&viewer->trends);
}

/* stats takes the lock only after the clock was stepped: change_begin() then corrects the ends of
 * limits. */
static int visit(struct attachment *attachment, const struct snapshot *snapshot, void *context)
{
	struct viewer *viewer = context;
	AUTO_CHANGE struct change *change = NULL;

	if (!viewer->is_watched)
		viewer->survey.snapshots[viewer->survey.count - 1].saved =
			saved_compare(attachment);
	if (snapshot->missed_clock_step && change_begin(attachment, &change) == 0)
		viewer->has_followed_clock = true;
	return 0;
}

static int take_survey(struct viewer *viewer)
{
	viewer->has_followed_clock = false;
	TRY(survey_visit(viewer->dev, true, visit, viewer, &viewer->survey));
	return viewer->has_followed_clock
		       ? survey_visit(viewer->dev, true, visit, viewer, &viewer->survey)
		       : 0;
}

static int update(void *context)
{
	struct viewer *viewer = context;

	TRY(take_survey(viewer));
	stats_live_note(&viewer->trends, viewer->survey.snapshots, viewer->survey.count);
	return 0;
}

static void print_live(void *context, const struct output *output)
{
	const struct viewer *viewer = context;
	const struct survey *survey = &viewer->survey;

	if (output->document) {
		stats_add_json(output->document, survey->snapshots, survey->count);
		json_print(output->document, output->file);
		return;
	}
	survey_print_warning(survey, output->file);
	stats_live_print(&viewer->trends, survey->snapshots, survey->count, output->width,
			 output->file);
}

/* `last` gets all that was counted up to the reset. */
static int reset_counters(const struct args *args, struct snapshot *last)
{
	AUTO_OPENED struct opened opened = {0};

	TRY(command_open(args, &opened));
	TRY(observe_snapshot(opened.attachment, true, last));
	opened.change->reset_counters = true;
	opened.change->is_upkeep = true;
	TRY(change_commit(opened.change));
	return observe_until_reset(opened.attachment, opened.change->live, last);
}

static void print_once(const struct snapshot *snapshots, size_t count, bool json)
{
	AUTO_JSON json_object *document = json_document();

	if (json) {
		stats_add_json(document, snapshots, count);
		json_print(document, stdout);
	} else {
		stats_print(snapshots, count, stdout);
	}
}

static int check(const struct snapshot *snapshots, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct snapshot *snapshot = &snapshots[i];

		if (snapshot->warning_count)
			return fail("%s: %s", snapshot->name, snapshot->warnings[0]);
		for (size_t j = 0; j < snapshot->limit_count; j++) {
			const struct limit *limit = &snapshot->limits[j].limit;
			const char *trouble = pool_trouble(&limit->lease, snapshot->now);

			if (*limit->pool && snapshot->limits[j].state != LIMIT_EXPIRED && trouble)
				return fail("%s: limit '%s' %s; check `lbctl sync`", snapshot->name,
					    limit->name, trouble);
		}
	}
	return 0;
}

static int run(const struct args *args)
{
	static const struct view view = {"lbctl stats", update, print_live, false};
	CLEANUP(viewer_free)
	struct viewer viewer = {.dev = args->value[OPT_DEV], .is_watched = args->value[OPT_WATCH]};
	AUTO_SNAPSHOT struct snapshot last = {0};
	struct watch watch;

	TRY(args_exclude(args, OPT_CHECK, OPT_WATCH));
	TRY(args_exclude(args, OPT_CHECK, OPT_RESET));
	TRY(watch_from_args(args, &watch));
	if (args->value[OPT_RESET])
		TRY(reset_counters(args, &last));
	if (args->value[OPT_WATCH])
		return watch_run(&watch, &view, &viewer);
	if (args->value[OPT_RESET]) {
		print_once(&last, 1, watch.json);
		if (!watch.json)
			puts("\nThe counters above now start again from zero.");
		return 0;
	}
	TRY(take_survey(&viewer));
	print_once(viewer.survey.snapshots, viewer.survey.count, watch.json);
	TRY(survey_check(&viewer.survey));
	return args->value[OPT_CHECK] ? check(viewer.survey.snapshots, viewer.survey.count) : 0;
}

const struct command command_stats = {
	.name = "stats",
	.summary = "show what is attached, and what each limit passed and dropped",
	.usage = "[--check] [--reset] [--watch [--interval TIME] [--count N]] [--json]",
	.details =
		"--check exits with 1 if there is any warning, or a shared limit has a note.\n"
		"--reset shows the counters one last time. It leaves the buckets' levels alone.\n"
		"--watch shows rates: live on a terminal, and in a pipe as a record an interval.",
	.example = "lbctl stats\nlbctl stats --watch",
	.options = OPTIONS_WATCH | OPTION(CHECK) | OPTION(RESET) | OPTION(JSON) | OPTION(DEV),
	.run = run,
};
