/* A packet's standing says whether anything here waits for it, which is what --unsolicited tests.
 * The kernel's own tables of sockets and of connections are asked, so no connection is too old or
 * too quiet to be known, and a flood adds to no table. Any doubt counts for the packet. */
#pragma once

#include "bpf/parse/walk.h"
#include "bpf/sockets.h"
#include "bpf/standing/known.h"
#include "bpf/standing/notes.h"

#define LB_AF_INET 2
#define LB_AF_INET6 10
#define LB_BARE_TCP_BYTES 20

LB_INLINE bool standing_can_be_told(const struct lb_packet *packet)
{
	return (packet->key.proto == LB_PROTO_TCP || packet->key.proto == LB_PROTO_UDP) &&
	       packet->kind != LB_KIND_FRAGMENT && !packet->unread;
}

/* A listener whose queue is full keeps nothing of a SYN, and knows the ACK by its cookie. */
LB_INLINE bool standing_brings_cookie(lb_reader *read, void *source, struct bpf_sock *listener,
				      const struct lb_packet *packet)
{
	__u8 ip[sizeof(struct lb_ipv6)] __attribute__((aligned(8)));
	__u8 tcp[LB_BARE_TCP_BYTES] __attribute__((aligned(8)));

	if (!read(source, packet->network_offset, ip, sizeof(ip)))
		return false;

	__u32 ip_bytes = packet->key.family == LB_IPV4 ? (ip[0] & 0xfU) * 4 : (__u32)sizeof(ip);

	return read(source, packet->network_offset + ip_bytes, tcp, sizeof(tcp)) &&
	       bpf_tcp_check_syncookie(listener, ip, sizeof(ip), (void *)tcp, sizeof(tcp)) == 0;
}

/* These three return LB_STANDING_UNKNOWN if no socket of this host would take the packet. A
 * connection also proves the address to be this host's. */
LB_INLINE enum lb_standing standing_by_udp_socket(void *context, const struct lb_key *key)
{
	struct bpf_sock *socket = sockets_find_udp(context, key);

	if (!socket)
		return LB_STANDING_UNKNOWN;

	__u32 state = socket->state;

	bpf_sk_release(socket);
	if (state != BPF_TCP_ESTABLISHED)
		return LB_STANDING_HEARD;
	notes_is_own(&key->dst, key->family, true);
	return LB_STANDING_CONNECTED;
}

LB_INLINE enum lb_standing standing_by_tcp_socket(void *context, lb_reader *read, void *source,
						  const struct lb_packet *packet)
{
	struct bpf_sock *socket = sockets_find_tcp(context, &packet->key);

	if (!socket)
		return LB_STANDING_UNKNOWN;

	__u32 state = socket->state;
	bool is_refused = state == BPF_TCP_LISTEN && packet->kind != LB_KIND_SYN &&
			  !standing_brings_cookie(read, source, socket, packet);

	bpf_sk_release(socket);
	if (is_refused)
		return LB_STANDING_UNKNOWN;
	if (state == BPF_TCP_LISTEN || packet->kind == LB_KIND_SYN)
		return LB_STANDING_HEARD;
	/* The handshake and the end are enough for that, which spares all the other packets. */
	if (state != BPF_TCP_ESTABLISHED)
		notes_is_own(&packet->key.dst, packet->key.family, true);
	return LB_STANDING_CONNECTED;
}

LB_INLINE enum lb_standing standing_by_socket(void *context, lb_reader *read, void *source,
					      const struct lb_packet *packet)
{
	if (!standing_can_be_told(packet))
		return LB_STANDING_UNKNOWN;
	return known_note(packet, packet->key.proto == LB_PROTO_TCP
					  ? standing_by_tcp_socket(context, read, source, packet)
					  : standing_by_udp_socket(context, &packet->key));
}

/* For a packet that seems unsolicited. On a host that forwards, its address may have moved to
 * another host since it was noted, and a SYN may be about to be translated. */
LB_INLINE enum lb_standing standing_by_route(void *context, __u32 ifindex,
					     const struct lb_packet *packet)
{
	const struct lb_key *key = &packet->key;
	struct bpf_fib_lookup route = {.family = key->family == LB_IPV4 ? LB_AF_INET : LB_AF_INET6,
				       .ifindex = ifindex};

	/* An IPv4 address takes the first word, in both structures. */
	__builtin_memcpy(route.ipv6_src, key->src.words, sizeof(route.ipv6_src));
	__builtin_memcpy(route.ipv6_dst, key->dst.words, sizeof(route.ipv6_dst));

	long result = bpf_fib_lookup(context, &route, sizeof(route), 0);

	return result == BPF_FIB_LKUP_RET_FWD_DISABLED ||
			       (result == BPF_FIB_LKUP_RET_NOT_FWDED && packet->kind != LB_KIND_SYN)
		       ? LB_STANDING_UNSOLICITED
		       : LB_STANDING_UNKNOWN;
}
