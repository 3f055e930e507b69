#include "cmd/common/command.h"
#include "report/format/json.h"

static void print_json(void)
{
	AUTO_JSON json_object *document = json_document();

	json_add_text(document, "version", LBCTL_VERSION);
	json_print(document, stdout);
}

static int run(const struct args *args)
{
	if (args->value[OPT_JSON])
		print_json();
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
