#include "attach/install.h"

#include "attach/carry.h"
#include "attach/hooks.h"
#include "attach/plan.h"
#include "attach/shape.h"
#include "attach/shape_ifb.h"
#include "compile/image.h"
#include "state/bans.h"
#include "state/change.h"
#include "state/observe.h"
#include "state/pins.h"
#include "state/run_dir.h"
#include "state/xdp_pins.h"
#include "state/zone_roll.h"
#include "util/error.h"

#include <string.h>

static int find_link(const char *command, const char *dev, struct link *link)
{
	TRY(link_get_named(dev, link));
	if (geteuid() == 0)
		return 0;
	if (!link->ifindex)
		return link_refuse_unknown(dev);
	return fail("%s needs root; run `sudo lbctl %s %s`", command, command, dev);
}

int install_shaping(struct attachment *next)
{
	AUTO_PROGRAM struct program detour = {0};
	struct tc_hook ingress;

	TRY(tc_hook_inspect(next->ifindex, LB_INGRESS, &ingress));
	TRY(program_open(PROGRAM_DETOUR, &next->config, &next->maps, &detour));

	int fd = program_load(&detour);

	TRY(fd);
	return shape_set_up(next->ifindex, next->config.queue, next->config.horizon, fd,
			    ingress.ours.priority);
}

static int install_ingress(struct attachment *next, struct attach_result *result)
{
	if (hooks_install_ingress(next->ifindex, next->mode, &next->config, &next->maps) == 0)
		return 0;
	if (next->mode == LB_MODE_TC)
		return ERROR_FAILED;
	TRY(plan_fall_back_to_tc(next, result));
	return hooks_install_ingress(next->ifindex, next->mode, &next->config, &next->maps);
}

static int publish(struct attachment *next, struct attach_result *result)
{
	struct lb_about about = {.config = next->config, .mode = next->mode};
	bool on_tc = next->mode == LB_MODE_TC;
	struct hooks hooks;

	TRY(run_dir_share_policy_lock(next->ifindex, &next->config));
	result->has_pins = pins_prepare();
	if (!result->has_pins)
		return 0;
	TRY(hooks_inspect(next->ifindex, &hooks));
	memcpy(about.name, next->name, sizeof(about.name));
	about.program_ids[LB_INGRESS] = on_tc ? hooks.tc[LB_INGRESS].ours.program_id : hooks.xdp.id;
	about.program_ids[LB_EGRESS] = hooks_egress_program(&hooks);
	about.under_dispatcher = !on_tc && hooks.xdp.is_dispatcher;
	return pins_publish(next->ifindex, &about, &next->maps, &hooks);
}

static int install(struct attachment *next, struct carry *carry, struct attach_result *result)
{
	TRY(hooks_install_egress(next->ifindex, next->mode, &next->config, &next->maps));
	TRY(install_ingress(next, result));
	TRY(carry_after_hooks(carry, next));
	TRY(tc_hook_remove_qdisc(next->ifindex));
	xdp_pins_sweep(next->ifindex, &next->maps);
	if (next->config.shaped)
		TRY(install_shaping(next));
	TRY(publish(next, result));
	return carry_after_pins(carry, next);
}

static void open_whatever_maps(int ifindex, struct maps *maps)
{
	struct lb_config config;
	struct hooks hooks;

	if (hooks_inspect(ifindex, &hooks) < 0 || !hooks_any_program(&hooks) ||
	    program_read_state(hooks_any_program(&hooks), &config, maps) < 0)
		(void)pins_open_maps(ifindex, maps);
}

/* Reads no map, so it works whatever the layout, and whatever the owner has written. */
static int uninstall(int ifindex)
{
	AUTO_MAPS struct maps maps;

	maps_init(&maps);
	TRY(xdp_hook_check(ifindex));
	open_whatever_maps(ifindex, &maps);
	TRY(shape_tear_down(ifindex));
	xdp_pins_sweep(ifindex, &maps);
	TRY(hooks_remove(ifindex));
	xdp_pins_sweep(ifindex, &maps);
	pins_remove(ifindex);
	return 0;
}

/* Removes what deleted interfaces of that name left, and returns how many there were. Its index
 * may be another interface's by now, so no hook is touched. */
static int forget_gone(const char *dev)
{
	AUTO_FREE int *ifindexes = NULL;
	int forgotten = 0;
	size_t count;

	TRY(ifb_remove_orphans());
	TRY(pins_list(&ifindexes, &count));
	for (size_t i = 0; i < count; i++) {
		AUTO_MAPS struct maps maps;
		struct lb_about about;

		maps_init(&maps);
		if (!pins_are_of_gone(ifindexes[i], dev, &about))
			continue;
		(void)pins_open_maps(ifindexes[i], &maps);
		xdp_pins_release(map_id(maps.fds[MAP_CONTROL]), true);
		pins_remove(ifindexes[i]);
		forgotten++;
	}
	return forgotten;
}

static int roll_back(struct attachment *old, const struct attachment *next, struct carry *carry,
		     int failure)
{
	AUTO_FREE char *cause = strdup(error_message());
	struct attach_result unused;
	int status = 0;

	if (!old) {
		status = uninstall(next->ifindex);
		xdp_pins_sweep(next->ifindex, &next->maps);
	} else {
		if (old->mode == LB_MODE_AUTO)
			old->mode = LB_MODE_TC;
		if (!old->config.shaped)
			status = shape_tear_down(old->ifindex);
		status = MIN(status, install(old, carry, &unused));
	}
	if (status < 0)
		return fail("%s. Undoing the attempt failed too (%s); run attach or detach again",
			    cause, error_message());
	error_record("%s", cause);
	return failure;
}

