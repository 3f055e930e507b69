#include "cmd/common/command.h"
#include "live/watch.h"
#include "policy/edit.h"
#include "policy/file/file.h"
#include "policy/match/match.h"
#include "policy/scope.h"
#include "policy/value/address_text.h"
#include "policy/value/units.h"
#include "report/simulation/simulation.h"
#include "report/stats/counters.h"

#include <sys/stat.h>

#define DEFAULT_SIZE 64
#define DEFAULT_TOP 10
#define SMALLEST_SIZE 20
#define SMALLEST_MTU 68

struct settings {
	uint64_t interval, size, mtu, flows;
	size_t top;
};

static int read_settings(const struct args *args, struct settings *settings)
{
	*settings = (struct settings){.size = DEFAULT_SIZE, .flows = TABLE_DEFAULT_FLOWS};
	TRY(option_time(args, OPT_INTERVAL, 1000, TIME_LONGEST, &settings->interval));
	TRY(watch_read_top(args, DEFAULT_TOP, &settings->top));
	TRY(option_count(args, OPT_SIZE, SMALLEST_SIZE, UINT16_MAX, &settings->size));
	TRY(option_count(args, OPT_MTU, SMALLEST_MTU, UINT16_MAX, &settings->mtu));
	return option_count(args, OPT_FLOWS, 1, TABLE_MAX_FLOWS, &settings->flows);
}

