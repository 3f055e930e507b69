/* allow, and its inverse. */
#include "policy/allow.h"
#include "cmd/common/command.h"
#include "cmd/common/live_edit.h"
#include "policy/statement.h"

struct allowance {
	struct allow_request request;
	bool removes, if_exists;
	bool absent[PREFIX_LIST_MAX]; /* for each match of the request, under --if-exists */
};

static int edit(struct policy *policy, void *context)
{
	struct allowance *allowance = context;

	if (!allowance->removes)
		return allow_request_run(&allowance->request, policy_allow, policy);
	for (size_t i = 0; i < allow_request_count(&allowance->request); i++) {
		struct match match = allow_request_match(&allowance->request, i);
		int status = policy_unallow(policy, &match);

		allowance->absent[i] = allowance->if_exists && status == ERROR_INPUT;
		if (!allowance->absent[i])
			TRY(status);
	}
	return 0;
}

static void echo(const char *dev, const void *context)
{
	const struct allowance *allowance = context;

	for (size_t i = 0; i < allow_request_count(&allowance->request); i++) {
		struct match match = allow_request_match(&allowance->request, i);
		char text[LB_STATEMENT_SIZE];

		if (allowance->absent[i])
			continue;
		allow_format(&match, text);
		if (allowance->removes)
			printf("%s: removed: %s\n", dev, text);
		else
			printf("%s: %s (%s)\n", dev, text,
			       match.direction == MATCH_UNSTATED ? "on ingress, and its replies"
								 : "not its replies");
	}
}

static int run(const struct args *args, bool removes)
{
	struct allowance allowance = {.removes = removes, .if_exists = args->value[OPT_IF_EXISTS]};

	TRY(allow_request_from_args(args, &allowance.request));
	return live_edit_run(args, &(struct live_edit){edit, echo, NULL, NULL}, &allowance);
}

static int run_allow(const struct args *args)
{
	return run(args, false);
}

static int run_unallow(const struct args *args)
{
	return run(args, true);
}

const struct command command_allow = {
	.name = "allow",
	.summary = "exempt traffic from all limits and bans",
	.usage = "MATCH...",
	.details =
		"Without --ingress or --egress, the match describes packets that arrive, and their\n"
		"replies are exempt too. --from or --to alone takes a list of prefixes.\n",
	.example = "lbctl allow --from 198.51.100.0/24,2001:db8:100::/48\n"
		   "lbctl allow --proto tcp --dport 22\n",
	.options = OPTIONS_MATCH | OPTIONS_LIVE_EDIT,
	.run = run_allow,
};

const struct command command_unallow = {
	.name = "unallow",
	.summary = "remove an exemption",
	.usage = "MATCH... [--if-exists]",
	.details = "Give the match as it was allowed; 'lbctl show' lists them.\n",
	.example = "lbctl unallow --proto tcp --dport 22\n",
	.options = OPTIONS_MATCH | OPTION(IF_EXISTS) | OPTION(FORCE) | OPTIONS_LIVE_EDIT,
	.run = run_unallow,
};
