/* The walk is the parser's long way, which reads any frame: VLAN tags, MPLS labels, IP options,
 * extension headers and fragments. It copies each header out, so it also reads those that are not
 * in the frame's first buffer. */
#pragma once

#include "bpf/parse/parse.h"

/* How many VLAN tags, MPLS labels and IPv6 extension headers it sees through, of each. */
#define LB_WALK_DEPTH 8

#define LB_TYPE_QINQ 0x88a8
#define LB_TYPE_OLD_QINQ 0x9100
#define LB_TYPE_PPPOE 0x8864
#define LB_TYPE_MPLS 0x8847
#define LB_TYPE_MPLS_MULTICAST 0x8848
#define LB_TYPE_ARP 0x0806
#define LB_TYPE_SLOW 0x8809 /* LACP and its relatives */
#define LB_TYPE_PPPOE_DISCOVERY 0x8863
#define LB_TYPE_EAPOL 0x888e
#define LB_TYPE_LLDP 0x88cc
#define LB_TYPE_ETHERNET 0x6558
/* A type of up to this is the length of an LLC frame. A longer one has the type below. */
#define LB_LONGEST_LLC 1500
#define LB_TYPE_JUMBO_LLC 0x8870
/* Not on the wire: what a step of the walk returns when it cannot name the next header. */
#define LB_TYPE_OTHER 0x10000U
#define LB_TYPE_UNREAD 0x10001U
#define LB_TYPE_EITHER_IP 0x10002U

#define LB_PROTO_HOP_BY_HOP 0
#define LB_PROTO_ICMP 1
#define LB_PROTO_DCCP 33
#define LB_PROTO_ROUTING 43
#define LB_PROTO_FRAGMENT 44
#define LB_PROTO_AH 51
#define LB_PROTO_ICMPV6 58
#define LB_PROTO_OPTIONS 60
#define LB_PROTO_SCTP 132
#define LB_PROTO_UDP_LITE 136

/* The first three 16-bit words of a SNAP header. */
#define LB_SNAP_ADDRESSES 0xaaaa
#define LB_SNAP_CONTROL 0x0300
#define LB_SNAP_802_1H 0x00f8

#define LB_PPP_IPV4 0x0021
#define LB_PPP_IPV6 0x0057
#define LB_PPP_MPLS 0x0281
#define LB_PPP_MPLS_MULTICAST 0x0283

/* How ARP for IPv4 begins: the protocol and the two addresses' lengths follow the hardware's type.
 * LACP begins with its subtype, a version, and the type and length of its first part. */
#define LB_ARP_FOR_IPV4 0x08000604ULL
#define LB_LACP_START 0x01000114ULL
#define LB_LACP_VERSION 0x00ff0000ULL
/* As long as ARP. */
#define LB_HASHED_FRAME_START 28

/* The ICMPv6 types of MLD, and those of neighbour discovery. */
#define LB_MLD_QUERY 130
#define LB_MLD_DONE 132
#define LB_MLD2_REPORT 143
#define LB_ND_ROUTER_SOLICITATION 133
#define LB_ND_REDIRECT 137
#define LB_ND_HOP_LIMIT 255

/* A cursor's end until the IP header has given the packet's length. */
#define LB_END_UNKNOWN 0x7fffffff

#define LB_UNREAD_NETWORK (LB_ALL_FIELDS & ~lb_fields_in(LB_IN_FRAME))
#define LB_UNREAD_TRANSPORT (LB_UNREAD_NETWORK & ~lb_fields_in(LB_IN_IP))

/* Copies bytes out of a frame; false if it is too short. */
typedef bool lb_reader(void *source, __u32 offset, void *to, __u32 size);

struct lb_cursor {
	void *source;
	__u32 offset;
	__u32 end;    /* of the IP packet: Ethernet padding must not pass for a header */
	bool on_link; /* nothing so far suggests that it was routed here */
};

LB_INLINE bool walk_peek(lb_reader *read, const struct lb_cursor *at, void *to, __u32 size)
{
	return at->offset + size <= at->end && read(at->source, at->offset, to, size);
}

LB_INLINE __u32 walk_ip_version(lb_reader *read, const struct lb_cursor *at)
{
	__u8 first;

	if (!walk_peek(read, at, &first, sizeof(first)))
		return LB_TYPE_UNREAD;
	return first >> 4 == 4 ? LB_TYPE_IPV4 : first >> 4 == 6 ? LB_TYPE_IPV6 : LB_TYPE_OTHER;
}

LB_INLINE bool walk_is_tag(__u32 type)
{
	return type == LB_TYPE_VLAN || type == LB_TYPE_QINQ || type == LB_TYPE_OLD_QINQ;
}

