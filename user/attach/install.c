#include "attach/install.h"

#include "attach/detach.h"
#include "attach/hooks/hooks.h"
#include "attach/shape/shape.h"
#include "attach/start_options.h"
#include "policy/value/units.h"
#include "state/change.h"
#include "state/cutoff_guard.h"
#include "state/find/pins.h"
#include "state/find/run_dir.h"
#include "util/error.h"

#include <string.h>

#define ZONE_NAME_MARKS "._-"

static int publish(struct plan *plan, struct attachment *attachment)
{
	struct lb_about about = {
		.config = attachment->config, .mode = attachment->mode, .build = program_build()};
	const bool on_tc = attachment->mode == LB_MODE_TC;
	const int index = attachment->ifindex;
	struct hooks hooks;

	memcpy(about.name, attachment->name, sizeof(about.name));
	TRY(run_dir_share_policy_lock(index, &attachment->config));
	if (attachment->is_zoned)
		return pins_publish_zone(index, &about, &attachment->maps, plan->roll.members,
					 plan->roll.modes);
	plan->outcome.has_pins = pins_prepare();
	if (!plan->outcome.has_pins)
		return 0;
	TRY(hooks_inspect(index, &hooks));
	about.program_ids[LB_INGRESS] = on_tc ? hooks_tc_program(&hooks, LB_INGRESS) : hooks.xdp.id;
	about.program_ids[LB_EGRESS] = hooks_egress_program(&hooks);
	about.under_dispatcher = !on_tc && hooks.xdp.is_dispatcher;
	return pins_publish(index, &about, &attachment->maps, &hooks);
}

/* Only a member that the command names must join. Another may have been deleted meanwhile, and one
 * from the stored state may be left out. */
static int join(struct plan *plan, struct programs *programs, struct member_plan *member)
{
	if (member_join(programs, &plan->roll, member) == 0)
		return 0;
	if (member->reason == MEMBER_STAYING)
		return link_may_exist(member->link.ifindex) ? ERROR_FAILED : 0;
	if (member->reason == MEMBER_NAMED)
		return ERROR_FAILED;
	complain("warning: %s is left out: %s", member->link.name, error_message());
	plan->outcome.member_count--;
	return member_leave(&plan->roll, member->link.ifindex);
}

/* Sets up the hooks, and then the pins. If one member fails, the others still get their hooks. */
static int install(struct plan *plan, struct programs *programs)
{
	struct attachment *attachment = programs->attachment;
	size_t failed = 0;

	for (size_t i = 0; i < plan->members.count; i++) {
		if (join(plan, programs, &plan->members.items[i]) == 0)
			continue;
		if (plan->members.count == 1)
			return ERROR_FAILED;
		complain("%s: %s", plan->members.items[i].link.name, error_message());
		failed++;
	}
	if (failed)
		return fail("the hooks of %s could not be set up",
			    text_count(failed, "member", "members").text);
	TRY(carry_after_hooks(&plan->carry, attachment));
	if (plan->renews)
		TRY(publish(plan, attachment));
	if (attachment->is_zoned)
		programs_pin(programs);
	return carry_after_pins(&plan->carry, attachment);
}

/* The newcomers leave, and the predecessor is installed again on the others, in their old modes. */
static int undo(struct plan *plan)
{
	struct attachment *old = plan->carry.old;
	AUTO_PROGRAMS struct programs programs = programs_of(old, !plan->renews);
	size_t staying = 0;

	for (size_t i = 0; i < plan->members.count; i++) {
		struct member_plan member = plan->members.items[i];

		if (!member.was_attached) {
			TRY(member_leave(&plan->roll, member.link.ifindex));
			continue;
		}
		if (plan->next->config.shaped && !old->config.shaped)
			TRY(shape_tear_down(member.link.ifindex));
		member.modes = member.before;
		plan->members.items[staying++] = member;
	}
	plan->members.count = staying;
	if (old) {
		TRY(install(plan, &programs));
		(void)detach_gone_members(old);
	} else if (!pins_device_is_gone(plan->target.index)) {
		pins_remove(plan->target.index);
	}
	return 0;
}

static int roll_back(struct plan *plan, int failure)
{
	AUTO_FREE char *cause = error_save();

	if (undo(plan) < 0)
		return fail("%s. Undoing the attempt failed too (%s); run attach or detach again",
			    cause, error_message());
	error_record("%s", cause);
	return failure;
}

/* Takes *policy, and does nothing if that is NULL. */
static int replace_policy(struct plan *plan, struct policy **policy, bool is_forced)
{
	AUTO_CHANGE struct change *change = NULL;

	if (!*policy)
		return 0;
	TRY(change_begin_replacing(plan->next, policy, &change));
	if (!is_forced)
		TRY(cutoff_guard_check_lists(change, change->policy));
	plan->outcome.changed = plan->outcome.changed || change_differs(change);
	return change_commit(change);
}

