#include "attach/install.h"
#include "cmd/common/command.h"

static int renew(const struct target *target)
{
	struct attach_request request = ATTACH_AS_BEFORE;
	AUTO_PLANS struct plans plans = {0};
	const char *word = target->name;

	request.zone = index_is_of_zone(target->index) ? word : NULL;
	request.words = &word;
	request.word_count = !request.zone;
	TRY(install_attach(&request, &plans));
	say("%s %s%s.", plans.items->outcome.source == CARRY_OTHER_BUILD ? "Upgraded" : "Renewed",
	    request.zone ? "the zone " : "", word);
	return 0;
}

/* One interface that fails must not keep the others on the old program. */
static int run(const struct args *args)
{
	AUTO_GROWING struct targets targets = {0};
	size_t failed = 0;

	(void)args;
	TRY(target_need_root("upgrade", NULL));
	TRY(target_list(&targets));
	for (size_t i = 0; i < targets.count; i++)
		if (renew(&targets.items[i]) < 0) {
			complain("%s", error_message());
			failed++;
		}
	return failed ? fail("%zu of %zu interfaces were not upgraded", failed, targets.count) : 0;
}

const struct command command_upgrade = {
	.name = "upgrade",
	.summary = "attach every attached interface again, with this version's programs",
	.usage = "",
	.details = "Needs root. Each interface keeps its options, policy, levels and counters.",
	.example = "sudo lbctl upgrade",
	.run = run,
};