LB_INLINE __u32 walk_ethernet(lb_reader *read, struct lb_cursor *at, bool has_stripped_vlan,
			      struct lb_packet *packet)
{
	struct lb_vlan_tag tag;

	/* The frame's own type lies where a tag's would, if one ended with the header. */
	at->offset = LB_ETHERNET_BYTES - LB_VLAN_BYTES;
	LB_NO_UNROLL
	for (__u64 tags = 0; tags <= LB_WALK_DEPTH; tags++) {
		bool outermost = tags <= 1 && !has_stripped_vlan;

		if (!walk_peek(read, at, &tag, sizeof(tag))) {
			packet->unread |= outermost ? 1U << LB_FIELD_VLAN : 0;
			return LB_TYPE_UNREAD;
		}
		if (outermost && tags)
			parse_vlan(&tag, packet);
		at->offset += LB_VLAN_BYTES;

		__u32 type = LB_SWAP16(tag.type);

		if (!walk_is_tag(type))
			return type;
	}
	return LB_TYPE_UNREAD;
}

/* A SNAP header holds an Ethernet type if it names no vendor (RFC 1042), or 802.1H's 0000f8. Linux
 * takes no IP in this form itself, but bridges it to systems that do. */
LB_INLINE __u32 walk_llc(lb_reader *read, struct lb_cursor *at)
{
	__u16 header[4];

	/* Other LLC frames can be shorter than a SNAP header. */
	if (walk_peek(read, at, header, sizeof(*header)) && header[0] != LB_SNAP_ADDRESSES)
		return LB_TYPE_OTHER;
	if (!walk_peek(read, at, header, sizeof(header)))
		return LB_TYPE_UNREAD;
	if (header[1] != LB_SWAP16(LB_SNAP_CONTROL) ||
	    (header[2] && header[2] != LB_SWAP16(LB_SNAP_802_1H)))
		return LB_TYPE_OTHER;
	at->offset += sizeof(header);
	return walk_is_tag(LB_SWAP16(header[3])) ? LB_TYPE_UNREAD : LB_SWAP16(header[3]);
}

LB_INLINE __u32 walk_pppoe(lb_reader *read, struct lb_cursor *at)
{
	__u8 header[8];
	__u32 protocol;

	if (!walk_peek(read, at, header, sizeof(header)))
		return LB_TYPE_UNREAD;
	/* An odd first byte is the whole of a compressed protocol field. */
	protocol = header[6] & 1 ? header[6] : (__u32)header[6] << 8 | header[7];
	at->offset += 8 - (header[6] & 1U);
	if (protocol == LB_PPP_IPV4)
		return LB_TYPE_IPV4;
	if (protocol == LB_PPP_IPV6)
		return LB_TYPE_IPV6;
	return protocol == LB_PPP_MPLS || protocol == LB_PPP_MPLS_MULTICAST ? LB_TYPE_MPLS
									    : LB_TYPE_OTHER;
}

LB_INLINE bool walk_is_mpls(__u32 type)
{
	return type == LB_TYPE_MPLS || type == LB_TYPE_MPLS_MULTICAST;
}

LB_INLINE __u32 walk_mpls(lb_reader *read, struct lb_cursor *at)
{
	__u8 label[4];

	/* A label-switched packet can cross routers with its hop limit untouched. */
	at->on_link = false;
	LB_NO_UNROLL
	for (__u64 labels = 0; labels < LB_WALK_DEPTH; labels++) {
		if (!walk_peek(read, at, label, sizeof(label)))
			break;
		at->offset += sizeof(label);
		if (label[2] & 1)
			return walk_ip_version(read, at);
	}
	return LB_TYPE_UNREAD;
}

LB_INLINE void walk_icmp(lb_reader *read, const struct lb_cursor *at, struct lb_packet *packet)
{
	__u8 type;

	if (walk_peek(read, at, &type, sizeof(type)))
		packet->icmp_type = type;
	else
		packet->unread |= lb_fields_in(LB_IN_ICMP);
}

