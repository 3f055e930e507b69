/* A host that loses DHCP loses its addresses. Lists of bogons cover 0.0.0.0, link-local addresses
 * and many providers' DHCP servers, so neither a blocked list nor a manual ban drops it. It still
 * meets every other limit, since anyone can choose these ports. */
#pragma once

#include "bpf/parse/walk.h"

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

LB_FUNCTION int dhcp_is_on_link(const struct lb_packet *packet)
{
	if (!packet || packet->key.proto != LB_PROTO_UDP || packet->unread)
		return false;
	return packet->key.family == LB_IPV4 ? dhcp_is_ipv4(packet) : dhcp_is_ipv6(&packet->key);
}
