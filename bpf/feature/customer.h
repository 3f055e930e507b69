/* A customer (--for) is one or more prefixes with a rate of their own within a limit. The
 * longest prefix that covers the packet's address gives the terms, and stands in for that
 * address in the bucket's key. */
#pragma once

#include "bpf/clock.h"
#include "bpf/feature/parent.h"
#include "bpf/feature/prefix.h"
#include "bpf/table/key.h"

/* Hashes the key with the customer's prefix, or its group of prefixes, in place of the address. */
LB_FUNCTION int customer_place(lb_memory memory, const struct lb_limit *limit,
			       const struct lb_packet *packet, const struct lb_prefix_search *found,
			       struct lb_step *step)
{
	const struct lb_hashing *hashing = memory_hashing(memory);
	struct lb_key key;

	if (!limit || !packet || !found || !step)
		return 0;
	step->is_cut = true;
	key_cut(&key, limit, packet);
	if (found->group)
		key_join_group(&key, limit, found->group);
	else
		key_cut_for_customer(&key, limit, packet, found->id.length);
	key_place(hashing, limit, key_sum(hashing, &key, LB_IPV6_WORDS), step);
	return 0;
}

LB_INLINE __u8 customer_scope_length(const struct lb_limit *limit, const struct lb_packet *packet)
{
	const struct lb_key *scope = &limit->masks[packet->key.family & 1];

	return limit->flags & LB_LIMIT_FOR_SRC ? scope->src_length : scope->dst_length;
}

/* Under --each, the buckets keep the places that the limit's scope gives them. */
LB_INLINE void customer_apply(lb_memory memory, const struct lb_limit *limit,
			      const struct lb_packet *packet, const struct lb_prefix_search *found,
			      struct lb_step *step)
{
	step->terms = found->terms;
	step->is_customer = true;
	step->customer_length = found->id.length;
	if (!(found->flags & LB_PREFIX_EACH) ||
	    found->id.length > customer_scope_length(limit, packet))
		customer_place(memory, limit, packet, found, step);
}

/* Replaces the entry in `found` with its extras. */
LB_INLINE bool customer_read_extras(lb_memory memory, const struct lb_policy *policy,
				    struct lb_prefix_search *found)
{
	found->id.used = LB_PART_EXTRAS;
	return prefix_probe_called(memory, &policy->prefixes, found);
}

LB_FUNCTION int customer_take_extras(lb_memory memory, const struct lb_policy *policy,
				     struct lb_prefix_search *found, struct lb_step *step)
{
	if (!policy || !found || !step || !customer_read_extras(memory, policy, found))
		return 0;
	step->pressure = found->most_pressure;
	step->label_key = found->label_key;
	step->extras |= found->label_key ? LB_STEP_LABELLED : 0;
	if (found->under) {
		step->parent = (__u16)parent_find(&policy->parents, found->under);
		step->extras |= step->parent ? LB_STEP_UNDER : 0;
	}
	return 0;
}

LB_INLINE bool customer_boost_holds(lb_memory memory, const struct lb_policy *policy,
				    const struct lb_prefix_search *found,
				    struct lb_prefix_search *spare, struct lb_step *step)
{
	*spare = *found;
	if (!customer_read_extras(memory, policy, spare))
		return false;
	if (step->now + policy->clock_offset < spare->until)
		return true;

	__u64 end = spare->until - bits_min(policy->clock_offset, spare->until);

	step->boost_end = step->extras & LB_STEP_BOOST_OVER ? bits_max(step->boost_end, end) : end;
	step->extras |= LB_STEP_BOOST_OVER;
	return false;
}

/* A function of its own, so that the verifier has only one branch to follow in the loop below. */
LB_FUNCTION int customer_try_boost(lb_memory memory, const struct lb_policy *policy,
				   struct lb_lane *lane, struct lb_step *step, __u64 longest)
{
	return policy && lane && step && lane->search.id.length <= longest &&
	       lane->search.id.length >= step->customer_length &&
	       prefix_probe_called(memory, &policy->prefixes, &lane->search) &&
	       customer_boost_holds(memory, policy, &lane->search, &lane->spare_search, step);
}

