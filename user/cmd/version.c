#include "cmd/command.h"

static int run(const struct args *args)
{
	if (args->value[OPT_JSON])
		puts("{\"schema\": 1, \"version\": \"" LBCTL_VERSION "\"}");
	else
		puts("lbctl " LBCTL_VERSION);
	return 0;
}

const struct command command_version = {
	.name = "version",
	.summary = "show the version",
	.usage = "[--json]",
	.example = "lbctl version",
	.options = OPTION(JSON),
	.run = run,
};
