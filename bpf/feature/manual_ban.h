/* A manual ban (`lbctl ban`) drops all that arrives from a prefix, unless an allow covers it. The
 * banned prefixes are in an address tree.
 *
 * A writer frees the tree's old pages as soon as it has switched, because waiting for the packets
 * in flight would take longer than all the rest of the command. So a packet reads the generation
 * before and after its search, and searches again if that has changed. */
#pragma once

#include "bpf/clock.h"
#include "bpf/feature/allow.h"
#include "bpf/feature/dhcp.h"
#include "bpf/feature/tree.h"
#include "bpf/tally.h"

#define LB_BAN_SEARCH_TRIES 4

LB_FUNCTION __u64 manual_ban_search(lb_memory memory, const struct lb_ban_trees *buffer,
				    const struct lb_key *key)
{
	return buffer && key ? tree_find(memory, buffer->trees, key->family, &key->src) : 0;
}

/* Until when the packet's source is banned, or 0. */
LB_INLINE __u64 manual_ban_deadline(lb_memory memory, const struct lb_packet *packet)
{
	const struct lb_bans *bans = memory_bans(memory);

	LB_NO_UNROLL
	for (__u64 tries = 0; tries < LB_BAN_SEARCH_TRIES; tries++) {
		__u64 generation = LB_READ(bans->generation);
		__u64 index = generation & 1;

		LB_OPAQUE(index);

		__u64 value = manual_ban_search(memory, &bans->buffers[index], &packet->key);

		if (LB_LIKELY(LB_READ(LB_AFTER(value, bans)->generation) == generation))
			return value & ~LB_BAN_NOTE;
	}
	return 0;
}

/* Returns whether the packet's source is banned. Its outcome is then settled. */
LB_FUNCTION int manual_ban_settles(lb_memory memory, const struct lb_policy *policy,
				   struct lb_lane *lane)
{
	if (!memory || !policy || !lane || lane->packet.direction != LB_INGRESS ||
	    lane->packet.unread & LB_FIELD_BIT(SRC))
		return false;

	__u64 deadline = manual_ban_deadline(memory, &lane->packet);

	if (!deadline || (clock_cached(memory) + memory_clock_lag(memory) >= deadline &&
			  clock_read(memory) >= deadline))
		return false;
	if (policy->allows && allow_covers(memory, policy, lane)) {
		tally_add(&memory_counters(memory)->interface.allowed, &lane->packet);
		return true;
	}
	if (dhcp_is_spared(memory, &lane->packet, LB_DHCP_PAST_BAN))
		return false;
	tally_add(&memory_counters(memory)->interface.banned, &lane->packet);
	lane->outcome.drop = true;
	lane->outcome.reason = LB_REASON_BANNED;
	return true;
}