/* The longest boost for the address in lane->search that has not lapsed, is no longer than the
 * length there, and is no shorter than the step's customer. */
LB_FUNCTION int customer_search_boosts(lb_memory memory, const struct lb_policy *policy,
				       struct lb_lane *lane, struct lb_step *step)
{
	if (!memory || !policy || !lane || !step)
		return false;

	union lb_prefix_id id = lane->search.id;
	__u64 section = id.section, longest = id.length;

	LB_OPAQUE(section);
	if (section >= LB_SECTIONS)
		return false;

	const struct lb_lengths *in_use = &policy->prefixes.lengths[section][id.family & 1];

	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_PREFIX_LENGTHS && i < LB_READ(in_use->count); i++) {
		lane->search.id.length = in_use->lengths[i];
		if (customer_try_boost(memory, policy, lane, step, longest))
			return true;
	}
	return false;
}

/* A bucket holds a time, which means nothing if its packets have different rates. So a boost for
 * only some of a bucket's addresses gets a bucket of its own. */
LB_INLINE void customer_apply_boost(lb_memory memory, const struct lb_limit *limit,
				    const struct lb_lane *lane, struct lb_step *step)
{
	const struct lb_packet *packet = &lane->packet;
	const struct lb_prefix_search *found = &lane->search;
	__u64 group = lane->customer_group;
	__u8 length = step->is_cut ? step->customer_length : customer_scope_length(limit, packet);

	parent_keep_minimum(step, &found->terms);
	if (step->is_customer && (group ? found->group == group : found->id.length <= length)) {
		step->terms = found->terms;
		return;
	}
	step->is_cut = false;
	customer_apply(memory, limit, packet, found, step);
}

LB_FUNCTION int customer_find_boost(lb_memory memory, const struct lb_policy *policy,
				    struct lb_lane *lane, const struct lb_limit *limit,
				    struct lb_step *step)
{
	if (!memory || !policy || !lane || !limit || !step ||
	    !prefix_search(memory, policy, lane, limit->flags & LB_LIMIT_FOR_SRC,
			   (__u8)(LB_SECTION_BOOSTS + limit->section), 0))
		return 0;
	step->now = clock_precise(memory);
	if (customer_search_boosts(memory, policy, lane, step))
		customer_apply_boost(memory, limit, lane, step);
	return 0;
}

/* False for most packets that are no customer's. It does not look for boosts. */
LB_INLINE bool customer_is_possible(const struct lb_policy *policy, const struct lb_limit *limit,
				    const struct lb_packet *packet)
{
	return (limit->flags & (LB_LIMIT_FOR_SRC | LB_LIMIT_FOR_DST)) &&
	       prefix_may_cover(policy, packet, limit->flags & LB_LIMIT_FOR_SRC, limit->section);
}

/* Leaves the step as it was if the packet is no customer's. */
LB_INLINE void customer_find(lb_memory memory, const struct lb_policy *policy, struct lb_lane *lane,
			     const struct lb_limit *limit, struct lb_step *step)
{
	if (prefix_search(memory, policy, lane, limit->flags & LB_LIMIT_FOR_SRC, limit->section,
			  0)) {
		customer_apply(memory, limit, &lane->packet, &lane->search, step);
		lane->customer_group = lane->search.group;
		step->pressure = LB_PRESSURE_ON_MINIMUMS;
		if (lane->search.flags & LB_PREFIX_HAS_EXTRAS)
			customer_take_extras(memory, policy, &lane->search, step);
	}
	if (limit->flags & LB_LIMIT_BOOSTS)
		customer_find_boost(memory, policy, lane, limit, step);
}
