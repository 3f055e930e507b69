#include "attach/member.h"

#include "attach/hooks/hooks.h"
#include "attach/hooks/tc_hook.h"
#include "attach/hooks/xdp_hook.h"
#include "attach/shape/shape.h"
#include "policy/match/member_name.h"
#include "state/capability.h"
#include "state/cookie_hooks.h"
#include "state/hooks/hook_status.h"
#include "state/members.h"
#include "util/error.h"

#include <net/if_arp.h>
#include <string.h>

/* The C libraries lack it. */
#define ARPHRD_IP6GRE 823

static int check_link_type(const struct link *link)
{
	switch (link->type) {
	case ARPHRD_ETHER:
	case ARPHRD_LOOPBACK:
	case ARPHRD_NONE:
	case ARPHRD_RAWIP:
	case ARPHRD_PPP:
	case ARPHRD_TUNNEL:
	case ARPHRD_TUNNEL6:
	case ARPHRD_SIT:
	case ARPHRD_IPGRE:
	case ARPHRD_IP6GRE:
		return 0;
	default:
		return fail("%s carries neither Ethernet nor bare IP (its link type is %u); attach "
			    "to the interface beneath it",
			    link->name, link->type);
	}
}

/* A link needs no qdisc. */
static int check_egress(int ifindex)
{
	struct tcx_hook egress;

	TRY(tcx_hook_inspect(ifindex, LB_EGRESS, &egress));
	return egress.program_id || egress.has_neighbours ? 0 : tc_hook_check(ifindex);
}

/* Takes TC for that reason, if the mode is `auto`. */
static int fall_back_to_tc(struct member_plan *member, const char *why)
{
	if (member->modes.wanted != LB_MODE_AUTO)
		return fail("cannot attach to %s in %s mode: %s; use --mode tc", member->link.name,
			    mode_name(member->modes.actual), why);
	snprintf(member->why_not_xdp, sizeof(member->why_not_xdp), "%s", why);
	member->modes.actual = LB_MODE_TC;
	return 0;
}

/* The checks see the member as if it had the attachment to itself. */
static int check_policy(const struct attachment *attachment, const struct policy *policy,
			const struct member_plan *member)
{
	struct attachment alone = {
		.ifindex = member->link.ifindex,
		.is_zoned = attachment->is_zoned,
		.joins = attachment->is_zoned && !member->was_attached ? attachment->name : NULL,
		.planned = true,
		.config = attachment->config,
		.mode = member->modes.actual,
		.hooks = {HOOK_ATTACHED, HOOK_ATTACHED},
	};

	memcpy(alone.name, member->link.name, IF_NAMESIZE);
	alone.config.has_ethernet = device_has_ethernet(&member->link);
	alone.config.wanted_mode = (uint8_t)member->modes.wanted;
	return capability_check(&alone, policy, NULL);
}

static int choose_auto(const struct attachment *attachment, const struct policy *policy,
		       struct member_plan *member)
{
	struct xdp_prospect xdp;

	TRY(device_xdp_prospect(&member->link, &xdp));
	member->modes.actual = LB_MODE_XDP;
	if (attachment->config.shaped)
		return fall_back_to_tc(member, "--shape delays packets, which XDP cannot");
	if (!device_has_ethernet(&member->link))
		return fall_back_to_tc(
			member, "the interface has no Ethernet header, and so no native XDP");
	if (xdp.effect == XDP_HARMS)
		return fall_back_to_tc(member, xdp.why.text);
	if (capability_needs_ingress_mark(policy, member->link.name))
		return fall_back_to_tc(
			member, "the policy has --mark, and XDP runs before any mark is set");
	if (check_policy(attachment, policy, member) < 0)
		return fall_back_to_tc(member,
				       "the policy has --vlan, and the interface strips the tags");
	return 0;
}

int member_plan(const struct attachment *attachment, const struct policy *policy,
		struct member_plan *member)
{
	const struct link *link = &member->link;

	TRY(check_link_type(link));
	if (attachment->config.shaped)
		TRY(shape_check(link->ifindex));
	TRY(xdp_hook_check(link->ifindex));
	TRY(check_egress(link->ifindex));
	member->modes.actual = member->modes.wanted;
	if (member->modes.wanted == LB_MODE_AUTO)
		TRY(choose_auto(attachment, policy, member));
	if (member->modes.actual == LB_MODE_XDP_GENERIC && device_has_leftover_header(link)) {
		complain("warning: generic XDP cannot find the IP header of a packet on %s, so "
			 "ingress goes on tc",
			 link->name);
		member->modes.actual = LB_MODE_TC;
	}
	if (member->modes.actual == LB_MODE_XDP && attachment->is_zoned &&
	    device_hands_xdp_down(link))
		TRY(fall_back_to_tc(
			member,
			phrase_of(
				"the devices beneath %s would run it, and in a zone it has to know its interface",
				link->name)
				.text));
	return check_policy(attachment, policy, member);
}

