#include "state/members.h"

#include "netlink/link.h"
#include "policy/customers.h"
#include "policy/match/match_table.h"
#include "policy/match/member_name.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "state/find/zone_roll.h"
#include "util/error.h"

#include <string.h>

static struct zone_member member_of(const struct lb_member *stored, uint32_t slot)
{
	struct zone_member member = {
		.ifindex = (int)stored->ifindex,
		.number = lb_member_number(slot, stored->tenant),
		.mode = stored->mode % LB_MODES,
		.xdp_id = stored->xdp_id,
		.renewal = stored->renewal,
	};

	memcpy(member.known_as, stored->name.bytes, IF_NAMESIZE - 1);
	return member;
}

/* A joining member gets its name only once it is on the roll, and the roll is read last here. So
 * one that has a name and is not on the roll is really gone, unless it has returned from another
 * namespace with its XDP program. */
static int is_present(const struct zone_roll *roll, int namer, struct zone_member *member)
{
	struct link link;
	int exists = link_name_at(namer, member->ifindex, member->name);

	if (exists <= 0)
		return exists;

	int is_enrolled = zone_roll_has(roll, member->ifindex);

	if (is_enrolled || !member->xdp_id)
		return is_enrolled;
	TRY(link_get(member->ifindex, &link));
	return link_xdp_id(&link) == member->xdp_id;
}

int members_read(struct attachment *zone, struct members *members)
{
	AUTO_ZONE_ROLL struct zone_roll roll = ZONE_ROLL_NONE;
	const struct lb_member *table;

	if (!index_is_of_zone(zone->ifindex))
		return 0;
	TRY(MAPS_MAP(&zone->maps, MAP_MEMBERS, &table));

	AUTO_CLOSE int namer = link_open_namer();

	TRY(namer);
	for (uint32_t slot = 0; slot < LB_MEMBER_SLOTS; slot++) {
		if (!table[slot].ifindex)
			continue;
		/* A new zone gets its policy before its pins, and so before there is a roll to
		 * open. */
		if (roll.members < 0)
			TRY(zone_roll_open(zone->ifindex, &roll));

		struct zone_member member = member_of(&table[slot], slot);
		int present = is_present(&roll, namer, &member);

		TRY(present);
		member.is_gone = !present;
		if (member.is_gone)
			memcpy(member.name, member.known_as, IF_NAMESIZE);
		APPEND(members, member);
	}
	return 0;
}

static bool has_changed(const struct zone_member *member)
{
	return member->is_gone ? *member->known_as : strcmp(member->name, member->known_as) != 0;
}

bool members_have_changed(const struct members *members)
{
	for (size_t i = 0; i < members->count; i++)
		if (has_changed(&members->items[i]))
			return true;
	return false;
}

void members_list_renames(const struct members *members, struct member_renames *renames)
{
	for (const struct zone_member *member = members->items;
	     member < members->items + members->count; member++)
		if (!member->is_gone && has_changed(member))
			APPEND(renames, (struct member_rename){member_name_of(member->known_as),
							       member_name_of(member->name)});
}

/* A rate moves with a member that is renamed. If the member is deleted, a rate that a person gave
 * stays, for the next interface of that name. The CNI plugin's rates go, since a container's
 * interface has a random name that never comes back. */
static bool rate_has_to_move(const struct limit *limit, const struct zone_member *member)
{
	return has_changed(member) && (!member->is_gone || limit_is_of_containers(limit));
}

static int take_rule(const struct zone_member *member, uint8_t section, struct policy *policy,
		     struct prefix_rules *moving)
{
	const struct prefix name = member_name_of(member->known_as);
	struct prefix_rule rule;
	int found = prefix_table_get(policy->prefixes, section, &name, &rule);

	if (found <= 0)
		return found;
	TRY(prefix_table_remove(policy->prefixes, section, &name));
	if (rule.min.amount)
		policy->child_sums.is_known = false;
	rule.prefix = member_name_of(member->name);
	if (!member->is_gone)
		APPEND(moving, rule);
	policy->needs_regroup |= rule.group != 0;
	return 0;
}

