#include "cmd/common/command.h"
#include "cmd/common/live_edit.h"
#include "policy/parents.h"
#include "policy/value/units.h"

static int set(struct policy *policy, void *parent)
{
	return policy_set_parent(policy, parent);
}

static void echo_set(const char *dev, const void *context)
{
	const struct parent *parent = context;
	char place[LB_STATEMENT_SIZE] = "";

	child_append(&parent->child, place, sizeof(place));
	printf("%s: parent %s: %s%s\n", dev, parent->name, rate_text(&parent->rate).text, place);
}

static int run_set(const struct args *args)
{
	struct parent parent;

	TRY(parent_from_args(args, &parent));
	return live_edit_run(args, &(struct live_edit){set, echo_set, NULL, NULL}, &parent);
}

const struct command command_set_parent = {
	.name = "set-parent",
	.summary = "add or change a link or a site whose rate its children share",
	.usage = "NAME RATE [--under PARENT [--min RATE]]",
	.details =
		"Limits, customers and other parents become its children with --under. When they want\n"
		"more than its rate, all their rates shrink in proportion, down to their --min.",
	.example =
		"lbctl set-parent uplink 950mbit\nlbctl set-rate dst 100mbit --egress --under uplink",
	.options = OPTIONS_CHILD | OPTIONS_LIVE_EDIT,
	.min_words = 2,
	.max_words = 2,
	.run = run_set,
};

static int unset(struct policy *policy, void *context)
{
	const struct args *args = context;

	if (args->value[OPT_IF_EXISTS] && !parents_find(policy, parent_key(args->words[0])))
		return 0;
	return policy_unset_parent(policy, args->words[0]);
}

static void echo_unset(const char *dev, const void *args)
{
	printf("%s: parent %s: removed\n", dev, ((const struct args *)args)->words[0]);
}

static int run_unset(const struct args *args)
{
	return live_edit_run(args, &(struct live_edit){unset, echo_unset, NULL, NULL},
			     (void *)args);
}

const struct command command_unset_parent = {
	.name = "unset-parent",
	.summary = "remove a parent that has no children",
	.usage = "NAME [--if-exists]",
	.example = "lbctl unset-parent uplink",
	.options = OPTION(IF_EXISTS) | OPTIONS_LIVE_EDIT,
	.min_words = 1,
	.max_words = 1,
	.run = run_unset,
};
