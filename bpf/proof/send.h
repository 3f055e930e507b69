/* The hooks' part in asking for proof: they read the frame, and send the answer in its place. */
#pragma once

#include "bpf/parse/socket_buffer.h"
#include "bpf/proof/answer.h"
#include "bpf/sockets.h"

#include <linux/pkt_cls.h>

#define LB_ANSWER_NOTE 0x6c62616eU

/* The kernel makes no connection from a cookie while it has another with the same ports, even one
 * that has ended. Such a SYN gets a challenge. */
LB_INLINE bool send_may_be_cookie(void *context, const struct lb_policy *policy,
				  const struct lb_lane *lane)
{
	return answer_may_be_cookie(policy, lane) &&
	       sockets_tcp_state(context, &lane->packet.key) == BPF_TCP_LISTEN;
}

LB_INLINE bool xdp_read(void *context, __u32 offset, void *to, __u32 size)
{
	return bpf_xdp_load_bytes(context, offset, to, size) == 0;
}

LB_INLINE bool xdp_write(void *context, __u32 offset, void *from, __u32 size)
{
	return bpf_xdp_store_bytes(context, offset, from, size) == 0;
}

LB_FUNCTION int xdp_examine(struct xdp_md *context, lb_memory memory, struct lb_lane *lane)
{
	return memory && lane && examine_frame(xdp_read, context, memory, lane);
}

LB_FUNCTION int xdp_draft_answer(struct xdp_md *context, lb_memory memory,
				 const struct lb_policy *policy, struct lb_lane *lane)
{
	if (memory && policy && lane && answer_is_due(policy, lane))
		answer_frame(xdp_read, context, memory, lane,
			     send_may_be_cookie(context, policy, lane));
	return 0;
}

/* The frame keeps its length, and what lies behind the answer is padding. Newer kernels let no
 * program that resizes frames run under libxdp's dispatcher. Returns the verdict. */
LB_INLINE int xdp_send_answer(struct xdp_md *context, struct lb_lane *lane)
{
	return draft_copy(xdp_write, context, &lane->draft, lane->draft.frame_bytes) ? XDP_TX
										     : XDP_DROP;
}

/* On TC, a draft is made only of a frame that starts where the socket buffer does. */
LB_INLINE bool tc_read_whole(void *skb, __u32 offset, void *to, __u32 size)
{
	return bpf_skb_load_bytes(skb, offset, to, size) == 0;
}

LB_INLINE bool tc_write(void *skb, __u32 offset, void *from, __u32 size)
{
	return bpf_skb_store_bytes(skb, offset, from, size, BPF_F_INVALIDATE_HASH) == 0;
}

LB_INLINE bool tc_can_answer(void)
{
	return frozen.config.direction == LB_INGRESS && !frozen.has_leftover_header;
}

/* IPsec hands a packet to the hook again once it is decrypted. An answer would leave in clear. */
LB_INLINE bool tc_was_decrypted(struct __sk_buff *skb)
{
	struct bpf_xfrm_state state;

	return frozen.has_ipsec && bpf_skb_get_xfrm_state(skb, 0, &state, sizeof(state), 0) == 0;
}

LB_FUNCTION int tc_examine(struct __sk_buff *skb, lb_memory memory, struct lb_lane *lane)
{
	if (!memory || !lane || (lane->packet.kind == LB_KIND_SYN && tc_was_decrypted(skb)))
		return false;
	return examine_frame(tc_read_whole, skb, memory, lane);
}

LB_FUNCTION int tc_draft_answer(struct __sk_buff *skb, lb_memory memory,
				const struct lb_policy *policy, struct lb_lane *lane)
{
	if (memory && policy && lane && answer_is_due(policy, lane) && !tc_was_decrypted(skb))
		answer_frame(tc_read_whole, skb, memory, lane,
			     send_may_be_cookie(skb, policy, lane));
	return 0;
}

/* A packet from a virtual device may be waiting for a NIC to complete its checksum, and must then
 * hold only the part that comes from the IP header. So that is written, and the rest is added with
 * a helper that leaves such packets alone. Returns the verdict. */
LB_FUNCTION int tc_send_answer(struct __sk_buff *skb, struct lb_lane *lane)
{
	if (!lane)
		return TC_ACT_SHOT;

	struct lb_draft *draft = &lane->draft;
	__u32 length = (__u32)bits_min(draft->frame_bytes, skb->len);
	__u32 rest = (__u16) ~*answer_checksum(lane) + (__u32)draft->pseudo_sum;

	*answer_checksum(lane) = draft->pseudo_sum;
	if ((length < skb->len && bpf_skb_change_tail(skb, length, 0)) ||
	    !draft_copy(tc_write, skb, draft, length) ||
	    bpf_l4_csum_replace(skb, draft->header_bytes + answer_checksum_at(&lane->packet), 0,
				rest, BPF_F_MARK_MANGLED_0))
		return TC_ACT_SHOT;
	skb->cb[4] = LB_ANSWER_NOTE;
	return (int)bpf_redirect(skb->ifindex, 0);
}

/* An answer from XDP meets no egress limit, and so neither does one from TC. Otherwise forged
 * packets would use up the rate of the client that they name. */
LB_INLINE bool tc_is_own_answer(const struct __sk_buff *skb)
{
	return frozen.config.direction == LB_EGRESS && skb->cb[4] == LB_ANSWER_NOTE &&
	       skb->ingress_ifindex == skb->ifindex;
}
