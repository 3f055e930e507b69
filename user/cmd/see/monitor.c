#include "cmd/common/command.h"
#include "live/filter.h"
#include "live/listener.h"
#include "policy/value/units.h"
#include "report/samples/drop.h"
#include "report/stats/facts.h"
#include "sim/engine.h"
#include "state/survey.h"
#include "util/process.h"

/* Far less than the time in which a flood fills the ring. */
#define POLL_INTERVAL (20 * NS_PER_MS)

struct monitor {
	struct listener *listeners;
	size_t listener_count;
	struct filter filter;
	struct drop_file file;
	void (*print)(const struct drop *drop, FILE *out); /* NULL if the capture goes there */
	uint64_t wanted, shown;
};

static void monitor_free(struct monitor *monitor)
{
	for (size_t i = 0; i < monitor->listener_count; i++)
		listener_stop(&monitor->listeners[i]);
	free(monitor->listeners);
	filter_free(&monitor->filter);
	drop_file_close(&monitor->file);
}

static int read_options(const struct args *args, struct monitor *monitor)
{
	const char *path = args->value[OPT_WRITE];

	TRY(filter_from_args(args, &monitor->filter));
	if (args->value[OPT_UNSOLICITED])
		return refuse(
			"a sampled drop does not show whether it was solicited; pick the limit that has --unsolicited, with --name");
	monitor->wanted = UINT64_MAX;
	TRY(option_count(args, OPT_COUNT, 1, UINT32_MAX, &monitor->wanted));
	if (!is_standard_stream(path))
		monitor->print = args->value[OPT_JSON] ? drop_print_json : drop_print;
	else if (args->value[OPT_JSON])
		return refuse("--json and --write - both need standard output; write to a file");
	else if (isatty(STDOUT_FILENO))
		return refuse(
			"--write - would send a capture to the terminal; pipe it, or name a file");
	return 0;
}

static int start_listening(struct monitor *monitor, const char *dev)
{
	AUTO_SURVEY struct survey survey = {0};

	TRY(survey_take(dev, false, &survey));
	TRY(filter_check_name(&monitor->filter, survey.snapshots, survey.count));
	survey_print_warning(&survey, stderr);
	monitor->listeners = allocate(survey.count, sizeof(*monitor->listeners));
	for (size_t i = 0; i < survey.count; i++)
		if (!survey.attachments[i]->device_gone)
			TRY(listener_start(&monitor->listeners[monitor->listener_count++],
					   survey.attachments[i]));
	if (!monitor->listener_count)
		return fail("%s was deleted or moved; see `lbctl stats`", survey.snapshots[0].name);
	return 0;
}

static int start_capture(struct monitor *monitor, const char *path)
{
	const struct attachment *first = monitor->listeners[0].attachment;

	for (size_t i = 1; i < monitor->listener_count; i++) {
		const struct attachment *other = monitor->listeners[i].attachment;

		if (other->config.has_ethernet != first->config.has_ethernet)
			return refuse(
				"%s and %s differ in link type, and a pcap file has only one; "
				"pick one with --dev",
				first->name, other->name);
	}
	return drop_file_open(&monitor->file, path, first->config.has_ethernet);
}

/* At most one ring's worth, so that nothing in the ring can keep it from the signals. */
static int show_drops(struct monitor *monitor, struct listener *listener)
{
	for (size_t i = 0; i < LB_SAMPLES && monitor->shown < monitor->wanted; i++) {
		struct drop drop;
		int found = listener_next(listener, &drop);

		if (found <= 0)
			return found;

		struct lb_packet packet = drop_packet(&drop);
		struct payload payload =
			engine_payload(&packet, drop.sample.frame, drop.sample.captured);

		if (!i)
			TRY(filter_turn_to(&monitor->filter, listener->attachment));
		monitor->filter.match.member = drop.member ?: drop.interface;
		if (!filter_takes_packet(&monitor->filter, &packet, &payload, drop.limit))
			continue;
		monitor->shown++;
		drop_file_add(&monitor->file, &drop);
		if (monitor->print)
			monitor->print(&drop, stdout);
	}
	return 0;
}

static int poll_all(struct monitor *monitor, int (*prepare)(struct listener *))
{
	for (size_t i = 0; i < monitor->listener_count; i++) {
		TRY(prepare(&monitor->listeners[i]));
		TRY(show_drops(monitor, &monitor->listeners[i]));
	}
	TRY(drop_file_flush(&monitor->file));
	return flush_output();
}

static int follow(struct monitor *monitor)
{
	while (!stop_requested() && monitor->shown < monitor->wanted) {
		stop_nap(POLL_INTERVAL);
		TRY(poll_all(monitor, listener_keep_asking));
	}
	return poll_all(monitor, listener_refresh);
}

static void print_summary(const struct monitor *monitor)
{
	uint64_t drops = 0;

	for (size_t i = 0; i < monitor->listener_count; i++)
		drops += monitor->listeners[i].drops;
	complain("drops: %ju sampled, %ju not sampled", (uintmax_t)monitor->shown,
		 (uintmax_t)excess_over(drops, monitor->shown));
}

static int run(const struct args *args)
{
	CLEANUP(monitor_free) struct monitor monitor = {0};

	TRY(read_options(args, &monitor));
	TRY(start_listening(&monitor, args->value[OPT_DEV]));
	if (args->value[OPT_WRITE])
		TRY(start_capture(&monitor, args->value[OPT_WRITE]));
	stop_catch_signals();
	complain("listening for drops, and sampling up to %d a second; Ctrl-C stops",
		 LB_SAMPLES_PER_SECOND);

	int status = follow(&monitor);

	print_summary(&monitor);
	return status;
}

const struct command command_monitor = {
	.name = "monitor",
	.summary = "show a sample of the dropped packets, as they are dropped",
	.usage = "[MATCH...] [--name LIMIT] [--write FILE|-] [--count N] [--json]",
	.details = "Each line names the limit and the reason. Dry runs show what they would drop.\n"
		   "At the end it says how many drops were not sampled.",
	.example = "lbctl monitor\nlbctl monitor --count 100 --write drops.pcap",
	.options = OPTIONS_FILTER | OPTION(WRITE) | OPTION(COUNT) | OPTION(JSON) | OPTION(DEV),
	.option_help = {[OPT_NAME] = "only this limit"},
	.run = run,
};
