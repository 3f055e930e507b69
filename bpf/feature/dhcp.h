/* A host that loses DHCP loses its addresses. Lists of bogons cover 0.0.0.0, link-local addresses
 * and many providers' DHCP servers. A limit may ban a gateway, or the address 0.0.0.0 that all new
 * clients share. So neither a blocked list nor a ban drops DHCP. Anyone can choose these ports, so
 * it still meets every other limit, and only so much is spared. Sources are hashed to separate
 * budgets, so that one that floods does not starve the real server. */
#pragma once

#include "bpf/clock.h"
#include "bpf/feature/budget.h"
#include "bpf/parse/walk.h"

#define LB_DHCP_COST (LB_SECOND / 50) /* of a packet, and again of each LB_DHCP_BYTES in it */
#define LB_DHCP_BYTES 1024

/* A packet may meet several, and must not pay twice from one budget. */
enum lb_dhcp_barrier {
	LB_DHCP_PAST_LIST = 0,
	LB_DHCP_PAST_BAN = 2, /* the direction is added */
	LB_DHCP_PAST_LIMITS_BAN = 4,
};

LB_INLINE bool dhcp_is_link_local(const union lb_address *address)
{
	return address->bytes[0] == 0xfe && (address->bytes[1] & 0xc0) == 0x80;
}

/* A request from the link is a broadcast, or has a TTL that systems begin with. No such test fits
 * the replies: servers use all kinds of TTL, and answer to the address that they are offering. */
LB_INLINE bool dhcp_is_ipv4(const struct lb_packet *packet)
{
	const struct lb_key *key = &packet->key;

	if (key->sport == LB_DHCP_SERVER)
		return key->dport == LB_DHCP_CLIENT;
	return key->sport == LB_DHCP_CLIENT && key->dport == LB_DHCP_SERVER &&
	       (key->dst.words[0] == ~0U || packet->ttl == 64 || packet->ttl == 128 ||
		packet->ttl == 255);
}

/* Clients use their link-local address, which no router forwards. */
LB_INLINE bool dhcp_is_ipv6(const struct lb_key *key)
{
	if (key->dport == LB_DHCP6_SERVER)
		return dhcp_is_link_local(&key->src);
	return key->dport == LB_DHCP6_CLIENT && dhcp_is_link_local(&key->dst);
}

/* False for most packets that are not DHCP, at the cost of reading one field. */
LB_INLINE bool dhcp_is_possible(const struct lb_packet *packet)
{
	return (__u16)(packet->key.dport - LB_DHCP_SERVER) <= 1 ||
	       (__u16)(packet->key.dport - LB_DHCP6_CLIENT) <= 1;
}

LB_INLINE bool dhcp_is_on_link(const struct lb_packet *packet)
{
	if (packet->key.proto != LB_PROTO_UDP || packet->unread)
		return false;
	return packet->key.family == LB_IPV4 ? dhcp_is_ipv4(packet) : dhcp_is_ipv6(&packet->key);
}

/* Charges the source's budget if it returns true. */
LB_FUNCTION int dhcp_is_spared(lb_memory memory, const struct lb_packet *packet, __u64 barrier)
{
	if (!memory || !packet || !dhcp_is_on_link(packet))
		return false;

	__u64 now = clock_cached(memory);
	__u64 hash = bits_stir(memory_hashing(memory)->keys[2] ^ packet->key.src.halves[0]);

	hash = bits_stir(bits_stir(hash ^ packet->key.src.halves[1])) >> 32;

	volatile __u64 *spent_until =
		&memory_control(memory)
			 ->dhcp_budgets[(hash + barrier + packet->direction) % LB_DHCP_BUDGETS];

	if (!budget_has_room(spent_until, now))
		return false;
	budget_charge(spent_until, now,
		      (__u64)(packet->segments + packet->bytes / LB_DHCP_BYTES) * LB_DHCP_COST);
	return true;
}
