#include "attach/zone.h"

#include "attach/carry.h"
#include "attach/install.h"
#include "attach/shape.h"
#include "attach/zone_detach.h"
#include "policy/units.h"
#include "state/capability.h"
#include "state/hook_status.h"
#include "state/members.h"
#include "state/pins.h"
#include "state/run_dir.h"
#include "state/zone_roll.h"
#include "util/error.h"

#include <string.h>

#define NAME_MARKS "._-"

/* One run of attach. */
struct work {
	struct attach_request *request;
	struct zone_result *result;
	struct carry carry;
	struct attachment *old; /* NULL for a new zone */
	struct attachment *zone;
	struct zone_programs programs;
	bool has_other_options; /* than the old zone */
	int roll;
	struct members members;
	struct member_plans others; /* members that are renewed without having been named */
	struct policy *in_force;
};

static void work_close(struct work *work)
{
	carry_close(&work->carry);
	attachment_close(&work->zone);
	zone_programs_close(&work->programs);
	close_descriptor(&work->roll);
	free(work->members.items);
	free(work->others.items);
	policy_free(&work->in_force);
}

static int read_name(int zone, char name[IF_NAMESIZE])
{
	struct lb_about about;
	int found = pins_read_about(zone, &about);

	TRY(found);
	snprintf(name, IF_NAMESIZE, "%s", found ? about.name : "");
	return 0;
}

int zone_named_by(const char *word, char zone[IF_NAMESIZE])
{
	int index = zone_index_of(word);
	struct link link;

	*zone = '\0';
	TRY(link_get_named(word, &link));
	if (link.ifindex)
		TRY(zone_find_member(link.ifindex, &index));
	/* Anybody else is about to be told that it needs root. */
	if (index && geteuid() == 0)
		TRY(read_name(index, zone));
	return link.ifindex && *zone;
}

int zone_list_names(struct zone_names *names)
{
	AUTO_GROWING struct indexes zones = {0};

	TRY(zone_list(&zones));
	for (size_t i = 0; i < zones.count; i++) {
		struct phrase name;

		TRY(read_name(zones.items[i], name.text));
		if (*name.text)
			APPEND(names, name);
	}
	return 0;
}

static int check_newcomer(const struct link *link)
{
	char other[IF_NAMESIZE];
	struct hooks hooks;

	TRY(zone_named_by(link->name, other));
	if (*other)
		return refuse("%s is in the zone %s; run `sudo lbctl detach %s` first", link->name,
			      other, link->name);
	TRY(hooks_inspect(link->ifindex, &hooks));
	if (hooks_any_program(&hooks) ||
	    (pins_exist(link->ifindex) && !pins_device_is_gone(link->ifindex)))
		return refuse(
			"%s has a policy of its own, which a zone's would replace; save it with "
			"`lbctl show --dev %s`, and run `sudo lbctl detach %s` first",
			link->name, link->name, link->name);
	return 0;
}

static bool is_planned(const struct member_plans *plans, int ifindex)
{
	for (size_t i = 0; i < plans->count; i++)
		if (plans->items[i].link.ifindex == ifindex)
			return true;
	return false;
}

static int find_links(const char *const *devs, size_t count, struct member_plans *plans)
{
	for (size_t i = 0; i < count; i++) {
		struct member_plan plan = {0};

		TRY(link_get_named(devs[i], &plan.link));
		if (!plan.link.ifindex)
			return link_refuse_unknown(devs[i]);
		if (!is_planned(plans, plan.link.ifindex))
			APPEND(plans, plan);
	}
	return 0;
}

static int check_new_zone(const char *name)
{
	struct link namesake;

	TRY(link_get_named(name, &namesake));
	if (namesake.ifindex)
		return refuse(
			"--zone: an interface is called %s too, and --dev could not tell the two "
			"apart; pick another name",
			name);
	if (!pins_prepare())
		return fail(
			"a zone needs a BPF file system that lasts, and there is none here, as under "
			"`ip netns exec`; use --netns in place of that");
	return 0;
}

/* It is never 0, which the datapath takes for no program. */
static uint32_t next_serial(const struct lb_config *config)
{
	return config->serial + 1 ?: 1;
}

/* Returns whether every member needs new programs. */
static int open_zone(struct work *work, const char *name)
{
	struct attach_request request = *work->request;
	struct lb_config *config;

	TRY(carry_open(zone_index_of(name), name, &work->carry));
	work->old = work->carry.old;
	if (!work->old)
		TRY(check_new_zone(name));
	else if (strcmp(work->old->name, name) != 0)
		return refuse("--zone: the names %s and %s happen to hash alike; pick another",
			      name, work->old->name);
	work->programs.zone = work->zone = attachment_new(zone_index_of(name), name);
	config = &work->zone->config;
	/* With interfaces, --mode is theirs. Without, it is that of those who join later. */
	request.has_mode &= !work->result->named.count;
	TRY(plan_options(&request, work->old ? &work->old->config : NULL, config));
	config->has_ethernet = true; /* each member has its own */
	TRY(carry_make_maps(&work->carry, work->zone));
	TRY(carry_before_hooks(&work->carry, work->zone));
	TRY(work->roll = work->old ? zone_roll_open(work->zone->ifindex) : zone_roll_create());
	work->has_other_options =
		!work->old || memcmp(config, &work->old->config, sizeof(*config)) != 0;
	if (work->result->named.count && !work->has_other_options)
		return false;
	config->serial = next_serial(config);
	return true;
}