/* A label's key is made from its limit's name, and that may have followed a member. */
static int relabel(struct policy *policy, const struct limit *limit)
{
	AUTO_FREE struct prefix_rule *rules = NULL;
	size_t count = 0;

	if (match_has(&limit->match, OPT_ON) &&
	    prefix_table_census(policy->prefixes, limit->section)->labels)
		TRY(prefix_table_list(policy->prefixes, &rules, &count));
	for (struct prefix_rule *rule = rules; count && rule < rules + count; rule++) {
		if (rule->section != limit->section || !rule->label_key ||
		    rule->label_key == label_key_of(limit, rule->label))
			continue;
		rule->label_key = label_key_of(limit, rule->label);
		policy_want_review(policy);
		TRY(prefix_table_put(policy->prefixes, rule));
	}
	return 0;
}

/* All are taken out before any is put back, since two members may have swapped names. */
int members_follow(const struct members *members, struct policy *policy)
{
	AUTO_GROWING struct prefix_rules moving = {0};
	AUTO_GROWING struct member_renames renames = {0};

	members_list_renames(members, &renames);
	if (!member_renames_follow(&renames, policy))
		complain(
			"warning: an --on has no room for the new name of a member, and keeps the old one");
	for (const struct limit *limit = policy->limits;
	     limit < policy->limits + policy->limit_count; limit++)
		for (size_t i = 0; scope_has_dev(&limit->scope) && i < members->count; i++) {
			const struct zone_member *member = &members->items[i];

			if (!rate_has_to_move(limit, member))
				continue;
			TRY(take_rule(member, limit->section, policy, &moving));
			TRY(take_rule(member, boosts_of(limit), policy, &moving));
		}
	for (size_t i = 0; i < moving.count; i++)
		TRY(prefix_table_put(policy->prefixes, &moving.items[i]));
	for (size_t i = 0; renames.count && i < policy->limit_count; i++)
		TRY(relabel(policy, &policy->limits[i]));
	return customers_regroup(policy);
}

bool members_changed_policy(const struct members *members, const struct policy *policy)
{
	for (size_t i = 0; i < policy->limit_count; i++)
		if (customers_touched(policy, &policy->limits[i]))
			return true;
	/* --on may have followed one. */
	for (size_t i = 0; i < members->count; i++)
		if (!members->items[i].is_gone && has_changed(&members->items[i]))
			return true;
	return false;
}

/* members_read() has mapped the table. */
static struct lb_member *slot_of(struct attachment *zone, const struct zone_member *member)
{
	return (struct lb_member *)maps_memory(&zone->maps, MAP_MEMBERS) + member_slot(member);
}

void members_note_followed(struct attachment *zone, const struct members *members)
{
	for (size_t i = 0; i < members->count; i++) {
		const struct zone_member *member = &members->items[i];

		if (has_changed(member))
			slot_of(zone, member)->name =
				member_name_of(member->is_gone ? "" : member->name).address;
	}
}

int members_claim_slot(struct attachment *zone, int ifindex, struct lb_member **slot)
{
	struct lb_member *table, *vacant = NULL;

	TRY(MAPS_MAP(&zone->maps, MAP_MEMBERS, &table));
	for (uint32_t probe = 0; probe < LB_MEMBER_PROBES; probe++) {
		*slot = &table[lb_member_slot((uint32_t)ifindex, probe)];
		if ((*slot)->ifindex == (uint32_t)ifindex)
			return 0;
		if (!(*slot)->ifindex && !vacant)
			vacant = *slot;
	}
	if (!vacant)
		return fail(
			"the table of the zone %s has no room for this interface; use another zone",
			zone->name);
	*vacant = (struct lb_member){.tenant = vacant->tenant + (vacant->tenant % 4 == 3 ? 2 : 1)};
	__atomic_store_n(&vacant->ifindex, (uint32_t)ifindex, __ATOMIC_RELEASE);
	*slot = vacant;
	return 0;
}

void members_free_slot(struct attachment *zone, const struct zone_member *member)
{
	slot_of(zone, member)->ifindex = 0;
}