/* The steps that change nothing that is in use. */
static int prepare(struct plan *plan, struct programs *programs)
{
	struct attachment *next = plan->next;

	/* Otherwise a kernel without fq would show only later, by turning every member away. */
	if (next->config.shaped && !plan->members.count)
		TRY(shape_try_out(next->ifindex, next->config.queue, next->config.horizon));
	if (!next->is_zoned)
		attachment_assume_hooks(next, plan->members.items->modes.actual);
	TRY(carry_make_maps(&plan->carry, next));
	for (size_t i = 0; i < plan->members.count; i++)
		TRY(hooks_prepare(programs, &plan->members.items[i].link,
				  plan->members.items[i].modes.actual));
	return 0;
}

static int take_over(struct plan *plan, struct programs *programs, struct policy **policy,
		     bool is_forced)
{
	struct attachment *next = plan->next;

	TRY(carry_before_hooks(&plan->carry, next));
	if (plan->carry.source == CARRY_OTHER_BUILD && detach_gone_members(next) < 0 && !*policy)
		return ERROR_FAILED;
	/* A first policy is there before the first packet. A later one waits until the new
	 * programs, which it may need, are in. */
	if (!plan->carry.old)
		TRY(replace_policy(plan, policy, is_forced));
	/* A zone can be found only by its pins, so a new one also gets them before its first hook.
	 * */
	if (!plan->carry.old && next->is_zoned)
		TRY(publish(plan, next));
	TRY(install(plan, programs));
	return replace_policy(plan, policy, is_forced);
}

static int carry_out(struct plan *plan, struct policy **policy, bool is_forced)
{
	AUTO_PROGRAMS struct programs programs = programs_of(plan->next, !plan->renews);
	const bool had_pins = pins_exist(plan->target.index);

	TRY(prepare(plan, &programs));

	int status = take_over(plan, &programs, policy, is_forced);

	if (status < 0)
		return roll_back(plan, status);
	for (size_t i = 0; i < plan->members.count; i++) {
		const struct member_plan *member = &plan->members.items[i];

		plan->outcome.changed |= !member->was_sound ||
					 member->modes.wanted != member->before.wanted ||
					 member->modes.actual != member->before.actual;
		if (member->reason == MEMBER_NAMED)
			member_warn(member);
	}
	plan->outcome.changed |= plan->outcome.has_pins && !had_pins;
	if (!plan->next->is_zoned)
		(void)detach_gone_alone(plan->target.name, NULL);
	start_options_note_upgrade(plan);
	plan_close(plan);
	return 0;
}

/* A commit takes its policy, so every plan but the last gets a copy. */
static int carry_out_all(struct attach_request *request, struct plans *plans)
{
	for (; plans->done < plans->count; plans->done++) {
		const bool is_last = plans->done + 1 == plans->count;
		AUTO_POLICY struct policy *copy = NULL;

		if (request->policy && !is_last)
			TRY(policy_copy(request->policy, &copy));
		TRY(carry_out(&plans->items[plans->done], is_last ? &request->policy : &copy,
			      request->is_forced));
	}
	return 0;
}

static void detach_those_that_were_new(const struct plans *plans)
{
	AUTO_RESTORE_ERROR char *cause = error_save();

	for (const struct plan *plan = plans->items; plan < plans->items + plans->done; plan++)
		if (plan->outcome.source == CARRY_NOTHING &&
		    detach_locked(plan->target.index, (struct keep){0}) == 0)
			complain("%s is detached again", plan->target.name);
		else
			complain("%s keeps the new settings", plan->target.name);
}

static struct plan *plan_for(const struct target *target, struct plans *plans)
{
	for (size_t i = 0; i < plans->count; i++)
		if (plans->items[i].target.index == target->index)
			return &plans->items[i];
	APPEND(plans, plan_of(target));
	return &plans->items[plans->count - 1];
}

static int sort_words(const struct attach_request *request, struct plans *plans)
{
	const struct target zone = target_of_zone(request->zone ?: "");

	if (request->zone && !request->word_count)
		plan_name(plan_for(&zone, plans), &zone.link);
	for (size_t i = 0; i < request->word_count; i++) {
		struct target target;

		TRY(target_find(request->words[i], &target));
		if (!target.index || (request->zone && !target.link.ifindex))
			return link_refuse_unknown(request->words[i]);
		plan_name(plan_for(request->zone ? &zone : &target, plans), &target.link);
	}
	return 0;
}

static int attach(struct attach_request *request, struct plans *plans)
{
	plans_free(plans);
	TRY(sort_words(request, plans));
	for (size_t i = 0; i < plans->count; i++)
		TRY(plan_make(request, &plans->items[i]));

	int status = carry_out_all(request, plans);

	if (status < 0)
		detach_those_that_were_new(plans);
	return status;
}

int install_attach(struct attach_request *request, struct plans *plans)
{
	struct turn turn = {0};

	if (request->zone)
		TRY(name_check("--zone", request->zone, ZONE_NAME_MARKS, IF_NAMESIZE - 1));
	TRY(target_need_root("attach", request->zone ? NULL : request->words[0]));
	while (run_dir_take_turn(&turn)) {
		turn.status = attach(request, plans);
		for (size_t i = 0; i < plans->count; i++)
			plan_close(&plans->items[i]);
		detach_tidy();
	}
	return turn.status;
}

void plans_free(struct plans *plans)
{
	for (size_t i = 0; i < plans->count; i++)
		free(plans->items[i].members.items);
	free(plans->items);
	*plans = (struct plans){0};
}
