#include "state/zone_status.h"

#include "netlink/link.h"
#include "state/find/link_pins.h"
#include "state/find/zone_roll.h"
#include "state/hooks/hook_status.h"
#include "state/hooks/shape_status.h"
#include "util/error.h"

#include <string.h>

enum trouble {
	UNHOOKED,
	UNSEEN,
	OUTDATED,
	PRECEDED,
	UNSHAPED,
	DETOUR_PRECEDED,
	TROUBLES,
};

/* With the remedy, which is for the whole zone. */
static const char *const trouble_texts[TROUBLES] = {
	[UNHOOKED] = "a hook is gone, and limits do not hold there",
	[UNSEEN] = "only root can see whether the hooks are there",
	[OUTDATED] = "the zone's programs are not renewed yet",
	[PRECEDED] =
		"another tc or tcx program runs first; limits hold only for the packets that it hands on",
	[DETOUR_PRECEDED] = SHAPE_DETOUR_PRECEDED,
	[UNSHAPED] = "fq or the ifb is gone or down, so --delay does not pace",
};

/* One warning covers all members with the same trouble. */
struct troubles {
	size_t counts[TROUBLES];
	const char *first[TROUBLES];
};

static void note(struct troubles *troubles, enum trouble trouble, bool has_it,
		 const struct zone_member *member)
{
	if (has_it && !troubles->counts[trouble]++)
		troubles->first[trouble] = member->name;
}

static int inspect_hook(struct zone_member *member, enum lb_direction direction,
			struct hooks *hooks)
{
	struct link link;

	if (direction == LB_INGRESS && member->xdp_id) {
		TRY(link_get(member->ifindex, &link));
		if (link_xdp_id(&link) == member->xdp_id)
			member->hooks[direction] = HOOK_ATTACHED;
		return 0;
	}
	TRY(tc_hook_inspect(member->ifindex, direction, &hooks->tc[direction]));
	TRY(tcx_hook_inspect(member->ifindex, direction, &hooks->tcx[direction]));

	uint32_t program = hooks_tc_program(hooks, direction);

	if (!program && geteuid() != 0)
		program = link_pins_program(member->ifindex, direction);
	if (program)
		member->hooks[direction] =
			program == LINK_PINS_HIDDEN ? HOOK_UNVERIFIED : HOOK_ATTACHED;
	return 0;
}

/* Returns whether both directions work. */
static int add_queues(const struct zone_member *member, const struct tc_qdiscs *qdiscs,
		      struct shaping_snapshot *sum)
{
	struct shaping_snapshot own;

	TRY(shape_inspect_among(qdiscs, member->ifindex, &own));
	for (enum lb_direction direction = 0; direction < LB_DIRECTIONS; direction++) {
		sum->working[direction] &= own.working[direction];
		sum->drops[direction] += own.drops[direction];
		sum->backlog[direction] += own.backlog[direction];
	}
	return own.working[LB_INGRESS] && own.working[LB_EGRESS];
}

static int inspect_member(const struct attachment *zone, struct zone_member *member,
			  struct snapshot *snapshot, struct troubles *troubles)
{
	bool is_preceded = false, is_hooked = true, is_seen = true;
	struct hooks hooks = {0};

	for (enum lb_direction direction = 0; direction < LB_DIRECTIONS; direction++) {
		TRY(inspect_hook(member, direction, &hooks));
		if (member->hooks[direction] != HOOK_ATTACHED)
			snapshot->hooks[direction] = HOOK_UNVERIFIED;
		is_hooked &= member->hooks[direction] != HOOK_MISSING;
		is_seen &= member->hooks[direction] != HOOK_UNVERIFIED;
		is_preceded |= hooks_are_preceded(&hooks, direction);
	}
	note(troubles, UNHOOKED, !is_hooked, member);
	note(troubles, UNSEEN, !is_seen, member);
	note(troubles, DETOUR_PRECEDED, shape_detour_is_preceded(snapshot, &hooks.tcx[LB_INGRESS]),
	     member);
	note(troubles, OUTDATED, is_hooked && member->renewal != (uint16_t)zone->config.serial,
	     member);
	note(troubles, PRECEDED, is_preceded, member);
	return 0;
}

static void warn(const struct troubles *troubles, struct snapshot *snapshot)
{
	for (enum trouble trouble = 0; trouble < TROUBLES; trouble++) {
		size_t count = troubles->counts[trouble];

		if (count)
			snapshot_warn(snapshot, "on %s%s, %s%s", troubles->first[trouble],
				      count > 1 ? phrase_of(" and %zu more", count - 1).text : "",
				      trouble_texts[trouble],
				      trouble == UNSEEN || trouble == DETOUR_PRECEDED
					      ? ""
					      : phrase_of("; run `sudo lbctl attach --zone %s`",
							  snapshot->name)
							.text);
	}
}

/* Adds the members that went to another namespace and came back, since the table may list them as
 * gone, or not at all. */
static int add_returned(const struct attachment *zone, struct members *members)
{
	AUTO_GROWING struct indexes returned = {0};

	TRY(zone_list_returned(zone->ifindex, &returned));
	for (size_t i = 0; i < returned.count; i++) {
		const struct zone_member *known = members_at_index(members, returned.items[i]);
		struct hooks hooks;
		struct link link;

		if (known && !known->is_gone)
			continue;
		TRY(link_get(returned.items[i], &link));
		TRY(hooks_inspect(returned.items[i], &hooks));

		struct zone_member member = {
			.ifindex = returned.items[i],
			.mode = hooks.xdp.count ? hooks.xdp.mode : LB_MODE_TC,
			.xdp_id = hooks.xdp.count ? hooks.xdp.id : 0,
			.renewal = (uint16_t)(zone->config.serial -
					      1), /* attach has to take it in again */
		};

		memcpy(member.name, link.name, IF_NAMESIZE);
		APPEND(members, member);
	}
	members_sort(members);
	return 0;
}

int zone_inspect(const struct attachment *zone, struct snapshot *snapshot)
{
	AUTO_GROWING struct tc_qdiscs qdiscs = {0};
	struct troubles troubles = {0};

	if (zone->config.shaped) {
		snapshot->shaping = (struct shaping_snapshot){.wanted = true,
							      .queue = zone->config.queue,
							      .horizon = zone->config.horizon,
							      .working = {true, true}};
		TRY(tc_list_qdiscs(TC_ANY_DEVICE, &qdiscs));
	}
	TRY(add_returned(zone, &snapshot->members));
	for (size_t i = 0; i < snapshot->members.count; i++) {
		struct zone_member *member = &snapshot->members.items[i];

		if (member->is_gone)
			continue;
		TRY(inspect_member(zone, member, snapshot, &troubles));

		int works = zone->config.shaped ? add_queues(member, &qdiscs, &snapshot->shaping)
						: true;

		TRY(works);
		note(&troubles, UNSHAPED, !works, member);
	}
	warn(&troubles, snapshot);
	return 0;
}