int install_replace_policy(struct attachment *attachment, struct policy **policy)
{
	AUTO_CHANGE struct change *change = NULL;

	if (!*policy)
		return 0;
	TRY(change_begin_replacing(attachment, policy, &change));
	return change_commit(change);
}

static int plan(const struct attach_request *request, const struct link *link,
		const struct carry *carry, struct attachment *next, struct attach_result *result)
{
	AUTO_POLICY struct policy *empty = policy_new();
	const struct policy *policy = request->policy ?: carry->policy ?: empty;

	TRY(plan_config(request, link, carry->source ? &carry->config : NULL, &next->config));
	result->was_upgraded = carry->source == CARRY_OTHER_BUILD;
	result->is_successor = carry->source && !carry->old;
	result->inherited = result->is_successor && !request->policy && policy->limit_count;
	result->has_limits = policy->limit_count || (carry->old && policy == empty);
	return plan_mode(next, policy, result);
}

static int attach(struct attach_request *request, const struct link *link,
		  struct attach_result *result)
{
	AUTO_ATTACHMENT struct attachment *next = attachment_new(link->ifindex, link->name);
	AUTO_CARRY struct carry carry = CARRY_NONE;

	TRY(carry_open(link->ifindex, link->name, &carry));
	TRY(plan(request, link, &carry, next, result));
	if (request->is_trial)
		return 0;
	TRY(carry_make_maps(&carry, next));
	TRY(carry_before_hooks(&carry, next));

	struct attachment *old = carry.old;

	/* A first policy is there before the first packet; a later one waits until the new
	 * programs, which it may need, are in. */
	int status = old ? 0 : install_replace_policy(next, &request->policy);

	if (status >= 0)
		status = install(next, &carry, result) < 0
				 ? ERROR_FAILED
				 : install_replace_policy(next, &request->policy);
	if (status < 0)
		return roll_back(old, next, &carry, status);
	result->config = next->config;
	result->mode = next->mode;
	result->was_attached = old;
	plan_warn(link, next->mode);
	(void)forget_gone(link->name);
	return 0;
}

int install_tidy_after(int status)
{
	tcx_hook_tidy();
	pins_tidy();
	run_dir_tidy();
	return status;
}

int install_lock(const char *command)
{
	return geteuid() == 0 ? run_dir_lock() : fail("%s needs root; run it with sudo", command);
}

int install_attach(struct attach_request *request, struct attach_result *result)
{
	struct link link;

	*result = (struct attach_result){0};
	TRY(find_link("attach", request->dev, &link));
	if (!link.ifindex)
		return link_refuse_unknown(request->dev);
	if (zone_exists(link.name))
		return refuse(
			"a zone is called %s too, and --dev could not tell the two apart; rename the interface, or put it in a zone",
			link.name);

	AUTO_UNLOCK int lock = run_dir_lock();

	TRY(lock);
	return install_tidy_after(attach(request, &link, result));
}

int install_list(struct link **links, size_t *count)
{
	AUTO_INTERFACES struct if_nameindex *interfaces = if_nameindex();
	AUTO_GROWING struct indexes members = {0};

	*count = 0;
	if (geteuid() != 0)
		return fail("this needs root; run it with sudo");
	if (!interfaces)
		return fail("cannot list the network interfaces: %m");
	TRY(zone_list_all_members(&members));
	for (const struct if_nameindex *each = interfaces; each->if_index; each++) {
		int ifindex = (int)each->if_index;
		struct hooks hooks;

		if (indexes_have(&members, ifindex))
			continue;
		TRY(hooks_inspect(ifindex, &hooks));
		if (!hooks_any_program(&hooks) &&
		    (!pins_exist(ifindex) || pins_device_is_gone(ifindex)))
			continue;
		*links = reallocate(*links, *count + 1, sizeof(**links));
		TRY(link_get(ifindex, &(*links)[(*count)++]));
	}
	return 0;
}

static int has_anything(int ifindex)
{
	struct lb_about about;
	struct hooks hooks;

	TRY(hooks_inspect(ifindex, &hooks));
	return hooks_any_program(&hooks) || pins_read_about(ifindex, &about) ||
	       run_dir_made_clsact(ifindex);
}

static int detach(const char *dev, int ifindex)
{
	int forgotten = forget_gone(dev);

	TRY(forgotten);
	if (!ifindex)
		return forgotten ? 0 : link_refuse_unknown(dev);

	int attached = has_anything(ifindex);

	TRY(attached);
	TRY(uninstall(ifindex));
	return attached || forgotten ? 0 : fail("lbctl is not attached to %s", dev);
}

int install_check_attached(const char *dev)
{
	AUTO_FREE int *ifindexes = NULL;
	struct lb_about about;
	struct link link;
	size_t count;
	int zone;

	TRY(link_get_named(dev, &link));
	TRY(zone_find_member(link.ifindex, &zone));
	if (zone || zone_exists(dev) || geteuid() != 0 ||
	    (link.ifindex && has_anything(link.ifindex)))
		return 0;
	TRY(pins_list(&ifindexes, &count));
	for (size_t i = 0; i < count; i++)
		if (pins_are_of_gone(ifindexes[i], dev, &about))
			return 0;
	return link.ifindex ? fail("lbctl is not attached to %s", dev) : link_refuse_unknown(dev);
}

int install_detach_gone(void)
{
	AUTO_UNLOCK int lock = install_lock("detach");

	TRY(lock);
	return install_tidy_after(forget_gone(NULL));
}

int install_detach(const char *dev)
{
	struct link link;

	TRY(find_link("detach", dev, &link));

	AUTO_UNLOCK int lock = run_dir_lock();

	TRY(lock);
	return install_tidy_after(detach(dev, link.ifindex));
}
