#include "cmd/common/live_edit.h"

#include "advice/advice.h"
#include "cmd/common/ssh_guard.h"
#include "cmd/common/strangers.h"
#include "policy/customers.h"
#include "policy/review.h"
#include "state/capability.h"
#include "state/cutoff_guard.h"
#include "state/members.h"
#include "util/error.h"

static int edit_guarded(struct change *change, struct ssh_guard *guard,
			const struct live_edit *steps, void *request)
{
	struct policy *policy = change->policy;
	uint64_t wall_clock = clock_ns(CLOCK_REALTIME);

	TRY(ssh_guard_look(guard, change));
	if (prefix_table_is_nearly_full(policy->prefixes))
		TRY(customers_drop_lapsed_boosts(policy, wall_clock));

	int split = steps->edit(policy, request);

	TRY(split);
	list_source_drop_outdated(&policy->lists, &change->lists.stored);
	if (split)
		TRY(customers_regroup(policy));
	if (policy_review(policy) < 0) {
		TRY(customers_drop_lapsed_boosts(policy, wall_clock));
		TRY(policy_review(policy));
	}
	TRY(ssh_guard_protect(guard, policy));
	if (*guard->threat && guard->had_allow)
		return refuse(
			"without that allow, limit '%s' would hold this SSH connection; add --no-ssh-guard to go ahead",
			guard->threat);
	return 0;
}

int live_edit_commit(struct change *change, bool *changed)
{
	struct attachment *attachment = change->attachment;
	volatile struct lb_control *control;

	TRY(MAPS_MAP(&attachment->maps, MAP_CONTROL, &control));
	*changed = change_differs(change);
	change->is_upkeep = !*changed;
	if (*changed || attachment->device_gone || control->unsettled ||
	    members_have_changed(&change->members) || change_missed_clock_step(change->live))
		return change_commit(change);
	return capability_check(attachment, change->policy, change->policy);
}

static void print_json(const char *dev, bool changed, const char *limit,
		       const struct ssh_guard *guard)
{
	AUTO_JSON json_object *document = json_outcome(dev, changed);

	if (limit)
		json_add_text(document, "limit", limit);
	ssh_guard_add_json(document, guard);
	json_print(document, stdout);
}

int live_edit_run(const struct args *args, const struct live_edit *steps, void *request)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_CHANGE struct change *change = NULL;
	AUTO_ADVICE struct advice known = {0};
	AUTO_ADVICE struct advice advice = {0};
	struct ssh_guard guard;
	bool changed;

	ssh_guard_begin(&guard, args);
	TRY(attachment_open_one(args->value[OPT_DEV], &attachment));
	TRY(change_begin(attachment, &change));
	TRY(advice_gather(change->policy, attachment->name, &known));
	TRY(edit_guarded(change, &guard, steps, request));
	if (!args->value[OPT_FORCE])
		TRY(cutoff_guard_check_lists(change, change->policy));
	TRY(advice_gather(change->policy, attachment->name, &advice));
	TRY(live_edit_commit(change, &changed));
	strangers_warn_of_option(change, args->value[OPT_ON]);
	if (args->word_count > 1)
		strangers_warn_of_option(change, args->value[OPT_FOR]);
	change_end(&change);
	advice_print_new(&advice, &known);
	if (args->value[OPT_JSON]) {
		print_json(attachment->name, changed, steps->limit, &guard);
		return 0;
	}

	AUTO_FREE char *dev = text_harmless(attachment->name);

	if (changed)
		steps->echo(dev, request);
	else
		printf("%s: unchanged\n", dev);
	ssh_guard_report(&guard);
	return 0;
}
