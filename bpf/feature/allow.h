/* An allow exempts traffic from every limit. It is either a rule, which is matched as limits are,
 * or a prefix in the prefix table. A field that could not be read meets no allow. */
#pragma once

#include "bpf/feature/fragment.h"
#include "bpf/feature/prefix.h"
#include "bpf/match.h"
#include "bpf/way.h"

LB_INLINE bool allow_by_rule(lb_memory memory, const struct lb_policy *policy,
			     const struct lb_packet *packet)
{
	const struct lb_matcher *matcher = &policy->allow_matcher;
	__u64 rules = matcher->directions[packet->direction & 1];

	if (!rules)
		return false;
	if (packet->unread) {
		LB_UNROLL
		for (__u32 field = 0; field < LB_FIELDS; field++) {
			rules &= ~(matcher->testing[field] &
				   -(__u64)((packet->unread >> field) & 1));
			LB_OPAQUE(rules);
		}
	}
	return rules & match_all(memory, policy, matcher, packet);
}

LB_INLINE bool allow_is_by_source(const struct lb_packet *packet, __u8 section)
{
	return (section == LB_SECTION_ALLOW_REMOTE) == (packet->direction == LB_INGRESS);
}

LB_INLINE bool allow_by_prefix(lb_memory memory, const struct lb_policy *policy,
			       struct lb_lane *lane, __u8 section)
{
	const struct lb_packet *packet = &lane->packet;

	return prefix_search(memory, policy, lane, allow_is_by_source(packet, section), section,
			     (__u8)(LB_PREFIX_BOTH_WAYS | 1U << (packet->direction & 1)));
}

LB_INLINE bool allow_prefix_may_cover(const struct lb_way *way, __u8 section)
{
	return prefix_may_cover(way->policy, way->packet, allow_is_by_source(way->packet, section),
				section);
}

/* False for most usual packets that no allow covers, which spares them the call below. */
LB_INLINE bool allow_may_cover(const struct lb_way *way, bool is_usual)
{
	const struct lb_policy *policy = way->policy;
	const struct lb_packet *packet = way->packet;
	__u32 allows = policy->allows;

	if (LB_LIKELY(!allows))
		return false;
	if (!is_usual)
		return true;
	if ((allows & LB_ALLOWS_REMOTE) && allow_prefix_may_cover(way, LB_SECTION_ALLOW_REMOTE))
		return true;
	if ((allows & LB_ALLOWS_LOCAL) && allow_prefix_may_cover(way, LB_SECTION_ALLOW_LOCAL))
		return true;
	return (allows & LB_ALLOWS_RULES) &&
	       match_everyday(&policy->allow_matcher, packet, packet->direction == LB_EGRESS);
}

LB_FUNCTION int allow_covers(lb_memory memory, const struct lb_policy *policy, struct lb_lane *lane)
{
	if (!policy || !lane)
		return false;
	if (lane->packet.kind == LB_KIND_FRAGMENT && fragment_was_allowed(memory, &lane->packet))
		return true;
	return allow_by_rule(memory, policy, &lane->packet) ||
	       allow_by_prefix(memory, policy, lane, LB_SECTION_ALLOW_REMOTE) ||
	       allow_by_prefix(memory, policy, lane, LB_SECTION_ALLOW_LOCAL);
}
