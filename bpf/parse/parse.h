/* Parsing reads the fields of the IP and transport headers into a struct lb_packet. This
 * file has the short way, which reads an everyday TCP or UDP frame in place. All others
 * go through walk.h. */
#pragma once

#include "bpf/platform.h"

#include <asm/byteorder.h>

#define LB_ETHERNET_BYTES 14
#define LB_VLAN_BYTES 4
#define LB_UDP_BYTES 8

#define LB_TYPE_IPV4 0x0800
#define LB_TYPE_IPV6 0x86dd
#define LB_TYPE_VLAN 0x8100

#define LB_PROTO_TCP 6
#define LB_PROTO_UDP 17

/* IPv4's first byte holds the version, and then the header's length in words of four bytes. */
#define LB_IPV4_NO_OPTIONS 0x45
#define LB_IPV4_MOST_OPTIONS 0x4f
#define LB_IPV4_MORE_FRAGMENTS 0x2000
#define LB_IPV4_FRAGMENT_OFFSET 0x1fff

#define LB_LONGEST_IP_PACKET 0xffffU
#define LB_MOST_SEGMENTS 0xffff

#define LB_BOTH_FAMILIES (1U << LB_IPV4 | 1U << LB_IPV6)

#ifdef __LITTLE_ENDIAN_BITFIELD
#define LB_SWAP16(value) __builtin_bswap16(value)
#else
#define LB_SWAP16(value) (value)
#endif

/* A header may lie at any address. */
#ifdef __bpf__
#define LB_WIRE
#else
#define LB_WIRE __attribute__((packed, may_alias))
#endif

struct LB_WIRE lb_vlan_tag {
	__u16 control;
	__u16 type;
};

struct LB_WIRE lb_ethernet {
	__u8 dst[LB_MAC_BYTES];
	__u8 src[LB_MAC_BYTES];
	__u16 type;
};

struct LB_WIRE lb_ipv4 {
	__u8 version_words;
	__u8 traffic_class;
	__u16 length;
	__u16 id;
	__u16 fragment;
	__u8 hops;
	__u8 proto;
	__u16 checksum;
	__u32 src;
	__u32 dst;
};

struct LB_WIRE lb_ipv6 {
	__u16 version_class;
	__u16 flow;
	__u16 payload_length;
	__u8 next;
	__u8 hops;
	__u64 src[2];
	__u64 dst[2];
};

struct LB_WIRE lb_ports {
	__u16 sport;
	__u16 dport;
};

/* As much of a TCP header as matters here. */
struct LB_WIRE lb_tcp {
	struct lb_ports ports;
	__u16 numbers[4];
	__u8 words;
	__u8 flags;
};

/* No match asks for the window, so a header that ends before it still counts as read. */
struct LB_WIRE lb_tcp_with_window {
	struct lb_tcp start;
	__u16 window;
};

LB_INLINE void parse_begin(const struct lb_frame *frame, struct lb_packet *packet)
{
	*packet = (struct lb_packet){
		.direction = frame->direction,
		.mark = frame->mark,
		.vlan = frame->has_stripped_vlan ? frame->stripped_vlan & (LB_VLANS - 1) : 0,
	};
}

LB_INLINE void parse_vlan(const struct lb_vlan_tag *tag, struct lb_packet *packet)
{
	packet->vlan = LB_SWAP16(tag->control) & (LB_VLANS - 1);
}

/* The key is stored in the whole words that it is read in: a CPU stalls on reading a word that
 * was just written in pieces. */
LB_INLINE void parse_ipv4(const struct lb_ipv4 *ip, struct lb_packet *packet)
{
	packet->key.src.halves[0] = (union lb_address){.words = {ip->src}}.halves[0];
	packet->key.dst.halves[0] = (union lb_address){.words = {ip->dst}}.halves[0];
	packet->key.rest = (struct lb_key){.family = LB_IPV4, .proto = ip->proto}.rest;
	packet->traffic_class = ip->traffic_class;
	packet->ttl = ip->hops;
	packet->length = LB_SWAP16(ip->length);
}

