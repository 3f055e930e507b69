/* Looks for the sockets of the network namespace that a packet is in. It works on XDP and on TC. */
#pragma once

#include "bpf/parse/parse.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* `key` is that of a packet that arrives. Returns the size of the part that its family uses. */
LB_INLINE __u32 sockets_tuple(const struct lb_key *key, struct bpf_sock_tuple *tuple)
{
	if (key->family == LB_IPV4) {
		tuple->ipv4.saddr = key->src.words[0];
		tuple->ipv4.daddr = key->dst.words[0];
		tuple->ipv4.sport = LB_SWAP16(key->sport);
		tuple->ipv4.dport = LB_SWAP16(key->dport);
		return sizeof(tuple->ipv4);
	}
	__builtin_memcpy(tuple->ipv6.saddr, key->src.words, sizeof(key->src));
	__builtin_memcpy(tuple->ipv6.daddr, key->dst.words, sizeof(key->dst));
	tuple->ipv6.sport = LB_SWAP16(key->sport);
	tuple->ipv6.dport = LB_SWAP16(key->dport);
	return sizeof(tuple->ipv6);
}

/* The socket that would get the packet, for the caller to release, or NULL. That is the connection,
 * in any state, or else a listener. A listener on all addresses is found for any destination, even
 * one that is not this host's, and no address has been translated yet. */
LB_INLINE struct bpf_sock *sockets_find_tcp(void *context, const struct lb_key *key)
{
	struct bpf_sock_tuple tuple = {0};
	__u32 size = sockets_tuple(key, &tuple);

	return bpf_skc_lookup_tcp(context, &tuple, size, (__u64)BPF_F_CURRENT_NETNS, 0);
}

/* Likewise: a connected socket, or else one that is only bound. */
LB_INLINE struct bpf_sock *sockets_find_udp(void *context, const struct lb_key *key)
{
	struct bpf_sock_tuple tuple = {0};
	__u32 size = sockets_tuple(key, &tuple);

	return bpf_sk_lookup_udp(context, &tuple, size, (__u64)BPF_F_CURRENT_NETNS, 0);
}

/* That TCP socket's state, such as BPF_TCP_LISTEN, or 0 if there is none. */
LB_INLINE __u32 sockets_tcp_state(void *context, const struct lb_key *key)
{
	struct bpf_sock *socket = sockets_find_tcp(context, key);

	if (!socket)
		return 0;

	__u32 state = socket->state;

	bpf_sk_release(socket);
	return state;
}
