#include "cmd/common/command.h"
#include "cmd/see/usage.h"
#include "http/server.h"
#include "report/stats/prometheus.h"
#include "report/stats/stats.h"
#include "state/survey.h"

static int write_metrics(const void *context, FILE *out)
{
	const struct args *args = context;
	AUTO_USAGE_REPORT struct usage_report customers = {0};
	AUTO_SURVEY struct survey survey = {0};

	TRY(survey_take(args->value[OPT_DEV], true, &survey));
	if (args->value[OPT_JSON]) {
		AUTO_JSON json_object *document = json_document();

		stats_add_json(document, survey.snapshots, survey.count);
		json_print(document, out);
		return survey_check(&survey);
	}
	if (args->value[OPT_CUSTOMERS])
		TRY(usage_collect(survey.list, &customers));
	prometheus_print(survey.snapshots, survey.count, survey.unreadable, out);
	usage_print_metrics(&customers, out);
	return 0;
}

/* It may start before anything is attached, but not for an interface that does not exist. */
static int serve(const struct args *args)
{
	struct attachment *list = NULL;
	int status = attachment_list(args->value[OPT_DEV], NO_MAPS, &list);

	if (status == ERROR_INPUT)
		return status;
	if (status < 0)
		complain("scrapes fail for now: %s", error_message());
	attachment_close(&list);
	return server_run(args->value[OPT_LISTEN], write_metrics, args);
}

static int run(const struct args *args)
{
	TRY(args_exclude(args, OPT_LISTEN, OPT_JSON));
	TRY(args_exclude(args, OPT_CUSTOMERS, OPT_JSON));
	return args->value[OPT_LISTEN] ? serve(args) : write_metrics(args, stdout);
}

const struct command command_metrics = {
	.name = "metrics",
	.summary = "print or serve the counters for Prometheus",
	.usage = "[--listen [ADDR:]PORT] [--customers] | --json",
	.details = "--listen serves /metrics, with no password and no TLS, until it is stopped.\n"
		   "--json prints the same values as 'lbctl stats --json' does.",
	.example = "lbctl metrics\nlbctl metrics --listen 9762",
	.options = OPTION(LISTEN) | OPTION(CUSTOMERS) | OPTION(JSON) | OPTION(DEV),
	.run = run,
};
