/* An answer is made in a draft: the start of the frame is copied to the lane, turned round and
 * rewritten there, and the hook copies it back. The link's header stays as it came, with its tags,
 * so the answer leaves the way that the packet arrived. */
#pragma once

#include "bpf/parse/walk.h"
#include "bpf/proof/options.h"

#define LB_MAC_BYTES 6
#define LB_LONGEST_LINK_HEADER (LB_ETHERNET_BYTES + 2 * LB_VLAN_BYTES)
#define LB_SHORTEST_ETHERNET_FRAME 60
#define LB_IPV4_DO_NOT_FRAGMENT 0x4000
#define LB_ANSWER_HOPS 64

LB_INLINE void *draft_transport(struct lb_draft *draft)
{
	return draft->bytes + LB_DRAFT_HEADERS;
}

LB_INLINE struct lb_ipv4 *draft_ipv4(struct lb_draft *draft)
{
	return (struct lb_ipv4 *)draft_transport(draft) - 1;
}

LB_INLINE struct lb_ipv6 *draft_ipv6(struct lb_draft *draft)
{
	return (struct lb_ipv6 *)draft_transport(draft) - 1;
}

LB_INLINE __u8 *draft_frame(struct lb_draft *draft)
{
	__u64 start = LB_DRAFT_HEADERS - draft->header_bytes;

	LB_OPAQUE(start);
	return draft->bytes + start % LB_DRAFT_HEADERS;
}

LB_INLINE __u32 draft_ip_bytes(const struct lb_packet *packet)
{
	return packet->key.family == LB_IPV4 ? sizeof(struct lb_ipv4) : sizeof(struct lb_ipv6);
}

/* Calls `copy`, which is an lb_reader or its like, for the frame's first bytes. In this form the
 * verifier sees that they are at least one, and fit. */
LB_INLINE bool draft_copy(lb_reader *copy, void *context, struct lb_draft *draft, __u64 size)
{
	size--;
	LB_OPAQUE(size);
	return size < LB_DRAFT_HEADERS + LB_DRAFT_TRANSPORT &&
	       copy(context, 0, draft_frame(draft), (__u32)size + 1);
}

/* Whether the IP header follows a link header at once, and not PPPoE or MPLS. */
LB_INLINE bool draft_has_plain_link(struct lb_draft *draft, const struct lb_packet *packet)
{
	if (!packet->network_offset)
		return true;
	if (packet->key.family == LB_IPV4)
		return ((const __u16 *)draft_ipv4(draft))[-1] == LB_SWAP16(LB_TYPE_IPV4);
	return ((const __u16 *)draft_ipv6(draft))[-1] == LB_SWAP16(LB_TYPE_IPV6);
}

/* Whether the TCP or UDP header follows the IP header at once, in a packet that is whole. */
LB_INLINE bool draft_has_plain_ip(struct lb_draft *draft, const struct lb_packet *packet)
{
	if (packet->unread || packet->is_first_fragment || packet->kind == LB_KIND_FRAGMENT)
		return false;
	return packet->key.family == LB_IPV4
		       ? draft_ipv4(draft)->version_words == LB_IPV4_NO_OPTIONS
		       : draft_ipv6(draft)->next == packet->key.proto;
}

/* Copies the headers, and up to `most` bytes from the TCP or UDP header on. Returns false if no
 * packet on this kind of link can be answered. If only this packet cannot, which its sender may
 * have chosen, it returns true and leaves transport_bytes at 0. */
LB_INLINE bool draft_load(lb_reader *read, void *source, const struct lb_packet *packet, __u32 most,
			  struct lb_draft *draft)
{
	__u32 ip_bytes = draft_ip_bytes(packet);
	__u64 transport = bits_min(bits_max(packet->length, ip_bytes) - ip_bytes, most);

	draft->transport_bytes = 0;
	if (packet->network_offset > LB_LONGEST_LINK_HEADER)
		return false;
	draft->header_bytes = (__u16)(packet->network_offset + ip_bytes);
	if (!draft_copy(read, source, draft, draft->header_bytes + transport))
		return true;
	if (!draft_has_plain_link(draft, packet))
		return false;
	if (draft_has_plain_ip(draft, packet))
		draft->transport_bytes = (__u16)transport;
	return true;
}

LB_INLINE bool draft_has_tcp_header(struct lb_draft *draft)
{
	const struct lb_tcp_header *tcp = draft_transport(draft);

	return tcp->words >> 4 >= LB_TCP_BYTES / 4 &&
	       draft->transport_bytes >= LB_TCP_BYTES + options_length(tcp);
}

