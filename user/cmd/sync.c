#include "cmd/common/command.h"
#include "fleet/agent.h"
#include "util/process.h"

#include <signal.h>

static int tick_until_stopped(struct agent *agent)
{
	stop_catch_signals();
	signal(SIGPIPE, SIG_IGN);
	while (!stop_requested()) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC);

		TRY(agent_tick(agent));

		uint64_t spent = clock_ns(CLOCK_MONOTONIC) - start;

		if (spent < SHARED_LIMIT_TICK)
			stop_nap(SHARED_LIMIT_TICK - spent);
	}
	return 0;
}

static int check_attached(const char *dev)
{
	AUTO_ATTACHMENT struct attachment *attachments = NULL;

	return attachment_list(dev, NO_MAPS, &attachments);
}

static int run(const struct args *args)
{
	struct endpoint endpoint;
	AUTO_AGENT struct agent agent = {.dev = args->value[OPT_DEV], .redis.endpoint = &endpoint};

	if (!args->value[OPT_REDIS])
		return refuse("sync needs --redis URL, such as redis://192.0.2.10:6379");
	TRY(endpoint_parse(args->value[OPT_REDIS], &endpoint));
	TRY(endpoint_read_password(&endpoint, args->value[OPT_PASSWORD_FILE]));
	TRY(node_identify(args->value[OPT_NODE], &agent.roster.node));
	TRY(check_attached(agent.dev));
	return tick_until_stopped(&agent);
}

const struct command command_sync = {
	.name = "sync",
	.summary = "share --shared limits with other hosts, through Redis",
	.usage = "--redis URL [--node NAME] [--password-file FILE]",
	.details =
		"URL is redis://[USER@]HOST[:PORT][/DATABASE] or unix://[USER@]/PATH.\n"
		"The password comes from --password-file, or else from " ENDPOINT_PASSWORD_VARIABLE
		".\n"
		"It runs until it is stopped, and serves every interface unless --dev names one.",
	.example = "lbctl set-rate total 10000/s --syn --dport 443 --shared web\n"
		   "lbctl sync --redis redis://192.0.2.10:6379",
	.options = OPTION(REDIS) | OPTION(NODE) | OPTION(PASSWORD_FILE) | OPTION(DEV),
	.run = run,
};
