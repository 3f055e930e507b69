#include "cmd/common/command.h"
#include "report/flows/bans.h"
#include "report/stats/policy_json.h"
#include "state/maps/bans.h"
#include "state/policy_export.h"
#include "util/base.h"

/* Bans stay out of the file, or each reload would bring back those that were lifted since. */
static void print_file(struct attachment *attachment, const struct policy_export *exported)
{
	AUTO_GROWING struct bans bans = {0};
	char remark[256] = "";

	if (live_bans_read(&attachment->maps, NULL, kernel_clock_ns(), &bans, NULL) == 0 &&
	    bans.count)
		text_append(
			remark, sizeof(remark),
			"Not in this file: %s, which `lbctl bans` shows and `lbctl save` keeps.",
			bans_count_text(bans.count, 0).text);
	policy_export_print(exported, &(struct list_lines){0}, *remark ? remark : NULL, stdout);
}

static int run(const struct args *args)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_POLICY_EXPORT struct policy_export exported = {0};

	TRY(attachment_open_one(args->value[OPT_DEV], &attachment));
	TRY(policy_export_read(attachment, !args->value[OPT_JSON], &exported));
	if (args->value[OPT_JSON])
		policy_json_print(&exported.listing, attachment->name, stdout);
	else
		print_file(attachment, &exported);
	return 0;
}

const struct command command_show = {
	.name = "show",
	.summary = "print the policy and its lists, as a file that apply reads",
	.usage = "[--json]",
	.example = "lbctl show > eth0.conf",
	.options = OPTION(DEV) | OPTION(JSON),
	.run = run,
};