/* The one's complement sum of the 16-bit words that were added up. */
LB_INLINE __u16 draft_fold(__u64 sum)
{
	sum = (sum & 0xffffffff) + (sum >> 32);
	sum = (sum & 0xffff) + (sum >> 16);
	sum = (sum & 0xffff) + (sum >> 16);
	return (__u16)(sum + (sum >> 16));
}

struct LB_WIRE lb_words {
	__u32 words[(LB_DRAFT_TRANSPORT + 3) / 4];
};

LB_INLINE __u64 draft_sum(const void *start, __u32 words)
{
	__u64 sum = 0;

	LB_UNROLL
	for (__u32 i = 0; i < words; i++) {
		sum += ((const struct lb_words *)start)->words[i];
		LB_OPAQUE(sum);
	}
	return sum;
}

/* Returns the sum of the addresses. */
LB_INLINE __u64 draft_turn_ipv4(struct lb_ipv4 *ip, const struct lb_key *key, __u16 length)
{
	*ip = (struct lb_ipv4){.version_words = LB_IPV4_NO_OPTIONS,
			       .length = LB_SWAP16((__u16)(sizeof(*ip) + length)),
			       .fragment = LB_SWAP16(LB_IPV4_DO_NOT_FRAGMENT),
			       .hops = LB_ANSWER_HOPS,
			       .proto = key->proto,
			       .src = key->dst.words[0],
			       .dst = key->src.words[0]};
	ip->checksum = (__u16)~draft_fold(draft_sum(ip, sizeof(*ip) / 4));
	return (__u64)key->src.words[0] + key->dst.words[0];
}

LB_INLINE __u64 draft_turn_ipv6(struct lb_ipv6 *ip, const struct lb_key *key, __u16 length)
{
	ip->version_class = LB_SWAP16(6 << 12);
	ip->flow = 0;
	ip->payload_length = LB_SWAP16(length);
	ip->hops = LB_ANSWER_HOPS;
	ip->src[0] = key->dst.halves[0];
	ip->src[1] = key->dst.halves[1];
	ip->dst[0] = key->src.halves[0];
	ip->dst[1] = key->src.halves[1];
	return draft_sum(&key->src, 4) + draft_sum(&key->dst, 4);
}

struct LB_WIRE lb_mac {
	__u16 words[LB_MAC_BYTES / 2];
};

LB_INLINE void draft_turn_link(struct lb_draft *draft)
{
	struct lb_mac *macs = (struct lb_mac *)draft_frame(draft), to = macs[0];

	macs[0] = macs[1];
	macs[1] = to;
}

/* Addresses the answer, whose TCP or UDP part is written and has transport_bytes. Returns the
 * checksum of that part, whose own field must be 0. */
LB_FUNCTION __u32 draft_finish(struct lb_draft *draft, const struct lb_packet *packet)
{
	if (!draft || !packet)
		return 0;

	const struct lb_key *key = &packet->key;
	struct lb_words *transport = draft_transport(draft);
	__u64 length = draft->transport_bytes;

	LB_OPAQUE(length);
	if (length > LB_DRAFT_TRANSPORT)
		return 0;
	/* For the checksum's last word, and for the padding of a short frame. */
	__builtin_memset((__u8 *)transport + length, 0, 8);
	*(struct lb_ports *)transport =
		(struct lb_ports){LB_SWAP16(key->dport), LB_SWAP16(key->sport)};
	draft->frame_bytes = (__u16)(draft->header_bytes + length);
	if (packet->network_offset) {
		draft_turn_link(draft);
		draft->frame_bytes = (__u16)bits_max(
			draft->frame_bytes, bits_min(packet->bytes, LB_SHORTEST_ETHERNET_FRAME));
	}

	__u64 sum = key->family == LB_IPV4 ? draft_turn_ipv4(draft_ipv4(draft), key, (__u16)length)
					   : draft_turn_ipv6(draft_ipv6(draft), key, (__u16)length);

	sum += LB_SWAP16((__u16)(key->proto + length));
	draft->pseudo_sum = draft_fold(sum);
	LB_NO_UNROLL
	for (__u64 i = 0; i < sizeof(*transport) / 4 && 4 * i < LB_READ(draft->transport_bytes);
	     i++)
		sum += transport->words[i];
	/* In UDP, 0 would mean that there is none. */
	return (__u16)~draft_fold(sum) ?: 0xffff;
}
