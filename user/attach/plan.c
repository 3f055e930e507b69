#include "attach/plan.h"

#include "attach/detach.h"
#include "attach/shape/shape.h"
#include "state/capability.h"
#include "state/find/pins.h"
#include "state/find/run_dir.h"
#include "state/hooks/device.h"
#include "state/hooks/hook_status.h"
#include "state/hooks/shape_status.h"
#include "util/error.h"

#include <string.h>

struct plan plan_of(const struct target *target)
{
	return (struct plan){.target = *target, .roll = ZONE_ROLL_NONE};
}

static bool has_member(const struct plan *plan, int ifindex)
{
	for (size_t i = 0; i < plan->members.count; i++)
		if (plan->members.items[i].link.ifindex == ifindex)
			return true;
	return false;
}

void plan_name(struct plan *plan, const struct link *link)
{
	if (!link->ifindex)
		plan->is_zone_named = true;
	else if (!has_member(plan, link->ifindex))
		APPEND(&plan->members, (struct member_plan){.link = *link, .reason = MEMBER_NAMED});
}

static struct lb_config default_config(void)
{
	struct lb_config config = {
		.magic = LB_MAGIC,
		.version = LB_LAYOUT_VERSION,
		.flows = TABLE_DEFAULT_FLOWS,
		.owner = LB_NOBODY,
		.group = LB_NOBODY,
		.queue = SHAPE_DEFAULT_QUEUE,
		.horizon = SHAPE_DEFAULT_HORIZON,
	};

	random_fill(config.hashing.keys, sizeof(config.hashing.keys));
	return config;
}

static void choose_owner(const struct attach_request *request, struct lb_config *config)
{
	if (request->owner != LB_NOBODY)
		config->owner = request->owner;
	if (request->group != LB_NOBODY)
		config->group = request->group;
	if (config->owner == LB_NOBODY && config->group == LB_NOBODY)
		config->owner = request->sudo_user;
}

static int check_shaping(const struct attach_request *request, bool shaped, enum lb_mode wanted)
{
	if (!shaped)
		return request->queue || request->horizon
			       ? refuse("--queue and --horizon size what --shape sets up; add --shape")
			       : 0;
	if (wanted == LB_MODE_XDP || wanted == LB_MODE_XDP_GENERIC)
		return refuse("--shape needs ingress on TC, since XDP cannot delay a packet; use "
			      "--mode tc%s",
			      request->shape ? "" : ", or detach first to stop shaping");
	return 0;
}

static int plan_options(const struct attach_request *request, struct plan *plan)
{
	const struct carry *carry = &plan->carry;
	struct lb_config *config = &plan->next->config;
	const bool is_zone = plan->next->is_zoned;

	*config = carry->config.magic ? carry->config : default_config();
	/* The name may have gone to an interface whose packets the former owner must not see. Only
	 * a start, which root has set up for that name, takes the owner from the disk. */
	if (carry->source == CARRY_DELETED ||
	    (carry->source == CARRY_DISK && !is_zone && !request->choose))
		config->owner = config->group = LB_NOBODY;
	/* A zone's own mode is that of the members that join later. */
	if (request->has_mode && (!is_zone || plan->is_zone_named))
		config->wanted_mode = (uint8_t)request->mode;
	config->flows = request->flows ?: config->flows;
	config->queue = request->queue ?: config->queue;
	config->horizon = request->horizon ?: config->horizon;
	config->shaped |= request->shape;
	config->has_ethernet = is_zone || device_has_ethernet(&plan->target.link);
	table_set_size(&config->hashing, config->flows);
	choose_owner(request, config);
	plan->renews = !is_zone || plan->is_zone_named || carry->source != CARRY_ATTACHED ||
		       memcmp(config, &carry->config, sizeof(*config)) != 0;
	config->serial += plan->renews;
	return check_shaping(request, config->shaped, config->wanted_mode);
}

