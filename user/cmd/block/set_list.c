/* set-list, and its inverse. */
#include "cmd/common/command.h"
#include "cmd/common/live_edit.h"
#include "compile/addresses/lists.h"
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

static int edit_set(struct policy *policy, void *context)
{
	struct loading *loading = context;

	loading->list = loading->load.list;
	loading->is_named = policy_names_list(policy, loading->list.name);
	list_source_add(&policy->lists, &loading->load);
	return 0;
}

static void echo_set(const char *dev, const void *context)
{
	const struct loading *loading = context;

	printf("%s: list %s: %s\n", dev, loading->list.name,
	       text_count(loading->list.entries, "entry", "entries").text);
	if (!loading->is_named)
		printf("  nothing uses it yet; to drop what it sends: lbctl set-rate total 0/s --from @%s\n",
		       loading->list.name);
}

static int run_set(const struct args *args)
{
	CLEANUP(loading_free) struct loading loading = {0};

	TRY(list_load_date(&loading.load, args->value[OPT_AS_OF]));
	TRY(list_load_read(args->words[0], args->words + 1, args->word_count - 1, &loading.load));
	return live_edit_run(args, &(struct live_edit){edit_set, echo_set, NULL, NULL}, &loading);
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
	.run = run_set,
};

struct removal {
	struct list_load load;
	char name[LB_LIST_NAME_SIZE];
	bool if_exists;
};

static int edit_unset(struct policy *policy, void *context)
{
	struct removal *removal = context;
	const struct lists *loaded = policy->lists.loaded;

	if (lists_find(&loaded->stored, removal->name) < 0)
		return removal->if_exists
			       ? 0
			       : refuse("there is no list named '%s'; `lbctl lists` shows them",
					removal->name);
	if (policy_names_list(policy, removal->name))
		complain("warning: the policy still names @%s, and now sees it as empty",
			 removal->name);
	list_source_add(&policy->lists, &removal->load);
	return 0;
}

static void echo_unset(const char *dev, const void *context)
{
	printf("%s: removed the list %s\n", dev, ((const struct removal *)context)->name);
}

static int run_unset(const struct args *args)
{
	struct removal removal = {.if_exists = args->value[OPT_IF_EXISTS]};

	TRY(list_name_parse("unset-list", args->words[0], removal.name));
	TRY(list_name_parse("unset-list", args->words[0], removal.load.list.name));
	return live_edit_run(args, &(struct live_edit){edit_unset, echo_unset, NULL, NULL},
			     &removal);
}

const struct command command_unset_list = {
	.name = "unset-list",
	.summary = "remove a named list",
	.usage = "NAME [--if-exists]",
	.example = "lbctl unset-list drop",
	.options = OPTION(IF_EXISTS) | OPTIONS_LIVE_EDIT,
	.min_words = 1,
	.max_words = 1,
	.run = run_unset,
};
