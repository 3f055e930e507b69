#include "cmd/common/command.h"
#include "cmd/common/live_edit.h"
#include "compile/addresses/lists.h"

struct removal {
	struct list_load load;
	char name[LB_LIST_NAME_SIZE];
	bool if_exists;
};

static int edit(struct policy *policy, void *context)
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

static void echo(const char *dev, const void *context)
{
	printf("%s: removed the list %s\n", dev, ((const struct removal *)context)->name);
}

static int run(const struct args *args)
{
	struct removal removal = {.if_exists = args->value[OPT_IF_EXISTS]};

	TRY(list_name_parse("unset-list", args->words[0], removal.name));
	TRY(list_name_parse("unset-list", args->words[0], removal.load.list.name));
	return live_edit_run(args, &(struct live_edit){edit, echo, NULL, NULL}, &removal);
}

const struct command command_unset_list = {
	.name = "unset-list",
	.summary = "remove a named list",
	.usage = "NAME [--if-exists]",
	.example = "lbctl unset-list drop",
	.options = OPTION(IF_EXISTS) | OPTIONS_LIVE_EDIT,
	.min_words = 1,
	.max_words = 1,
	.run = run,
};
