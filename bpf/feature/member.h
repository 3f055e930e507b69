/* In a zone, the scope `dev` gives each member interface its own buckets, and `--for DEV` gives one
 * member its own rate.
 *
 * Such a rate is an entry of the prefix table, with the member's name as its address. The
 * bucket's place follows from the member's slot and from its tenant, a number that goes up
 * whenever the slot is reused. So whoever gets a deleted interface's index, name or slot starts
 * with empty buckets.
 *
 * The scope `mac` works the same way, with the neighbour's Ethernet address in place of a name. */
#pragma once

#include "bpf/feature/customer.h"
#include "bpf/feature/member_find.h"

LB_INLINE void member_place(lb_memory memory, const struct lb_limit *limit,
			    const struct lb_packet *packet, __u64 identity, struct lb_step *step)
{
	const struct lb_hashing *hashing = memory_hashing(memory);

	identity = bits_stir(identity) * (hashing->keys[11] | 1);
	LB_OPAQUE(identity);
	step->is_cut = true;
	key_place(hashing, limit, key_sum_of_scope(hashing, limit, packet) + identity, step);
}

/* Looks for the name in lane->search, which also gets the result. */
LB_INLINE bool member_search(lb_memory memory, const struct lb_policy *policy, struct lb_lane *lane,
			     __u8 section)
{
	const union lb_prefix_id id = {.used = LB_PART_MAIN,
				       .section = section,
				       .family = LB_IPV6,
				       .length = 8 * sizeof(union lb_address)};

	lane->search.id.whole = id.whole;
	lane->search.wanted_flags = 0;
	return prefix_probe_called(memory, &policy->prefixes, &lane->search);
}

/* Gives the step the terms of whom lane->search names. Returns the group that they share their
 * buckets with, or 0. */
LB_INLINE __u64 member_take_terms(lb_memory memory, const struct lb_policy *policy,
				  struct lb_lane *lane, const struct lb_limit *limit,
				  struct lb_step *step)
{
	__u64 group = 0;

	if (member_search(memory, policy, lane, limit->section)) {
		step->terms = lane->search.terms;
		step->is_customer = true;
		step->pressure = LB_PRESSURE_ON_MINIMUMS;
		group = lane->search.group;
		if (lane->search.flags & LB_PREFIX_HAS_EXTRAS)
			customer_take_extras(memory, policy, &lane->search, step);
	}
	if (!(limit->flags & LB_LIMIT_BOOSTS) ||
	    !member_search(memory, policy, lane, (__u8)(LB_SECTION_BOOSTS + limit->section)))
		return group;
	step->now = clock_precise(memory);
	if (!customer_boost_holds(memory, policy, &lane->search, &lane->spare_search, step))
		return group;
	parent_keep_minimum(step, &lane->search.terms);
	step->terms = lane->search.terms;
	/* A boost for only some of a group gets its own buckets, as in customer_apply_boost(). */
	return step->is_customer && !group ? 0 : lane->search.group;
}

/* Packets of no known member, as in `simulate`, all count as coming from the same one. */
LB_INLINE __u64 member_identify(lb_memory memory, struct lb_lane *lane, struct lb_step *step)
{
	__u32 slot;
	const struct lb_member *member = member_find(memory, lane->packet.ifindex, &slot);

	step->member = 0;
	if (!member)
		return 0;
	step->member = lb_member_number(slot, member->tenant);
	lane->search.address = member->name;
	return (__u64)slot << 32 | member->tenant;
}

/* Returns false for an exempt frame whose rate is in packets, since only bytes cover those. */
LB_FUNCTION int member_apply(lb_memory memory, const struct lb_policy *policy, struct lb_lane *lane,
			     const struct lb_limit *limit, struct lb_step *step)
{
	if (!memory || !policy || !lane || !limit || !step)
		return true;

	__u64 identity = 0;

	lane->search.address = (union lb_address){0};
	if (limit->flags & LB_LIMIT_PER_MEMBER)
		identity = member_identify(memory, lane, step);
	else
		lane->search.address.halves[0] = key_mac_of(&lane->packet);
	if (limit->flags & (LB_LIMIT_FOR_MEMBER | LB_LIMIT_FOR_MAC))
		identity = member_take_terms(memory, policy, lane, limit, step) ?: identity;
	/* The addresses of one customer count as one. A sender chooses its own, so that is mixed
	 * with a secret before it is added to a member's identity. */
	if ((limit->flags & LB_LIMIT_PER_MAC) && !(identity && (limit->flags & LB_LIMIT_FOR_MAC)))
		identity += bits_stir(key_mac_of(&lane->packet) *
				      (memory_hashing(memory)->keys[0] | 1));
	member_place(memory, limit, &lane->packet, identity, step);
	return !lane->packet.exempt || step->terms.unit != LB_UNIT_PACKETS;
}