/* With a file, a damaged policy is about to be replaced, and the deleted members' rates with it. */
static int read_state(struct work *work)
{
	if (!work->old)
		return 0;
	TRY(members_read(work->old, &work->members));
	if (zone_needs_upkeep(&work->members)) {
		if (zone_forget_gone(work->old) < 0 && !work->request->policy)
			return ERROR_FAILED;
		work->members.count = 0;
		TRY(members_read(work->old, &work->members));
	}
	work->in_force = TAKE(work->carry.policy);
	return 0;
}

/* The checks word their remedies for an interface that is attached. Without --zone, such a command
 * would attach a newcomer on its own, where none of the zone's limits hold. */
static void add_zone_to_remedy(const char *dev, const char *zone)
{
	const struct phrase command = phrase_of("lbctl attach %s", dev);
	const char *message = error_message(), *found = strstr(message, command.text);

	if (!found)
		return;

	const char *rest = found + strlen(command.text);

	error_record("%.*s --zone %s%s", (int)(rest - message), message, zone, rest);
}

static int plan_named(struct work *work, const struct policy *policy)
{
	struct member_plans *named = &work->result->named;
	size_t count = members_count_present(&work->members);

	for (size_t i = 0; i < named->count; i++) {
		struct member_plan *plan = &named->items[i];
		const struct zone_member *before =
			members_at_index(&work->members, plan->link.ifindex);

		plan->result.was_attached = zone_roll_has(work->roll, plan->link.ifindex);
		if (!plan->result.was_attached && ++count > LB_MEMBERS)
			return refuse("a zone holds at most 10,000 interfaces; use another zone");
		if (!plan->result.was_attached)
			TRY(check_newcomer(&plan->link));

		int status =
			zone_member_plan(&work->programs, work->request,
					 plan->result.was_attached ? before : NULL, policy, plan);

		if (status < 0 && !plan->result.was_attached)
			add_zone_to_remedy(plan->link.name, work->zone->name);
		TRY(status);
	}
	work->result->member_count = count;
	return 0;
}

/* The roll says who they are, since the owner can write anything into the table. */
static int plan_others(struct work *work, const struct policy *policy)
{
	AUTO_GROWING struct indexes indexes = {0};

	zone_roll_list(work->roll, &indexes);
	for (size_t i = 0; i < indexes.count; i++) {
		struct member_plan plan = {.result.was_attached = true};

		TRY(link_get(indexes.items[i], &plan.link));
		if (!plan.link.ifindex || is_planned(&work->result->named, plan.link.ifindex))
			continue;
		TRY(zone_member_plan(&work->programs, NULL,
				     members_at_index(&work->members, plan.link.ifindex), policy,
				     &plan));
		APPEND(&work->others, plan);
	}
	return 0;
}

static int publish(struct work *work)
{
	struct lb_about about = {.config = work->zone->config};

	memcpy(about.name, work->zone->name, sizeof(about.name));
	TRY(run_dir_share_policy_lock(work->zone->ifindex, &about.config));
	return pins_publish_zone(work->zone->ifindex, &about, &work->zone->maps, work->roll);
}

/* One member that fails must not keep the others on the old programs. */
static int renew_others(struct work *work)
{
	size_t failed = 0;

	for (size_t i = 0; i < work->others.count; i++) {
		struct member_plan *plan = &work->others.items[i];

		if (zone_member_join(&work->programs, work->roll, plan) == 0 ||
		    !zone_roll_has(work->roll, plan->link.ifindex))
			continue;
		complain("%s: %s", plan->link.name, error_message());
		failed++;
	}
	return failed ? fail("the hooks of %s were not renewed",
			     text_count(failed, "member", "members").text)
		      : 0;
}

static int join_named(struct work *work)
{
	struct member_plans *named = &work->result->named;

	for (size_t i = 0; i < named->count; i++)
		TRY(zone_member_join(&work->programs, work->roll, &named->items[i]));
	return 0;
}

static int carry_out(struct work *work, bool renews)
{
	struct policy **policy = &work->request->policy;

	if (renews)
		TRY(publish(work));
	zone_programs_keep(&work->programs);
	/* A first policy is there before the first packet. A later one waits until the new
	 * programs, which it may need, are in. */
	if (!work->old)
		TRY(install_replace_policy(work->zone, policy));
	TRY(renew_others(work));
	TRY(join_named(work));
	zone_programs_keep(&work->programs);
	return install_replace_policy(work->zone, policy);
}

