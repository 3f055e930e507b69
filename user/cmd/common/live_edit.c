#include "cmd/common/live_edit.h"

#include "advice/advice.h"
#include "cmd/common/command.h"
#include "cmd/common/ssh_guard.h"
#include "policy/customers.h"
#include "policy/edit.h"
#include "policy/match/member_name.h"
#include "policy/scope.h"
#include "state/capability.h"
#include "state/cutoff_guard.h"
#include "state/members.h"
#include "util/error.h"

#include <string.h>

static void add_names(struct prefixes *names, const struct prefix *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (prefixes[i].family == PREFIX_OF_MEMBER)
			APPEND(names, prefixes[i]);
}

static void warn_of_absent(const struct change *change, struct prefixes *named)
{
	AUTO_GROWING struct prefixes present = {0};
	const struct prefix *first = NULL;
	size_t count = 0;

	for (size_t i = 0; named->count && i < change->members.count; i++)
		if (!change->members.items[i].is_gone)
			APPEND(&present, member_name_of(change->members.items[i].name));
	SORT(&present, prefix_order);
	SORT_DISTINCT(named, prefix_order);
	for (size_t i = 0; i < named->count; i++)
		if (!FIND(&present, &named->items[i], prefix_order) && !count++)
			first = &named->items[i];
	if (first)
		complain(
			"warning: %s %s not in the zone %s; what names an interface holds once it joins",
			prefix_text(first).text,
			count > 1 ? phrase_of("and %zu more are", count - 1).text : "is",
			change->attachment->name);
}

/* `text` is the value of --on or --for, or NULL. */
static void warn_of_absent_in_option(const struct change *change, const char *text)
{
	AUTO_GROWING struct prefixes named = {0};
	struct prefix_list list;

	if (change->attachment->is_zoned && text && member_names_parse("", text, &list) == 0)
		add_names(&named, list.prefixes, list.count);
	warn_of_absent(change, &named);
}

void live_edit_warn_of_absent_members(const struct change *change)
{
	const struct policy *policy = change->policy;
	AUTO_FREE struct prefix_rule *rules = NULL;
	AUTO_GROWING struct prefixes named = {0};
	bool has_own_rates = false;
	size_t count = 0;

	for (const struct limit *limit = policy->limits;
	     limit < policy->limits + policy->limit_count; limit++) {
		add_names(&named, limit->match.prefixes, limit->match.prefix_count);
		has_own_rates |= scope_has_dev(&limit->scope) && customers_count(policy, limit);
	}
	for (size_t i = 0; i < policy->allow_count; i++)
		add_names(&named, policy->allows[i].prefixes, policy->allows[i].prefix_count);
	if (has_own_rates)
		(void)prefix_table_list(policy->prefixes, &rules, &count);
	for (size_t i = 0; i < count; i++)
		add_names(&named, &rules[i].prefix, 1);
	warn_of_absent(change, &named);
}

static int edit_guarded(struct change *change, struct ssh_guard *guard,
			const struct live_edit *steps, void *request)
{
	struct policy *policy = change->policy;
	uint64_t wall_clock = clock_ns(CLOCK_REALTIME);

	TRY(ssh_guard_look(guard, change));
	if (prefix_table_is_nearly_full(policy->prefixes))
		TRY(customers_drop_lapsed_boosts(policy, wall_clock));
	TRY(steps->edit(policy, request));
	list_source_drop_outdated(&policy->lists, &change->lists.stored);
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
	/* A list that is loaded again is no change, unless its stored pages need the repair. */
	*changed = change_differs(change) ||
		   (change->policy->lists.loads.count && lists_find_damage(&change->lists));
	change->is_upkeep = !*changed;
	if (*changed || attachment->device_gone || control->unsettled ||
	    members_have_changed(&change->members) || change_missed_clock_step(change->live))
		return change_commit(change);
	return capability_check(attachment, change->policy, change->policy);
}

static void print_former(const char *lines)
{
	for (const char *end; lines && (end = strchr(lines, '\n')); lines = end + 1)
		printf("  it was: %.*s\n", (int)(end - lines), lines);
}

static json_object *outcome_of(const char *dev, bool changed, const char *limit, const char *former,
			       const struct ssh_guard *guard)
{
	json_object *document = json_outcome(dev, changed);

	if (limit)
		json_add_text(document, "limit", limit);
	if (former && *former)
		json_append_lines(json_add_array(document, "was"), former);
	ssh_guard_add_json(document, guard);
	return document;
}

int live_edit_run(const struct args *args, const struct live_edit *steps, void *request)
{
	AUTO_OPENED struct opened opened = {0};
	AUTO_ADVICE struct advice known = {0};
	AUTO_ADVICE struct advice advice = {0};
	struct ssh_guard guard;
	bool changed;

	ssh_guard_begin(&guard, args);
	TRY(command_open(args, &opened));
	TRY(advice_gather(opened.change->policy, opened.attachment->name, &known));
	TRY(edit_guarded(opened.change, &guard, steps, request));
	if (!args->value[OPT_FORCE])
		TRY(cutoff_guard_check_lists(opened.change, opened.change->policy));
	TRY(advice_gather(opened.change->policy, opened.attachment->name, &advice));
	TRY(live_edit_commit(opened.change, &changed));
	warn_of_absent_in_option(opened.change, args->value[OPT_ON]);
	if (args->word_count > 1)
		warn_of_absent_in_option(opened.change, args->value[OPT_FOR]);
	change_end(&opened.change);
	advice_print_new(&advice, &known);

	AUTO_FREE char *dev = text_harmless(opened.attachment->name);
	const char *former = changed && steps->former ? *steps->former : NULL;

	if (command_report(args, outcome_of(opened.attachment->name, changed, steps->limit, former,
					    &guard)))
		steps->echo(dev, request);
	if (args->value[OPT_JSON])
		return 0;
	print_former(former);
	ssh_guard_report(&guard);
	return 0;
}
