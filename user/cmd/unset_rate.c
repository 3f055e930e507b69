#include "cmd/command.h"
#include "cmd/live_edit.h"
#include "policy/edit.h"

struct removal {
	const char *name;
	struct prefix_list customer;
};

static int edit(struct policy *policy, void *context)
{
	const struct removal *removal = context;

	return policy_unset_rate(policy, removal->name, &removal->customer);
}

static void echo(const char *dev, const void *context)
{
	const struct removal *removal = context;

	printf("%s: limit %s: removed%s", dev, removal->name,
	       removal->customer.count ? " the rate for " : "");
	prefix_list_print(&removal->customer, stdout);
	putchar('\n');
}

static int run(const struct args *args)
{
	struct removal removal = {.name = args->words[0]};

	if (args->value[OPT_FOR])
		TRY(prefix_list_parse("--for", args->value[OPT_FOR], &removal.customer));
	return live_edit_run(args, &(struct live_edit){edit, echo}, &removal);
}

const struct command command_unset_rate = {
	.name = "unset-rate",
	.summary = "remove a limit, or a customer's rate within one",
	.usage = "NAME [--for PREFIX,...]",
	.details = "'lbctl stats' lists the names. A limit's --for entries go with it.\n",
	.example = "lbctl unset-rate flow\n"
		   "lbctl unset-rate dst:egress --for 198.51.100.7\n",
	.options = OPTION(FOR) | OPTIONS_LIVE_EDIT,
	.min_words = 1,
	.max_words = 1,
	.run = run,
};