LB_INLINE void parse_ipv6(const struct lb_ipv6 *ip, struct lb_packet *packet)
{
	packet->key.src.halves[0] = ip->src[0];
	packet->key.src.halves[1] = ip->src[1];
	packet->key.dst.halves[0] = ip->dst[0];
	packet->key.dst.halves[1] = ip->dst[1];
	packet->key.rest = (struct lb_key){.family = LB_IPV6, .proto = ip->next}.rest;
	packet->traffic_class = (__u8)(LB_SWAP16(ip->version_class) >> 4);
	packet->ttl = ip->hops;
	packet->length = (__u16)bits_lesser(sizeof(*ip) + LB_SWAP16(ip->payload_length),
					    LB_LONGEST_IP_PACKET);
}

LB_INLINE void parse_ports(const struct lb_ports *ports, struct lb_packet *packet)
{
	struct lb_key key = {.sport = LB_SWAP16(ports->sport), .dport = LB_SWAP16(ports->dport)};

	packet->key.rest |= key.rest;
}

/* Returns the header's length. */
LB_INLINE __u32 parse_tcp(const struct lb_tcp *tcp, struct lb_packet *packet)
{
	packet->tcp_flags = tcp->flags;
	if (tcp->flags & LB_TCP_SYN)
		packet->kind = tcp->flags & LB_TCP_ACK ? LB_KIND_SYN_ACK : LB_KIND_SYN;
	return (__u32)(tcp->words >> 4) * 4;
}

LB_INLINE bool parse_common_transport(const struct lb_frame *frame, const __u8 *header,
				      __u32 offset, struct lb_packet *packet)
{
	if (packet->key.proto == LB_PROTO_UDP) {
		if (header + sizeof(struct lb_ports) > frame->end)
			return false;
		parse_ports((const struct lb_ports *)header, packet);
		packet->header_bytes = (__u16)(offset + LB_UDP_BYTES);
		return true;
	}
	if (packet->key.proto != LB_PROTO_TCP ||
	    header + sizeof(struct lb_tcp_with_window) > frame->end)
		return false;
	packet->tcp_window = LB_SWAP16(((const struct lb_tcp_with_window *)header)->window);
	parse_ports((const struct lb_ports *)header, packet);
	packet->header_bytes = (__u16)(offset + parse_tcp((const struct lb_tcp *)header, packet));
	return true;
}

/* The bytes of payload without which the common way cannot vouch for a transport header. */
LB_INLINE __u32 parse_common_minimum(__u8 proto)
{
	return proto == LB_PROTO_UDP ? sizeof(struct lb_ports) : sizeof(struct lb_tcp_with_window);
}

LB_INLINE bool parse_common_network(const struct lb_frame *frame, __u32 offset, __u16 type,
				    __u32 families, struct lb_packet *packet)
{
	const struct lb_ipv4 *ipv4 = (const struct lb_ipv4 *)(frame->data + offset);
	const struct lb_ipv6 *ipv6 = (const struct lb_ipv6 *)(frame->data + offset);

	packet->network_offset = (__u16)offset;
	if ((families & 1U << LB_IPV4) && type == LB_SWAP16(LB_TYPE_IPV4)) {
		if ((const __u8 *)(ipv4 + 1) > frame->end ||
		    ipv4->version_words != LB_IPV4_NO_OPTIONS ||
		    (ipv4->fragment &
		     LB_SWAP16(LB_IPV4_MORE_FRAGMENTS | LB_IPV4_FRAGMENT_OFFSET)) ||
		    LB_SWAP16(ipv4->length) < sizeof(*ipv4) + parse_common_minimum(ipv4->proto))
			return false;
		parse_ipv4(ipv4, packet);
		packet->bytes = offset + LB_SWAP16(ipv4->length);
		return parse_common_transport(frame, (const __u8 *)(ipv4 + 1),
					      offset + (__u32)sizeof(*ipv4), packet);
	}
	if (!(families & 1U << LB_IPV6) || type != LB_SWAP16(LB_TYPE_IPV6) ||
	    (const __u8 *)(ipv6 + 1) > frame->end || LB_SWAP16(ipv6->version_class) >> 12 != 6 ||
	    LB_SWAP16(ipv6->payload_length) < parse_common_minimum(ipv6->next))
		return false;
	parse_ipv6(ipv6, packet);
	packet->bytes = offset + (__u32)sizeof(*ipv6) + LB_SWAP16(ipv6->payload_length);
	return parse_common_transport(frame, (const __u8 *)(ipv6 + 1),
				      offset + (__u32)sizeof(*ipv6), packet);
}

