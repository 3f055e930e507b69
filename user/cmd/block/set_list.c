#include "cmd/common/command.h"
#include "cmd/common/live_edit.h"
#include "policy/list/list_reader.h"

struct loading {
	struct list_load load;
	struct lb_list list;
	bool is_named; /* by a limit or an allow */
};

static void loading_free(struct loading *loading)
{
	list_load_free(&loading->load);
}

static int edit(struct policy *policy, void *context)
{
	struct loading *loading = context;

	loading->list = loading->load.list;
	loading->is_named = policy_names_list(policy, loading->list.name);
	list_source_add(&policy->lists, &loading->load);
	return 0;
}

static void echo(const char *dev, const void *context)
{
	const struct loading *loading = context;

	printf("%s: list %s: %s\n", dev, loading->list.name,
	       text_count(loading->list.entries, "entry", "entries").text);
	if (!loading->is_named)
		printf("  nothing uses it yet; to drop what it sends: lbctl set-rate total 0/s --from @%s\n",
		       loading->list.name);
}

static int run(const struct args *args)
{
	CLEANUP(loading_free) struct loading loading = {0};

	TRY(list_load_date(&loading.load, args->value[OPT_AS_OF]));
	TRY(list_load_read(args->words[0], args->words + 1, args->word_count - 1, &loading.load));
	return live_edit_run(args, &(struct live_edit){edit, echo, NULL, NULL}, &loading);
}

const struct command command_set_list = {
	.name = "set-list",
	.summary = "load or replace a named list of addresses, for --from @NAME",
	.usage = "NAME FILE...|- [--as-of DATE] [--force]",
	.details =
		"Each line has an address, a prefix or a range A-B, and # and ; begin comments. It\n"
		"also reads start and end columns, CSV, JSON lines and `ipset save`, plain or in gzip\n"
		"or zstd. A line that is bad or unclear, or an empty file, keeps the old list.",
	.example = "lbctl set-list drop drop.txt\nlbctl set-rate total 0/s --from @drop",
	.options = OPTION(AS_OF) | OPTION(FORCE) | OPTIONS_LIVE_EDIT,
	.min_words = 2,
	.max_words = ARGS_ANY_NUMBER,
	.run = run,
};
