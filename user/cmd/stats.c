#include "report/stats.h"
#include "cmd/command.h"
#include "kernel/change.h"
#include "report/stats_live.h"
#include "report/survey.h"
#include "report/watch.h"

struct state {
	const char *dev;
	struct survey survey;
	struct trends trends;
};

static void state_free(struct state *state)
{
	survey_free(&state->survey);
	trends_free(&state->trends);
}

static int update(void *context)
{
	struct state *state = context;

	TRY(survey_take(state->dev, true, &state->survey));
	stats_live_note(&state->trends, state->survey.snapshots, state->survey.count);
	return 0;
}

static void print_live(void *context, size_t width, FILE *out)
{
	const struct state *state = context;

	survey_print_warning(&state->survey, out);
	stats_live_print(&state->trends, state->survey.snapshots, state->survey.count, width, out);
}

static void print_json(void *context, const char *time, FILE *out)
{
	const struct state *state = context;
	AUTO_JSON json_object *document = stats_json(state->survey.snapshots, state->survey.count);

	if (time)
		json_add_text(document, "time", time);
	json_print(document, out);
}

static int reset_counters(const char *dev)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_CHANGE struct change *change = NULL;

	TRY(attachment_open_one(dev, &attachment));
	TRY(change_begin(attachment, &change));
	change->reset_counters = true;
	return change_commit(change);
}

static int run(const struct args *args)
{
	static const struct view view = {"lbctl stats", update, print_live, print_json};
	CLEANUP(state_free) struct state state = {.dev = args->value[OPT_DEV]};
	bool reset = args->value[OPT_RESET];
	struct watch watch;

	TRY(watch_from_args(args, &watch));
	if (args->value[OPT_WATCH]) {
		TRY(reset ? reset_counters(state.dev) : 0);
		return watch_run(&watch, &view, &state);
	}
	TRY(update(&state));
	TRY(reset ? reset_counters(state.dev) : 0);
	if (watch.json) {
		print_json(&state, NULL, stdout);
	} else {
		stats_print(state.survey.snapshots, state.survey.count, stdout);
		if (reset)
			puts("\nThe counters above now start again from zero.");
	}
	return survey_check(&state.survey);
}

const struct command command_stats = {
	.name = "stats",
	.summary = "show what is attached, and what each limit passed and dropped",
	.usage = "[--reset] [--watch [--interval TIME] [--count N]] [--json]",
	.details =
		"--reset shows the counters one last time. It leaves the buckets' levels alone.\n"
		"--watch shows rates: live on a terminal, and in a pipe as a record an interval.",
	.example = "lbctl stats\nlbctl stats --watch",
	.options = OPTIONS_WATCH | OPTION(RESET) | OPTION(JSON) | OPTION(DEV),
	.run = run,
};
