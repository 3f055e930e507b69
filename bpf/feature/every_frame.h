/* Frames that are not IP, and neighbour discovery, are exempt from most limits. But a guest could
 * fill a link with them, so a rate for `dev` or `mac` that has no match covers them too.
 *
 * A guest whose bucket is full must still be able to find its gateway. So the short frames that
 * keep a link working are spared, as long as they fit two budgets. One is for all of that kind from
 * the sender, so that a flood of one kind leaves the others alone. A smaller one is for equal
 * frames, so that one frame that is sent again and again does not use up the first. What is not
 * spared goes into the bucket as any packet does.
 *
 * Under `mac` a sender can pose as any number of senders, and would use up the budgets of all. So
 * there a third budget bounds what each interface is spared. Past that, a frame goes into its
 * bucket first, and is spared only if that is full: a made-up address has an empty one. */
#pragma once

#include "bpf/clock.h"
#include "bpf/feature/allow.h"
#include "bpf/feature/budget.h"
#include "bpf/parse/walk.h"
#include "bpf/table/key.h"

#define LB_LONGEST_SPARED_FRAME 256
/* 4,000 bytes a second for each kind, which is some sixty ARP frames. */
#define LB_SPARED_BYTE_COST (LB_SECOND / 4000)
#define LB_EQUAL_FRAMES_SHARE 8
#define LB_SENDERS_ON_AN_INTERFACE 4

LB_INLINE bool every_frame_may_spare(const struct lb_packet *packet)
{
	return packet->exempt != LB_EXEMPT_OTHER && packet->bytes <= LB_LONGEST_SPARED_FRAME;
}

/* In place of an Ethernet address, for the third budget. */
#define LB_ALL_SENDERS 1

LB_INLINE __u64 every_frame_sender(lb_memory memory, const struct lb_packet *packet, __u64 mac)
{
	return bits_stir(
		bits_stir(memory_hashing(memory)->keys[2] ^ mac) +
		((__u64)packet->ifindex << 16 | (__u64)packet->exempt << 8 | packet->direction));
}

LB_INLINE volatile __u64 *every_frame_kind_budget(lb_memory memory, __u64 sender)
{
	return &memory_control(memory)->kind_budgets[(bits_stir(sender) >> 32) % LB_FRAME_BUDGETS];
}

/* Charges both budgets if it returns true. `mac` is 0 for a limit that goes only by the interface,
 * where a guest must gain nothing by changing its address. */
LB_FUNCTION int every_frame_is_spared(lb_memory memory, const struct lb_packet *packet, __u64 mac)
{
	if (!memory || !packet || !every_frame_may_spare(packet))
		return false;

	__u64 sender = every_frame_sender(memory, packet, mac);
	__u64 frame = bits_stir(bits_stir(sender + packet->datagram + packet->icmp_type) ^
				packet->key.src.halves[1]);
	volatile struct lb_control *words = memory_control(memory);
	volatile __u64 *of_kind = every_frame_kind_budget(memory, sender);
	volatile __u64 *of_frame =
		&words->frame_budgets[(bits_stir(frame + packet->key.dst.halves[1]) >> 32) %
				      LB_FRAME_BUDGETS];
	__u64 now = clock_cached(memory), cost = packet->bytes * LB_SPARED_BYTE_COST;

	if (!budget_has_room(of_frame, now) || !budget_has_room(of_kind, now))
		return false;
	budget_charge(of_frame, now, cost * LB_EQUAL_FRAMES_SHARE);
	budget_charge(of_kind, now, cost);
	return true;
}

LB_FUNCTION int every_frame_is_spared_by_mac(lb_memory memory, const struct lb_packet *packet)
{
	if (!memory || !packet)
		return false;

	volatile __u64 *of_all =
		every_frame_kind_budget(memory, every_frame_sender(memory, packet, LB_ALL_SENDERS));

	if (!budget_has_room(of_all, clock_cached(memory)) ||
	    !every_frame_is_spared(memory, packet, ~key_mac_of(packet)))
		return false;
	budget_charge(of_all, clock_last(memory),
		      packet->bytes * LB_SPARED_BYTE_COST / LB_SENDERS_ON_AN_INTERFACE);
	return true;
}

/* For an exempt frame that a limit has refused. Under a rate of 0/s only customers count, since
 * every made-up address is refused there. */
LB_FUNCTION int every_frame_is_rescued(lb_memory memory, const struct lb_packet *packet,
				       const struct lb_limit *limit, const struct lb_step *step)
{
	return packet && limit && step && (limit->flags & LB_LIMIT_PER_MAC) &&
	       (step->terms.unit == LB_UNIT_BYTES ||
		(step->is_customer && (limit->flags & LB_LIMIT_FOR_MAC))) &&
	       every_frame_is_spared(memory, packet, ~key_mac_of(packet));
}

/* The limits that cover an exempt frame, unless it is spared or allowed. A frame without an IP
 * header meets no allow that asks about one. */
LB_INLINE __u64 every_frame_match(lb_memory memory, const struct lb_policy *policy,
				  struct lb_packet *packet)
{
	__u64 limits = policy->every_frame & policy->directions[packet->direction & 1];

	if (!limits)
		return 0;
	if (packet->key.family != LB_IPV6)
		packet->unread |= LB_UNREAD_NETWORK;
	if (limits & policy->limit_matcher.testing[LB_FIELD_MEMBER])
		limits &= match_member(memory, &policy->limit_matcher, packet->ifindex);
	return limits;
}

/* Leaves the limits that an exempt frame has to fit in lane->matched. */
LB_FUNCTION int every_frame_find_limits(lb_memory memory, const struct lb_policy *policy,
					struct lb_lane *lane)
{
	if (!memory || !policy || !lane)
		return 0;
	lane->matched = every_frame_match(memory, policy, &lane->packet);
	if ((lane->matched & ~policy->per_mac) && every_frame_is_spared(memory, &lane->packet, 0))
		lane->matched &= policy->per_mac;
	if ((lane->matched & policy->per_mac) &&
	    every_frame_is_spared_by_mac(memory, &lane->packet))
		lane->matched &= ~policy->per_mac;
	return 0;
}
