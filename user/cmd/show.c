#include "cmd/command.h"
#include "policy/listing.h"
#include "report/bans.h"
#include "report/policy_json.h"
#include "state/bans.h"
#include "state/change.h"
#include "util/kernel_clock.h"

/* The lock is let go before anything is printed, so that a slow reader holds up no change. */
static int read_policy(struct attachment *attachment, struct policy *copy, struct lb_lists *lists,
		       struct listing *listing)
{
	AUTO_CHANGE struct change *change = NULL;

	TRY(change_begin(attachment, &change));
	*copy = *change->policy;
	change->policy->parents = (struct parents){0};
	*lists = change->lists.stored;

	int status = listing_make(copy, listing);

	copy->prefixes = NULL;
	return status;
}

/* What lies beside the policy is named only in comments, since apply leaves it alone. */
static void print_file(struct attachment *attachment, const struct lb_lists *lists,
		       const struct listing *listing)
{
	AUTO_GROWING struct bans bans = {0};

	if (live_bans_read(&attachment->maps, NULL, kernel_clock_ns(), &bans) == 0 && bans.count)
		printf("# Not in this file: %s, which `lbctl bans` shows.\n",
		       bans_count_text(bans.count, 0).text);
	for (const struct lb_list *list = lists->slots; list < lists->slots + LB_LISTS; list++)
		if (*list->name)
			printf("# Not in this file: the list %s, which `lbctl lists %s` prints.\n",
			       list->name, list->name);
	listing_print(listing, stdout);
}

static int run(const struct args *args)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_POLICY struct policy *policy = allocate(1, sizeof(*policy));
	AUTO_LISTING struct listing listing = {0};
	struct lb_lists lists;

	TRY(attachment_open_one(args->value[OPT_DEV], &attachment));
	TRY(read_policy(attachment, policy, &lists, &listing));
	if (args->value[OPT_JSON])
		policy_json_print(&listing, attachment->name, stdout);
	else
		print_file(attachment, &lists, &listing);
	return 0;
}

const struct command command_show = {
	.name = "show",
	.summary = "print the policy, as a file that apply reads",
	.usage = "[--json]",
	.example = "lbctl show > eth0.conf",
	.options = OPTION(DEV) | OPTION(JSON),
	.run = run,
};