/* --dev takes the names of both zones and interfaces. */
static int check_name(const struct plan *plan)
{
	const char *name = plan->target.name;
	const struct attachment *old = plan->carry.old;
	struct link namesake;

	if (!plan->next->is_zoned)
		return zone_exists(name)
			       ? refuse("a zone is called %s too, and --dev could not tell the two apart; rename the interface, or put it in a zone",
					name)
			       : 0;
	if (old)
		return strcmp(old->name, name) != 0
			       ? refuse("--zone: the names %s and %s happen to hash alike; pick another",
					name, old->name)
			       : 0;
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

/* Returns whether the interface is a member already, and refuses one that is attached elsewhere. */
static int check_joining(const struct plan *plan, const char *dev)
{
	struct target present;

	if (!plan->next->is_zoned)
		return plan->carry.old != NULL;
	TRY(target_find(dev, &present));
	if (present.index == plan->target.index)
		return true;
	if (index_is_of_zone(present.index))
		return refuse("%s is in the zone %s; run `sudo lbctl detach %s` first", dev,
			      present.name, dev);

	int is_alone = target_is_attached_alone(present.index);

	return is_alone <= 0
		       ? is_alone
		       : refuse("%s has a policy of its own, which a zone's would replace; save it with "
				"`lbctl show --dev %s`, and run `sudo lbctl detach %s` first",
				dev, dev, dev);
}

/* Reads the member's former modes from what only root can write: the hooks, and the roll or the
 * frozen options. */
static int read_former_hooks(const struct plan *plan, struct member_plan *member)
{
	const int ifindex = member->link.ifindex;
	struct member_modes *modes = &member->before;
	struct shaping_snapshot shaping = {.working = {true, true}};
	struct ingress on_duty;
	struct hooks hooks;

	TRY(hooks_inspect(ifindex, &hooks));
	TRY(hooks_find_on_duty(&hooks, &on_duty));
	if (plan->carry.config.shaped && member->reason == MEMBER_NAMED)
		TRY(shape_inspect(ifindex, &shaping));
	member->was_sound = on_duty.id && hooks_egress_program(&hooks) &&
			    shaping.working[LB_INGRESS] && shaping.working[LB_EGRESS];
	*modes = (struct member_modes){plan->carry.config.wanted_mode,
				       on_duty.id ? on_duty.mode : LB_MODE_TC};
	return plan->next->is_zoned ? zone_roll_read_mode(&plan->roll, ifindex, &modes->wanted) : 0;
}

static int plan_member(const struct attach_request *request, const struct plan *plan,
		       const struct policy *policy, struct member_plan *member)
{
	int was_attached =
		member->reason == MEMBER_STAYING ? true : check_joining(plan, member->link.name);

	TRY(was_attached);
	member->was_attached = was_attached;
	if (was_attached) {
		TRY(read_former_hooks(plan, member));
		member->modes.wanted = member->before.wanted;
	}
	if (member->reason == MEMBER_NAMED && request->has_mode)
		member->modes.wanted = request->mode;
	TRY(check_shaping(request, plan->next->config.shaped, member->modes.wanted));
	return member_plan(plan->next, policy, member);
}

/* A member that cannot come back must not keep the zone's limits from the others. */
static int plan_restored(const struct attach_request *request, struct plan *plan,
			 const struct policy *policy, const struct carried_member *carried)
{
	struct member_plan member = {.reason = MEMBER_RESTORED,
				     .modes.wanted = carried->wanted_mode};

	TRY(link_get_named(carried->name, &member.link));
	if (!member.link.ifindex || has_member(plan, member.link.ifindex))
		return 0;
	if (plan_member(request, plan, policy, &member) < 0)
		complain("warning: %s is left out: %s", carried->name, error_message());
	else
		APPEND(&plan->members, member);
	return 0;
}

static int plan_members(const struct attach_request *request, struct plan *plan,
			const struct policy *policy)
{
	AUTO_GROWING struct indexes present = {0};

	for (size_t i = 0; i < plan->members.count; i++)
		plan->members.items[i].modes.wanted = plan->next->config.wanted_mode;
	if (plan->next->is_zoned && plan->carry.old)
		TRY(plan->renews ? zone_list_members(plan->target.index, &present)
				 : zone_roll_list(&plan->roll, &present));
	for (size_t i = 0; plan->renews && i < present.count; i++) {
		struct member_plan member = {.reason = MEMBER_STAYING};

		TRY(link_get(present.items[i], &member.link));
		if (member.link.ifindex && !has_member(plan, member.link.ifindex))
			APPEND(&plan->members, member);
	}
	for (size_t i = 0; i < plan->members.count; i++)
		TRY(plan_member(request, plan, policy, &plan->members.items[i]));
	for (size_t i = 0; i < plan->carry.members.count; i++)
		TRY(plan_restored(request, plan, policy, &plan->carry.members.items[i]));
	plan->outcome.member_count = present.count;
	for (size_t i = 0; i < plan->members.count; i++)
		plan->outcome.member_count +=
			!indexes_have(&present, plan->members.items[i].link.ifindex);
	if (plan->outcome.member_count > LB_MEMBERS)
		return refuse("a zone holds at most 10,000 interfaces; use another zone");
	return 0;
}

/* A newcomer may have the name or the index of a deleted member, and --on must go by today's names.
 * A zone that this build cannot open catches up once it has been carried over. */
static int catch_up(const struct attach_request *request, int index)
{
	AUTO_ATTACHMENT struct attachment *zone = NULL;

	if (!index_is_of_zone(index) || attachment_open_index(index, &zone) < 0 || !zone)
		return 0;
	/* With a file, a damaged policy is about to be replaced. */
	return detach_gone_members(zone) < 0 && !request->policy && !request->choose ? ERROR_FAILED
										     : 0;
}

/* If somebody has the lock that the new policy needs, it is best found out before any change. An
 * attach that changes the owners makes a new lock, which the former ones cannot be holding. */
static int claim_policy_lock(const struct plan *plan)
{
	const struct lb_config *old = &plan->carry.config, *next = &plan->next->config;
	AUTO_UNLOCK int lock = -1;

	if (plan->carry.old && old->owner == next->owner && old->group == next->group)
		TRY(lock = run_dir_lock_policy(plan->target.index));
	return 0;
}

static bool has_new_options(const struct plan *plan)
{
	struct lb_config config = plan->next->config;

	config.serial = plan->carry.config.serial;
	return memcmp(&config, &plan->carry.config, sizeof(config)) != 0;
}

int plan_make(struct attach_request *request, struct plan *plan)
{
	AUTO_POLICY struct policy *empty = policy_new();
	struct carry *carry = &plan->carry;

	plan->next = attachment_new(plan->target.index, plan->target.name);
	TRY(catch_up(request, plan->target.index));
	TRY(carry_open(plan->target.index, plan->target.name, carry));
	TRY(check_name(plan));
	if (request->choose)
		TRY(request->choose(request, plan->target.name, carry));
	TRY(plan_options(request, plan));
	if (request->policy)
		TRY(claim_policy_lock(plan));
	if (plan->next->is_zoned)
		TRY(carry->old ? zone_roll_open(plan->target.index, &plan->roll)
			       : zone_roll_create(&plan->roll));

	const struct policy *policy = request->policy ?: carry->policy ?: empty;

	plan->outcome = (struct attach_outcome){
		.config = plan->next->config,
		.source = carry->source,
		.was_attached = carry->old,
		.changed = carry->source != CARRY_ATTACHED || has_new_options(plan),
		.inherited =
			carry->source && !carry->old && !request->policy && policy->limit_count,
		.has_limits = policy->limit_count || (carry->old && policy == empty),
		.has_pins = true,
	};
	/* A commit checks only what is new in the policy, and here it is the mode that is new. */
	if (carry->old && request->has_mode && plan->is_zone_named)
		TRY(capability_check_newcomers(plan->next, policy));
	return plan_members(request, plan, policy);
}

void plan_close(struct plan *plan)
{
	carry_close(&plan->carry);
	plan->carry = (struct carry){0};
	attachment_close(&plan->next);
	zone_roll_close(&plan->roll);
}