/* Gives the zone back its options and its table, and each member the mode that it had. */
static int restore(struct work *work)
{
	AUTO_POLICY struct policy *no_demands = policy_new();
	AUTO_GROWING struct indexes indexes = {0};

	zone_roll_list(work->roll, &indexes);
	for (size_t i = 0;
	     work->zone->config.shaped > work->old->config.shaped && i < indexes.count; i++)
		TRY(shape_tear_down(indexes.items[i]));
	work->old->config.serial = next_serial(&work->zone->config);
	zone_programs_close(&work->programs);
	attachment_close(&work->zone);
	work->zone = TAKE(work->carry.old);
	work->programs = (struct zone_programs){.zone = work->zone, .are_new = true};
	work->result->named.count = work->others.count = 0;
	TRY(plan_others(work, work->in_force ?: no_demands));
	TRY(publish(work));
	TRY(renew_others(work));
	zone_programs_keep(&work->programs);
	return 0;
}

/* For a zone that has kept its options, so that only these members can have changed. */
static int restore_modes(struct work *work, const struct member_plans *plans)
{
	AUTO_POLICY struct policy *no_demands = policy_new();

	for (size_t i = 0; i < plans->count; i++) {
		const struct member_plan *tried = &plans->items[i];
		const struct zone_member *before =
			members_at_index(&work->members, tried->link.ifindex);
		struct member_plan plan = {.link = tried->link, .result.was_attached = true};
		struct attach_request request = ATTACH_AS_BEFORE;

		if (!before || !zone_roll_has(work->roll, tried->link.ifindex) ||
		    (before->mode == tried->result.mode &&
		     before->wanted_mode == tried->config.wanted_mode))
			continue;
		request.has_mode = true;
		request.mode = before->mode;
		TRY(zone_member_plan(&work->programs, &request, before, no_demands, &plan));
		plan.config.wanted_mode = (uint8_t)before->wanted_mode;
		TRY(zone_member_join(&work->programs, work->roll, &plan));
	}
	return 0;
}

/* Those who were to join are left out again, and rates that were waiting for them go on waiting. */
static int undo(struct work *work)
{
	const struct member_plans *named = &work->result->named;
	struct lb_member *slot;

	for (size_t i = 0; i < named->count; i++) {
		int ifindex = named->items[i].link.ifindex;

		if (named->items[i].result.was_attached || !zone_roll_has(work->roll, ifindex))
			continue;
		TRY(members_claim_slot(work->zone, ifindex, &slot));
		slot->name = (union lb_address){0};
		TRY(zone_member_leave(work->roll, ifindex));
	}
	if (work->old) {
		TRY(zone_forget_gone(work->zone));
		if (work->has_other_options)
			return restore(work);
		TRY(restore_modes(work, named));
		return restore_modes(work, &work->others);
	}
	if (pins_exist(work->zone->ifindex))
		return zone_remove(work->zone->ifindex);
	pins_remove(work->zone->ifindex);
	return 0;
}

static int roll_back(struct work *work, int status)
{
	AUTO_FREE char *cause = strdup(error_message());

	if (undo(work) < 0)
		return fail("%s. Undoing the attempt failed too (%s); run attach or detach again",
			    cause, error_message());
	error_record("%s", cause);
	return status;
}

static int attach(const char *name, struct attach_request *request, struct zone_result *result)
{
	CLEANUP(work_close)
	struct work work = {.request = request, .result = result, .roll = -1, .carry = CARRY_NONE};
	int renews = open_zone(&work, name);

	TRY(renews);
	work.programs.are_new = renews;
	TRY(read_state(&work));
	if (!work.in_force)
		work.in_force = policy_new();

	const struct policy *policy = request->policy ?: work.in_force;
	const struct lb_config *config = &work.zone->config;

	result->whole = (struct attach_result){.config = *config,
					       .was_attached = work.old,
					       .has_pins = true,
					       .has_limits = policy->limit_count};
	/* A commit checks only what is new in the policy, and here it is the mode that is new. */
	if (work.old && request->has_mode && !result->named.count)
		TRY(capability_check_newcomers(work.zone, policy));
	TRY(plan_named(&work, policy));
	if (renews)
		TRY(plan_others(&work, policy));
	if (request->is_trial)
		return 0;
	/* Otherwise a kernel without fq would show only later, by turning every member away. */
	if (config->shaped && !result->named.count && !work.others.count)
		TRY(shape_try_out(work.zone->ifindex, config->queue, config->horizon));

	int status = carry_out(&work, renews);

	if (status < 0)
		return roll_back(&work, status);
	for (size_t i = 0; i < result->named.count; i++)
		plan_warn(&result->named.items[i].link, result->named.items[i].result.mode);
	return 0;
}

int zone_attach(const char *name, const char *const *devs, size_t count,
		struct attach_request *request, struct zone_result *result)
{
	TRY(name_check("--zone", name, NAME_MARKS, IF_NAMESIZE - 1));
	snprintf(result->name, sizeof(result->name), "%s", name);
	TRY(find_links(devs, count, &result->named));

	AUTO_UNLOCK int lock = install_lock("attach");

	TRY(lock);
	return install_tidy_after(attach(name, request, result));
}