LB_INLINE void walk_transport(lb_reader *read, const struct lb_cursor *at, struct lb_packet *packet)
{
	__u8 proto = packet->key.proto;
	struct lb_tcp_with_window tcp;

	packet->header_bytes = (__u16)(at->offset + LB_UDP_BYTES);
	if (proto == LB_PROTO_ICMP || proto == LB_PROTO_ICMPV6)
		walk_icmp(read, at, packet);
	if (proto != LB_PROTO_TCP && proto != LB_PROTO_UDP && proto != LB_PROTO_SCTP &&
	    proto != LB_PROTO_DCCP && proto != LB_PROTO_UDP_LITE)
		return;
	if (walk_peek(read, at, &tcp.start.ports, sizeof(tcp.start.ports)))
		parse_ports(&tcp.start.ports, packet);
	else
		packet->unread |= LB_PORT_FIELDS;
	if (proto != LB_PROTO_TCP)
		return;
	if (walk_peek(read, at, &tcp, sizeof(tcp))) {
		packet->tcp_window = LB_SWAP16(tcp.window);
	} else if (!walk_peek(read, at, &tcp.start, sizeof(tcp.start))) {
		packet->unread |= lb_fields_in(LB_IN_TCP);
		return;
	}
	packet->header_bytes = (__u16)(at->offset + parse_tcp(&tcp.start, packet));
}

LB_INLINE void walk_ipv4(lb_reader *read, struct lb_cursor *at, struct lb_packet *packet)
{
	struct lb_ipv4 ip;

	if (!walk_peek(read, at, &ip, sizeof(ip)) || ip.version_words < LB_IPV4_NO_OPTIONS ||
	    ip.version_words > LB_IPV4_MOST_OPTIONS) {
		packet->unread |= LB_UNREAD_NETWORK;
		return;
	}
	parse_ipv4(&ip, packet);
	packet->datagram = ip.id;
	if (LB_SWAP16(ip.fragment) & LB_IPV4_FRAGMENT_OFFSET) {
		packet->kind = LB_KIND_FRAGMENT;
		return;
	}
	packet->is_first_fragment = (LB_SWAP16(ip.fragment) / LB_IPV4_MORE_FRAGMENTS) & 1;
	/* A super-packet of over 64 KiB has a length of zero. */
	if (ip.length)
		at->end = at->offset + LB_SWAP16(ip.length);
	at->offset += (ip.version_words & 0xfU) * 4;
	walk_transport(read, at, packet);
}

LB_INLINE bool walk_is_extension(__u8 proto)
{
	return proto == LB_PROTO_HOP_BY_HOP || proto == LB_PROTO_ROUTING ||
	       proto == LB_PROTO_FRAGMENT || proto == LB_PROTO_AH || proto == LB_PROTO_OPTIONS;
}

LB_INLINE bool walk_extension(lb_reader *read, struct lb_cursor *at, struct lb_packet *packet)
{
	__u8 proto = packet->key.proto;
	__u8 header[4];

	if (!walk_is_extension(proto) || packet->kind == LB_KIND_FRAGMENT ||
	    !walk_peek(read, at, header, sizeof(header)))
		return false;
	packet->key.proto = header[0];
	at->on_link &= proto == LB_PROTO_HOP_BY_HOP;
	at->offset += 4;
	if (proto != LB_PROTO_FRAGMENT) {
		at->offset += header[1] * (proto == LB_PROTO_AH ? 4U : 8U);
	} else {
		walk_peek(read, at, &packet->datagram, sizeof(packet->datagram));
		if (header[2] || header[3] >> 3)
			packet->kind = LB_KIND_FRAGMENT;
		packet->is_first_fragment = packet->kind != LB_KIND_FRAGMENT && (header[3] & 1);
	}
	at->offset += 4;
	return true;
}

/* Returns whether a transport header follows. Unrolled, because clang lays this loop out in a
 * way that the verifier of Linux 6.1 rejects. */
LB_INLINE bool walk_extensions(lb_reader *read, struct lb_cursor *at, struct lb_packet *packet)
{
	LB_UNROLL
	for (__u32 depth = 0; depth < LB_WALK_DEPTH; depth++)
		if (!walk_extension(read, at, packet))
			break;

	bool is_fragment = packet->kind == LB_KIND_FRAGMENT;

	if (!walk_is_extension(packet->key.proto))
		return !is_fragment;
	packet->key.proto = 0;
	packet->unread |= is_fragment ? 1U << LB_FIELD_PROTO : LB_UNREAD_TRANSPORT;
	return false;
}

/* Neighbour discovery arrives with a hop limit that no router can have left, and MLD comes from
 * an address that no router forwards. */
LB_INLINE enum lb_exempt walk_link_control(const struct lb_key *key, __u8 hops, __u8 type)
{
	bool link_local = key->src.bytes[0] == 0xfe && (key->src.bytes[1] & 0xc0) == 0x80;
	bool unspecified = !(key->src.halves[0] | key->src.halves[1]);

	if (type >= LB_ND_ROUTER_SOLICITATION && type <= LB_ND_REDIRECT)
		return hops == LB_ND_HOP_LIMIT ? LB_EXEMPT_DISCOVERY : LB_NOT_EXEMPT;
	return ((type >= LB_MLD_QUERY && type <= LB_MLD_DONE) || type == LB_MLD2_REPORT) &&
			       hops == 1 && (link_local || unspecified)
		       ? LB_EXEMPT_CONTROL
		       : LB_NOT_EXEMPT;
}

