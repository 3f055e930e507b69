/* Whether a cookie's ACK is sure to become a connection. A client that has a cookie believes that
 * it is connected, so wherever there is a doubt, it must get a challenge instead. */
#pragma once

#include "bpf/parse/parse.h"
#include "bpf/proof/kernel_types.h"

#include <linux/netfilter.h>

#define LB_MOST_PACKET_SOCKETS 16

/* A firewall must see a connection's SYN. Without it, a strict one would drop the connection, and
 * one whose rules only stop SYNs would let it in. */
LB_INLINE bool listener_has_firewall(const struct net *net, const struct net_device *device,
				     __u32 family)
{
	if (LB_KERNEL_HAS(device->nf_hooks_ingress) && device->nf_hooks_ingress)
		return true;
	if (!LB_KERNEL_HAS(net->nf))
		return false;
	if (family == LB_IPV4)
		return net->nf.hooks_ipv4[NF_INET_PRE_ROUTING] ||
		       net->nf.hooks_ipv4[NF_INET_LOCAL_IN];
	LB_OPAQUE(net);
	return net->nf.hooks_ipv6[NF_INET_PRE_ROUTING] || net->nf.hooks_ipv6[NF_INET_LOCAL_IN];
}

/* If a packet socket is bound to the same protocol, IP gets a copy of the ACK, and a copy has lost
 * its listener. Those for all protocols, such as tcpdump's, are in another list and do no harm. */
LB_INLINE bool listener_has_rival(const struct list_head *sockets, __u32 family)
{
	const __u16 type = family == LB_IPV4 ? LB_SWAP16(LB_TYPE_IPV4) : LB_SWAP16(LB_TYPE_IPV6);
	const struct list_head *node = sockets->next;

	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_MOST_PACKET_SOCKETS && node != sockets; i++, node = node->next) {
		const struct packet_type *socket = bpf_rdonly_cast(
			(const char *)node - LB_KERNEL_OFFSET(struct packet_type, list),
			(__u32)LB_KERNEL_TYPE(struct packet_type));

		if (socket->type == type)
			return true;
	}
	return node != sockets;
}

/* A bridge, a bond or the like takes the packet on to another device, of which nothing is known. */
LB_INLINE bool listener_is_in_reach(const struct net *net, const struct net_device *device,
				    __u32 family)
{
	return !device->rx_handler && !listener_has_firewall(net, device, family) &&
	       !listener_has_rival(&device->ptype_specific, family) &&
	       !(LB_KERNEL_HAS(net->ptype_specific) &&
		 listener_has_rival(&net->ptype_specific, family));
}

/* Multipath TCP and signed segments need options that a cookie does not keep. */
LB_INLINE bool listener_takes_cookies(struct __sk_buff *skb, const struct tcp_sock *listener,
				      __u32 family)
{
	const struct net *net = ((const struct sock *)listener)->__sk_common.skc_net.net;

	return net->ipv4.sysctl_tcp_syncookies &&
	       !(LB_KERNEL_HAS(listener->is_mptcp) && listener->is_mptcp) &&
	       !(LB_KERNEL_HAS(listener->md5sig_info) && listener->md5sig_info) &&
	       !(LB_KERNEL_HAS(listener->ao_info) && listener->ao_info) &&
	       listener_is_in_reach(net, ((struct sk_buff *)bpf_cast_to_kern_ctx(skb))->dev,
				    family);
}