/* Reads TCP or UDP straight after the IP header, behind one VLAN tag at most, in place. For all
 * other frames it returns false, and walk_frame() must start afresh. It leaves the end of the
 * IP packet in packet->bytes. `families` has a bit for each that it should read. */
LB_INLINE bool parse_common(const struct lb_frame *frame, __u32 families, struct lb_packet *packet)
{
	const struct lb_ethernet *ethernet = (const struct lb_ethernet *)frame->data;
	const struct lb_vlan_tag *tag = (const struct lb_vlan_tag *)(ethernet + 1);
	__u32 offset = LB_ETHERNET_BYTES;
	__u16 type;

	parse_begin(frame, packet);
	if ((const __u8 *)(tag + 1) > frame->end)
		return false;
	type = ethernet->type;
	if (!frame->has_ethernet) {
		offset = 0;
		type = frame->data[0] >> 4 == 4 ? LB_SWAP16(LB_TYPE_IPV4) : LB_SWAP16(LB_TYPE_IPV6);
	} else if (LB_UNLIKELY(type == LB_SWAP16(LB_TYPE_VLAN)) && !frame->has_stripped_vlan) {
		parse_vlan(tag, packet);
		offset += LB_VLAN_BYTES;
		type = tag->type;
	}
	return parse_common_network(frame, offset, type, families, packet);
}

/* With a tag that the device has stripped. */
LB_INLINE __u32 parse_bytes_on_wire(const struct lb_frame *frame)
{
	return frame->length + (frame->has_stripped_vlan ? LB_VLAN_BYTES : 0);
}

/* The neighbour is the source of a frame that arrives, and the destination of one that leaves. */
LB_INLINE void parse_mac(const struct lb_frame *frame, struct lb_packet *packet)
{
	const struct lb_ethernet *ethernet = (const struct lb_ethernet *)frame->data;

	if (frame->has_ethernet && (const __u8 *)(ethernet + 1) <= frame->end)
		__builtin_memcpy(packet->mac,
				 frame->direction == LB_INGRESS ? ethernet->src : ethernet->dst,
				 LB_MAC_BYTES);
}

/* Counts a super-packet as its segments, each with a copy of the headers. */
LB_INLINE void parse_size(const struct lb_frame *frame, struct lb_packet *packet)
{
	__u32 tag = frame->has_stripped_vlan ? LB_VLAN_BYTES : 0;
	__u32 headers = packet->header_bytes;
	__u32 segments = frame->segments;

	packet->segments = 1;
	packet->bytes = packet->segment_bytes = parse_bytes_on_wire(frame);
	/* The IP header of a packet of over 64 KiB states a length of zero. */
	if (LB_UNLIKELY(frame->length > LB_LONGEST_IP_PACKET + packet->network_offset))
		packet->length = LB_LONGEST_IP_PACKET;
	if (LB_LIKELY(!frame->segment_size) || frame->length <= headers + frame->segment_size)
		return;
	if (!segments)
		segments =
			(frame->length - headers + frame->segment_size - 1) / frame->segment_size;
	if (segments > LB_MOST_SEGMENTS)
		segments = LB_MOST_SEGMENTS;
	packet->segments = segments;
	packet->bytes += (segments - 1) * (headers + tag);
	packet->segment_bytes = headers + tag + frame->segment_size;
	if (headers)
		packet->length =
			(__u16)bits_min(headers - packet->network_offset + frame->segment_size,
					LB_LONGEST_IP_PACKET);
}