void member_warn(const struct member_plan *member)
{
	const struct link *link = &member->link;
	const enum lb_mode mode = member->modes.actual;
	struct remark unseen = device_blind_spot(link, mode);
	struct xdp_prospect xdp;
	struct hooks hooks;

	if (hooks_inspect(link->ifindex, &hooks) == 0 &&
	    (hooks_are_preceded(&hooks, LB_INGRESS) || hooks_are_preceded(&hooks, LB_EGRESS)))
		complain(
			"warning: another tc or tcx program runs first on %s, and limits hold only for the "
			"packets that it hands on",
			link->name);
	if (unseen.text[0])
		complain("warning: %s", unseen.text);
	if (mode == LB_MODE_XDP && device_xdp_prospect(link, &xdp) == 0 &&
	    xdp.effect != XDP_HARMLESS)
		complain("%s: %s; --mode tc avoids that",
			 xdp.effect == XDP_HARMS ? "warning" : "note", xdp.why.text);
}

static int install_shaping(const struct attachment *attachment, const struct link *link)
{
	AUTO_PROGRAM struct program detour = {0};
	struct lb_config config = attachment->config;
	struct tc_hook ingress;

	config.has_ethernet = device_has_ethernet(link);
	TRY(tc_hook_ensure_qdisc(link->ifindex));
	TRY(tc_hook_inspect(link->ifindex, LB_INGRESS, &ingress));
	TRY(program_open(PROGRAM_DETOUR, &config, &attachment->maps, &detour));

	int fd = program_load(&detour);

	TRY(fd);
	return shape_set_up(link->ifindex, config.queue, config.horizon, fd, ingress.ours.priority);
}

static int install_hooks(struct programs *programs, struct member_plan *member)
{
	const struct link *link = &member->link;

	TRY(hooks_install_egress(programs, link, member->modes.actual));
	if (hooks_install_ingress(programs, link, member->modes.actual) < 0) {
		if (member->modes.actual == LB_MODE_TC)
			return ERROR_FAILED;
		TRY(fall_back_to_tc(member, error_message()));
		TRY(hooks_install_ingress(programs, link, LB_MODE_TC));
	}
	TRY(cookie_hooks_install(programs, link));
	return programs->attachment->config.shaped ? install_shaping(programs->attachment, link)
						   : 0;
}

static int join_alone(struct programs *programs, struct member_plan *member)
{
	const int ifindex = member->link.ifindex;
	AUTO_GROWING struct xdp_owners owners = {0};

	hooks_list_owners(ifindex, &owners);
	APPEND(&owners, map_id(programs->attachment->maps.fds[MAP_CONTROL]));
	TRY(install_hooks(programs, member));
	xdp_pins_sweep(ifindex, &owners);
	attachment_assume_hooks(programs->attachment, member->modes.actual);
	return tc_hook_remove_qdisc(ifindex);
}

static int join_zone(struct programs *programs, const struct zone_roll *roll,
		     struct member_plan *member)
{
	const int ifindex = member->link.ifindex;
	struct lb_member *slot;
	struct xdp_hook xdp;

	TRY(members_claim_slot(programs->attachment, ifindex, &slot));
	TRY(zone_roll_add(roll, ifindex, member->modes.wanted));
	if (!member->was_attached || !slot->name.bytes[0])
		slot->name = member_name_of(member->link.name).address;
	TRY(install_hooks(programs, member));
	TRY(xdp_hook_inspect(ifindex, &xdp));
	slot->mode = (uint8_t)member->modes.actual;
	slot->xdp_id = member->modes.actual == LB_MODE_TC ? 0 : xdp.id;
	slot->renewal = (uint16_t)programs->attachment->config.serial;
	return 0;
}

int member_join(struct programs *programs, const struct zone_roll *roll, struct member_plan *member)
{
	return programs->attachment->is_zoned ? join_zone(programs, roll, member)
					      : join_alone(programs, member);
}

static int remove_hooks(int ifindex)
{
	AUTO_GROWING struct xdp_owners owners = {0};

	TRY(xdp_hook_check(ifindex));
	hooks_list_owners(ifindex, &owners);
	TRY(shape_tear_down(ifindex));
	xdp_pins_sweep(ifindex, &owners);
	TRY(cookie_hooks_remove(ifindex));
	TRY(hooks_remove(ifindex));
	xdp_pins_sweep(ifindex, &owners);
	return 0;
}

int member_leave(const struct zone_roll *roll, int ifindex)
{
	/* One that is deleted meanwhile has left by itself. */
	if (remove_hooks(ifindex) < 0 && link_may_exist(ifindex))
		return ERROR_FAILED;
	return roll->members < 0 ? 0 : zone_roll_remove(roll, ifindex);
}