static bool is_same_file(const char *one, const char *other)
{
	struct stat a, b;

	return one && other && stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
	       a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static int check_inputs(const struct args *args)
{
	const char *capture = args->value[OPT_PCAP], *config = args->value[OPT_CONFIG];

	if (!capture && !args->value[OPT_ARRIVALS])
		return refuse("no traffic to simulate; give --arrivals 10,5,20 or --pcap FILE");
	if (is_standard_stream(capture) && is_standard_stream(config))
		return refuse("--config and --pcap cannot both read standard input; name a file");
	if (is_same_file(args->value[OPT_SVG], capture) ||
	    is_same_file(args->value[OPT_SVG], config))
		return refuse("--svg would overwrite the input; name another file");
	if (args->value[OPT_JSON] && is_standard_stream(args->value[OPT_SVG]))
		return refuse("--json and --svg - both need standard output; draw into a file");
	TRY(args_exclude(args, OPT_ARRIVALS, OPT_PCAP));
	TRY(args_require(args, OPT_SIZE, OPT_ARRIVALS));
	TRY(args_require(args, OPT_LOCAL, OPT_PCAP));
	return args_require(args, OPT_MTU, OPT_PCAP);
}

static int read_policy(const struct args *args, uint64_t wall_clock, struct policy **policy)
{
	struct rate_request request;

	if (!args->value[OPT_CONFIG]) {
		if (args->word_count < 2)
			return refuse(
				"no limit to simulate; give SCOPE RATE, such as flow 5/s, or --config FILE");
		TRY(rate_request_from_args(args, wall_clock, &request));
		*policy = policy_new();
		return policy_set_rate(*policy, &request, wall_clock);
	}
	if (args->word_count || args_first_of(args, OPTIONS_LIMIT))
		return refuse(
			"--config gives the whole policy; put '%s%.80s' in the file, or leave it out",
			args->word_count ? "" : "--",
			args->word_count ? args->words[0] : args_first_of(args, OPTIONS_LIMIT));
	TRY(policy_read_file(args->value[OPT_CONFIG], policy));
	if (!(*policy)->limit_count)
		return refuse("%s sets no limit; add a set-rate line", args->value[OPT_CONFIG]);
	return 0;
}

static void warn_of_members(const struct policy *policy)
{
	bool names_one = false;

	for (const struct limit *limit = policy->limits;
	     limit < policy->limits + policy->limit_count; limit++)
		names_one |= match_has(&limit->match, OPT_ON) ||
			     (scope_has_dev(&limit->scope) && customers_count(policy, limit));
	for (size_t i = 0; i < policy->allow_count; i++)
		names_one |= match_has(&policy->allows[i], OPT_ON);
	if (names_one)
		complain(
			"warning: the traffic is taken as that of one interface that the policy does not name, so --on matches nothing, and no --for DEV applies");
}

static void warn_of_unsolicited(const struct policy *policy)
{
	const struct match *match;

	for (size_t i = 0; (match = policy_nth_match(policy, i)); i++)
		if (match_has(match, OPT_UNSOLICITED)) {
			complain(
				"warning: a capture does not show the host's sockets, so --unsolicited matches nothing here; try it on the host with --dry-run");
			return;
		}
}

static size_t count_egress_limits(const struct policy *policy)
{
	size_t count = 0;

	for (size_t i = 0; i < policy->limit_count; i++)
		count += policy->limits[i].match.direction == MATCH_EGRESS;
	return count;
}

static int open_traffic(const struct args *args, const struct settings *settings,
			const struct policy *policy, struct traffic **traffic)
{
	struct capture_options options = {.repeatable = args->value[OPT_SUGGEST],
					  .mtu = (uint32_t)settings->mtu};

	if (args->value[OPT_ARRIVALS])
		return traffic_from_counts(
			args->value[OPT_ARRIVALS], settings->interval ?: NS_PER_SECOND,
			(uint32_t)settings->size, &policy->limits[0].match, traffic);
	warn_of_unsolicited(policy);
	if (args->value[OPT_LOCAL])
		TRY(prefix_list_parse("--local", args->value[OPT_LOCAL], &options.local));
	else if (count_egress_limits(policy) == policy->limit_count)
		options.direction = LB_EGRESS;
	else if (count_egress_limits(policy))
		complain(
			"every packet counts as ingress; to try the --egress limits too, give this machine's addresses with --local");
	return traffic_from_capture(args->value[OPT_PCAP], &options, traffic);
}

static void warn_of(uint64_t count, const char *what)
{
	if (count)
		complain("%s: %ju", what, (uintmax_t)count);
}

static void warn_of_doubts(const struct simulation *simulation)
{
	const struct lb_interface_counters *counters = &simulation->snapshot.counters;

	if (simulation->facts.cut_short)
		complain("the capture ends within a packet; those before it are simulated");
	if (simulation->facts.hides_interfaces)
		complain(
			"the capture does not name its interfaces, so a packet that passed two, such as a bridge "
			"and its port, may count twice; capture on one, or with `-y LINUX_SLL2`");
	warn_of(simulation->facts.copies,
		"frames left out, as packets that another interface had too");
	warn_of(simulation->facts.unsorted,
		"timestamps too far back to be put in order, each taken as no time passing (`reordercap` sorts a capture)");
	warn_of(simulation->facts.long_gaps, "silences that were shortened to 60 days");
	warn_of(simulation->facts.oversized,
		"TCP packets over 1500 bytes, each counted as one (--mtu counts their segments)");
	warn_of(simulation->facts.cut_payloads,
		"packets captured without the bytes that a --payload asks for, each taken not to have them");
	FOR_EACH_COUNTER(row)
		if (row->doubt && !topic_is_of_limit(row->topic))
			warn_of(counter_value(row, counters), row->doubt);
}

static int write_picture(const struct simulation *simulation, const char *path)
{
	FILE *file = fopen(path, "we");

	if (!file)
		return fail("cannot write %s: %m", path);
	simulation_draw(simulation, file);
	return ferror(file) | fclose(file) ? fail("cannot write %s: %m", path) : 0;
}

static int report(const struct args *args, const struct simulation *simulation, size_t top)
{
	const char *picture = args->value[OPT_SVG];

	warn_of_doubts(simulation);
	if (args->value[OPT_SUGGEST] && !simulation->suggestion_count)
		complain("nothing to suggest: no packet met a limit that has a rate and a burst");
	if (is_standard_stream(picture)) {
		simulation_draw(simulation, stdout);
		return 0;
	}
	(args->value[OPT_JSON] ? simulation_print_json : simulation_print)(simulation, top, stdout);
	return picture ? write_picture(simulation, picture) : 0;
}

static int run(const struct args *args)
{
	AUTO_POLICY struct policy *policy = NULL;
	AUTO_TRAFFIC struct traffic *traffic = NULL;
	AUTO_SIMULATION struct simulation *simulation = NULL;
	/* A whole second, so that rounding cannot move an --expire past the packets due then. */
	uint64_t wall_clock = clock_ns(CLOCK_REALTIME) / NS_PER_SECOND * NS_PER_SECOND;
	struct settings settings;

	TRY(check_inputs(args));
	TRY(read_policy(args, wall_clock, &policy));
	warn_of_members(policy);
	TRY(read_settings(args, &settings));
	TRY(open_traffic(args, &settings, policy, &traffic));

	const struct scenario scenario = {policy, traffic, (uint32_t)settings.flows, wall_clock};

	TRY(simulation_run(&scenario, settings.interval, &simulation));
	if (args->value[OPT_SUGGEST])
		TRY(suggest_all(&scenario, simulation->suggestions, &simulation->suggestion_count));
	traffic_clear_progress(traffic);
	return report(args, simulation, settings.top);
}

const struct command command_simulate = {
	.name = "simulate",
	.summary = "show what a limit would do to some traffic, without root",
	.usage =
		"(SCOPE RATE [MATCH...] [options] | --config FILE)\n"
		"(--arrivals N,N,... [--size BYTES] | --pcap FILE [--local PREFIX,...] [--mtu BYTES])\n"
		"[--suggest] [--svg FILE] [--interval TIME] [--top N|all] [--flows N] [--json]",
	.details =
		"It runs the limiter's own code, and takes the options of set-rate but --for.\n"
		"--arrivals is one flow, whose packets come together at the start of each second.",
	.example = "lbctl simulate flow 5/s --burst 10 --arrivals 10,5,20,3,15,8,25,12\n"
		   "lbctl simulate src 20/s --syn --pcap web.pcap --suggest",
	.options = OPTIONS_LIMIT | OPTION(CONFIG) | OPTION(ARRIVALS) | OPTION(SIZE) | OPTION(PCAP) |
		   OPTION(LOCAL) | OPTION(MTU) | OPTION(SUGGEST) | OPTION(SVG) | OPTION(INTERVAL) |
		   OPTION(TOP) | OPTION(FLOWS) | OPTION(JSON),
	.max_words = 2,
	.run = run,
};