LB_INLINE void walk_ipv6(lb_reader *read, struct lb_cursor *at, struct lb_packet *packet)
{
	struct lb_ipv6 ip;

	if (!walk_peek(read, at, &ip, sizeof(ip)) || LB_SWAP16(ip.version_class) >> 12 != 6) {
		packet->unread |= LB_UNREAD_NETWORK;
		return;
	}
	parse_ipv6(&ip, packet);
	at->offset += sizeof(ip);
	if (ip.payload_length)
		at->end = at->offset + LB_SWAP16(ip.payload_length);
	if (!walk_extensions(read, at, packet))
		return;
	walk_transport(read, at, packet);
	if (packet->key.proto == LB_PROTO_ICMPV6 && at->on_link)
		packet->exempt =
			(__u8)walk_link_control(&packet->key, packet->ttl, packet->icmp_type);
}

LB_INLINE __u32 walk_first_header(bool has_ethernet)
{
	return has_ethernet ? LB_TYPE_ETHERNET : LB_TYPE_EITHER_IP;
}

/* Takes the type of the frame's first header. Returns that of the network header, and leaves its
 * offset in the packet. */
LB_INLINE __u32 walk_link(lb_reader *read, struct lb_cursor *at, __u32 type, bool has_stripped_vlan,
			  struct lb_packet *packet)
{
	if (type == LB_TYPE_ETHERNET)
		type = walk_ethernet(read, at, has_stripped_vlan, packet);
	else if (type == LB_TYPE_EITHER_IP)
		type = walk_ip_version(read, at);
	if (type <= LB_LONGEST_LLC || type == LB_TYPE_JUMBO_LLC)
		type = walk_llc(read, at);
	if (type == LB_TYPE_PPPOE)
		type = walk_pppoe(read, at);
	if (walk_is_mpls(type))
		type = walk_mpls(read, at);
	packet->network_offset = (__u16)at->offset;
	return type;
}

/* `start` is the first eight bytes after the link's header, as a number. LB_TYPE_OTHER is LLC, as
 * in STP, or PPP's own protocols. */
LB_INLINE enum lb_exempt walk_kind_of_frame(__u32 type, __u64 start)
{
	if (type == LB_TYPE_ARP && (__u32)(start >> 16) == LB_ARP_FOR_IPV4)
		return LB_EXEMPT_ARP;
	if (type == LB_TYPE_SLOW && (start >> 32 & ~LB_LACP_VERSION) == LB_LACP_START)
		return LB_EXEMPT_LACP;
	return type == LB_TYPE_SLOW || type == LB_TYPE_PPPOE_DISCOVERY || type == LB_TYPE_EAPOL ||
			       type == LB_TYPE_LLDP || type == LB_TYPE_OTHER
		       ? LB_EXEMPT_CONTROL
		       : LB_EXEMPT_OTHER;
}

/* A frame that is shorter than ARP is taken to begin with zeroes. */
LB_INLINE void walk_other(lb_reader *read, const struct lb_cursor *at, __u32 type,
			  struct lb_packet *packet)
{
	__u64 start[4] = {0};

	walk_peek(read, at, start, LB_HASHED_FRAME_START);
	packet->exempt = (__u8)walk_kind_of_frame(type, LB_SWAP64(start[0]));
	packet->datagram =
		(__u32)(bits_stir(bits_stir(bits_stir(bits_stir(start[0]) + start[1]) + start[2]) +
				  start[3]) >>
			32);
}

/* Takes a packet fresh from parse_begin(). */
LB_INLINE void walk_frame(lb_reader *read, void *source, __u32 first_header, bool has_stripped_vlan,
			  struct lb_packet *packet)
{
	struct lb_cursor at = {.source = source, .end = LB_END_UNKNOWN, .on_link = true};
	__u32 type = walk_link(read, &at, first_header, has_stripped_vlan, packet);

	/* Read back, so that the verifier takes the rest once and not once for each offset. */
	at.offset = LB_READ(packet->network_offset);
	if (type == LB_TYPE_IPV4)
		walk_ipv4(read, &at, packet);
	else if (type == LB_TYPE_IPV6)
		walk_ipv6(read, &at, packet);
	else if (type == LB_TYPE_UNREAD)
		packet->unread |= LB_UNREAD_NETWORK;
	else
		walk_other(read, &at, type, packet);
}
