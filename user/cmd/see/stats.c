#include "report/stats/stats.h"
#include "cmd/common/command.h"
#include "live/stats_live.h"
#include "live/watch.h"
#include "report/stats/facts.h"
#include "state/change.h"
#include "state/observe.h"
#include "state/survey.h"
#include "store/saved.h"

struct sight {
	const char *dev;
	struct survey survey;
	struct trends trends;
	bool is_watched; /* then the saved file is not read, over and over */
	bool has_followed_clock;
};

static void sight_free(struct sight *sight)
{
	survey_free(&sight->survey);
	trends_free(&sight->trends);
}

/* stats takes the lock only after the clock was stepped: change_begin() then corrects the ends of
 * limits. */
static int visit(struct attachment *attachment, const struct snapshot *snapshot, void *context)
{
	struct sight *sight = context;
	AUTO_CHANGE struct change *change = NULL;

	if (!sight->is_watched)
		sight->survey.snapshots[sight->survey.count - 1].saved = saved_compare(attachment);
	if (snapshot->missed_clock_step && change_begin(attachment, &change) == 0)
		sight->has_followed_clock = true;
	return 0;
}

static int take_survey(struct sight *sight)
{
	sight->has_followed_clock = false;
	TRY(survey_visit(sight->dev, true, visit, sight, &sight->survey));
	return sight->has_followed_clock
		       ? survey_visit(sight->dev, true, visit, sight, &sight->survey)
		       : 0;
}

static int update(void *context)
{
	struct sight *sight = context;

	TRY(take_survey(sight));
	stats_live_note(&sight->trends, sight->survey.snapshots, sight->survey.count);
	return 0;
}

static void print_live(void *context, size_t width, FILE *out)
{
	const struct sight *sight = context;

	survey_print_warning(&sight->survey, out);
	stats_live_print(&sight->trends, sight->survey.snapshots, sight->survey.count, width, out);
}

static void print_document(const struct snapshot *snapshots, size_t count, const char *time,
			   FILE *out)
{
	AUTO_JSON json_object *document = stats_json(snapshots, count);

	if (time)
		json_add_text(document, "time", time);
	json_print(document, out);
}

static void print_json(void *context, const char *time, FILE *out)
{
	const struct sight *sight = context;

	print_document(sight->survey.snapshots, sight->survey.count, time, out);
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
	if (json)
		print_document(snapshots, count, NULL, stdout);
	else
		stats_print(snapshots, count, stdout);
}

static int check(const struct snapshot *snapshots, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct snapshot *snapshot = &snapshots[i];

		if (snapshot->warning_count)
			return fail("%s: %s", snapshot->name, snapshot->warnings[0]);
		for (size_t j = 0; j < snapshot->limit_count; j++) {
			const struct limit *limit = &snapshot->limits[j].limit;
			struct pool_facts pool =
				limit_pool_facts(&snapshot->limits[j], snapshot->now);

			if (*limit->pool && snapshot->limits[j].state != LIMIT_EXPIRED &&
			    (pool.lease != LEASE_HELD || pool.hosts_disagree))
				return fail("%s: limit '%s' %s; check `lbctl sync`", snapshot->name,
					    limit->name,
					    pool.lease == LEASE_HELD
						    ? "has another rate on other hosts"
						    : "holds no lease on its pool");
		}
	}
	return 0;
}

static int run(const struct args *args)
{
	static const struct view view = {"lbctl stats", update, print_live, print_json, false};
	CLEANUP(sight_free)
	struct sight sight = {.dev = args->value[OPT_DEV], .is_watched = args->value[OPT_WATCH]};
	AUTO_SNAPSHOT struct snapshot last = {0};
	struct watch watch;

	TRY(args_exclude(args, OPT_CHECK, OPT_WATCH));
	TRY(args_exclude(args, OPT_CHECK, OPT_RESET));
	TRY(watch_from_args(args, &watch));
	if (args->value[OPT_RESET])
		TRY(reset_counters(args, &last));
	if (args->value[OPT_WATCH])
		return watch_run(&watch, &view, &sight);
	if (args->value[OPT_RESET]) {
		print_once(&last, 1, watch.json);
		if (!watch.json)
			puts("\nThe counters above now start again from zero.");
		return 0;
	}
	TRY(take_survey(&sight));
	print_once(sight.survey.snapshots, sight.survey.count, watch.json);
	TRY(survey_check(&sight.survey));
	return args->value[OPT_CHECK] ? check(sight.survey.snapshots, sight.survey.count) : 0;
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
