/* The XDP and TC programs: they hand a frame to the datapath, and carry out what it says. */
#include "bpf/feature/detour.h"
#include "bpf/feature/sample.h"
#include "bpf/inquire.h"
#include "bpf/lane.h"
#include "bpf/maps.h"
#include "bpf/parse/socket_buffer.h"
#include "bpf/parse/tunnel.h"
#include "bpf/proof/send.h"
#include "bpf/sole.h"
#include "bpf/verdict.h"

#include <linux/pkt_cls.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Whether another program is taking over from this one. */
LB_INLINE bool is_standing_by(void)
{
	__u32 idle_serial = control.idle_serial;

	return LB_UNLIKELY(idle_serial) && idle_serial == frozen.config.serial;
}

LB_INLINE void count_arrival(lb_memory memory, __u64 packets, __u64 bytes)
{
	struct lb_tally *received = &memory_counters(memory)->interface.received;

	received->packets += packets;
	received->bytes += bytes;
}

/* False when there is nothing to judge in any packet. */
LB_INLINE bool on_duty(const struct lb_policy *policy, __u32 direction)
{
	return policy->directions[direction & 1] ||
	       (direction == LB_INGRESS ? control.duties : control.is_watched);
}

/* Its length is that of the first buffer. */
LB_INLINE struct lb_frame xdp_frame(const struct xdp_md *context)
{
	const __u8 *data = (const __u8 *)(long)LB_READ(context->data);
	const __u8 *end = (const __u8 *)(long)LB_READ(context->data_end);

	return (struct lb_frame){
		.data = data,
		.end = end,
		.length = (__u32)(end - data),
		.has_ethernet = frozen.config.has_ethernet,
		.direction = LB_INGRESS,
	};
}

/* A call costs as much as a plain limit, so there is none if the IP packet ends in the first
 * buffer. Without Ethernet there is only generic XDP, which has one buffer. */
LB_INLINE __u64 xdp_whole_length(struct xdp_md *context)
{
	const struct lb_frame frame = xdp_frame(context);
	const struct lb_ethernet *ethernet = (const struct lb_ethernet *)frame.data;
	const struct lb_ipv4 *ipv4 = (const struct lb_ipv4 *)(ethernet + 1);
	const struct lb_ipv6 *ipv6 = (const struct lb_ipv6 *)(ethernet + 1);
	__u64 stated = ~0U;

	if (!frame.has_ethernet || (const __u8 *)(ipv4 + 1) > frame.end)
		return frame.length;
	if (LB_LIKELY(ethernet->type == LB_SWAP16(LB_TYPE_IPV4)))
		stated = LB_SWAP16(ipv4->length);
	else if (ethernet->type == LB_SWAP16(LB_TYPE_IPV6))
		stated = sizeof(*ipv6) + LB_SWAP16(ipv6->payload_length);
	return LB_LIKELY(stated + LB_ETHERNET_BYTES <= frame.length)
		       ? frame.length
		       : bpf_xdp_get_buff_len(context);
}

LB_FUNCTION int xdp_parse_unusual(struct xdp_md *context, struct lb_lane *lane)
{
	struct lb_frame frame = {.direction = LB_INGRESS};

	if (!lane)
		return 0;
	parse_begin(&frame, &lane->packet);
	walk_frame(xdp_read, context, walk_first_header(frozen.config.has_ethernet), false,
		   &lane->packet);
	frame.length = (__u32)bpf_xdp_get_buff_len(context);
	parse_size(&frame, &lane->packet);
	return 0;
}

LB_FUNCTION int xdp_sample(struct xdp_md *context, lb_memory memory, const struct lb_lane *lane)
{
	if (memory && lane)
		sample_keep(memory, xdp_read, context, (__u32)bpf_xdp_get_buff_len(context), lane);
	return 0;
}

LB_FUNCTION int xdp_mark(struct xdp_md *context)
{
	struct lb_ip_start ip =
		ecn_find(xdp_read, context, walk_first_header(frozen.config.has_ethernet));
	__u16 header[LB_ECN_HEADER_BYTES / 2];

	if (!ip.found || !xdp_read(context, ip.offset, header, sizeof(header)))
		return 0;
	ecn_mark(header, ip.family);
	return (int)bpf_xdp_store_bytes(context, ip.offset, header, sizeof(header));
}

LB_INLINE int xdp_judge_in_lane(struct xdp_md *context, lb_memory memory,
				const struct lb_policy *policy)
{
	struct lb_lane *lane = lane_scratch(memory);

	if (!lane)
		return XDP_PASS;

	struct lb_frame frame = xdp_frame(context);
	struct lb_packet *packet = &lane->packet;
	bool is_usual = parse_common(&frame, LB_BOTH_FAMILIES, &lane->packet);

	if (LB_LIKELY(is_usual)) {
		/* Only a packet that goes on past the first buffer is worth a call. */
		if (LB_UNLIKELY(packet->bytes > frame.length))
			frame.length = (__u32)bpf_xdp_get_buff_len(context);
		parse_size(&frame, packet);
	} else {
		xdp_parse_unusual(context, lane);
	}
	if (frozen.is_of_zone)
		packet->ifindex = context->ingress_ifindex;
	if (LB_UNLIKELY(policy->inquiries & LB_INQUIRED_IN_FRAME))
		xdp_inquire_in_frame(context, policy, packet);
	if (LB_UNLIKELY(examine_is_due(memory, policy, packet)) &&
	    xdp_examine(context, memory, lane))
		return XDP_DROP;
	if (LB_UNLIKELY(inquire_is_due(policy)))
		xdp_inquire(context, memory, policy, lane);
	verdict_decide(memory, policy, lane, is_usual, (struct lb_asker){xdp_standing, context});
	if (lane->asker)
		xdp_draft_answer(context, memory, policy, lane);
	if (sample_is_wanted(memory, lane))
		xdp_sample(context, memory, lane);
	if (lane->outcome.drop)
		return lane->answer ? xdp_send_answer(context, lane) : XDP_DROP;
	if (LB_UNLIKELY(lane->outcome.mark))
		xdp_mark(context);
	return XDP_PASS;
}

LB_INLINE int xdp_judge(struct xdp_md *context, lb_memory memory, const struct lb_policy *policy)
{
	if (sole_is_worth_trying(memory, policy, LB_INGRESS)) {
		const struct lb_frame frame = xdp_frame(context);
		enum lb_sole_verdict sole = sole_judge(memory, policy, &frame, known_is_connected);

		if (sole != LB_SOLE_HANDED_OVER) {
			count_arrival(memory, 1, frame.length);
			return sole == LB_SOLE_DROP ? XDP_DROP : XDP_PASS;
		}
	}
	count_arrival(memory, 1, xdp_whole_length(context));
	return on_duty(policy, LB_INGRESS) ? xdp_judge_in_lane(context, memory, policy) : XDP_PASS;
}

SEC("xdp.frags")
int lbctl_xdp(struct xdp_md *context)
{
	const struct lb_policy *policy = policy_in_force();
	lb_memory memory = is_standing_by() ? NULL : lane_take();

	return memory ? lane_leave(memory, xdp_judge(context, memory, policy)) : XDP_PASS;
}

LB_FUNCTION int tc_sample(struct __sk_buff *skb, lb_memory memory, const struct lb_lane *lane)
{
	struct tc_source source = tc_source_of(skb);

	if (memory && lane)
		sample_keep(memory, tc_read, &source, skb->len - source.start, lane);
	return 0;
}

LB_FUNCTION int tc_mark(struct __sk_buff *skb)
{
	struct tc_source source = tc_source_of(skb);
	struct lb_ip_start ip = ecn_find(tc_read, &source, tc_first_header(skb));
	__u16 header[LB_ECN_HEADER_BYTES / 2];

	if (!ip.found || !tc_read(&source, ip.offset, header, sizeof(header)))
		return 0;
	ecn_mark(header, ip.family);
	/* IPv4's own checksum cancels the change out of a checksum that the NIC took. */
	return (int)bpf_skb_store_bytes(skb, source.start + ip.offset, header, sizeof(header),
					ip.family == LB_IPV6 ? BPF_F_RECOMPUTE_CSUM : 0);
}

/* fq holds the packet until then. A later time that TCP's own pacing set stands. The helper
 * refuses frames of any type but IP, such as PPPoE. A plain write does for those, but only on
 * the way out. */
LB_INLINE void tc_delay(struct __sk_buff *skb, __u64 departure)
{
	bool is_stamped =
		(skb->tstamp_type == BPF_SKB_TSTAMP_DELIVERY_MONO && skb->tstamp >= departure) ||
		bpf_skb_set_tstamp(skb, departure, BPF_SKB_TSTAMP_DELIVERY_MONO) == 0;

	if (frozen.config.direction == LB_INGRESS)
		detour_ask(skb, is_stamped ? 0 : departure);
	else if (!is_stamped)
		skb->tstamp = departure;
}

LB_FUNCTION int tc_parse_unusual(struct __sk_buff *skb, struct lb_lane *lane)
{
	if (!lane)
		return 0;

	struct tc_source source = tc_source_of(skb);
	struct lb_frame frame = tc_frame(skb, source.start);

	parse_begin(&frame, &lane->packet);
	walk_frame(tc_read, &source, tc_first_header(skb), frame.has_stripped_vlan, &lane->packet);
	frame = tc_frame(skb, source.start);
	parse_size(&frame, &lane->packet);
	return 0;
}

LB_FUNCTION int tc_measure_tunnel(struct __sk_buff *skb, struct lb_lane *lane)
{
	if (!lane)
		return 0;

	struct tc_source source = tc_source_of(skb);

	tunnel_add_headers(tc_read, &source, skb->len - source.start, skb->gso_size, &lane->packet);

	struct lb_frame frame = tc_frame(skb, source.start);

	parse_size(&frame, &lane->packet);
	return 0;
}

/* It passes with TC_ACT_UNSPEC, so that the filters behind it run too. */
LB_INLINE int tc_judge_in_lane(struct __sk_buff *skb, lb_memory memory,
			       const struct lb_policy *policy)
{
	struct lb_lane *lane = lane_scratch(memory);

	if (!lane)
		return TC_ACT_UNSPEC;

	struct lb_frame frame = tc_frame(skb, 0);
	bool is_usual = !frozen.has_leftover_header &&
			parse_common(&frame, LB_BOTH_FAMILIES, &lane->packet);

	if (LB_LIKELY(is_usual)) {
		/* Read again, so that the sizes need not wait on the stack. */
		frame = tc_frame(skb, 0);
		parse_size(&frame, &lane->packet);
	} else {
		tc_parse_unusual(skb, lane);
	}
	if (frozen.is_of_zone)
		lane->packet.ifindex = skb->ifindex;
	/* Before a tunnel's inner headers, which are payload, are counted among the headers. */
	if (LB_UNLIKELY(policy->inquiries & LB_INQUIRED_IN_FRAME))
		tc_inquire_in_frame(skb, policy, &lane->packet);
	if (tunnel_is_possible(&lane->packet))
		tc_measure_tunnel(skb, lane);
	if (tc_can_answer() && LB_UNLIKELY(examine_is_due(memory, policy, &lane->packet)) &&
	    tc_examine(skb, memory, lane))
		return TC_ACT_SHOT;
	if (LB_UNLIKELY(inquire_is_due(policy)))
		tc_inquire(skb, memory, policy, lane);
	verdict_decide(memory, policy, lane, is_usual, (struct lb_asker){tc_standing, skb});
	if (tc_can_answer() && lane->asker)
		tc_draft_answer(skb, memory, policy, lane);
	if (sample_is_wanted(memory, lane))
		tc_sample(skb, memory, lane);
	if (lane->outcome.drop)
		return tc_can_answer() && lane->answer ? tc_send_answer(skb, lane) : TC_ACT_SHOT;
	if (LB_UNLIKELY(lane->outcome.mark))
		tc_mark(skb);
	if (frozen.config.shaped && lane->outcome.is_delayed)
		tc_delay(skb, lane->outcome.departure);
	return TC_ACT_UNSPEC;
}

LB_INLINE int tc_judge(struct __sk_buff *skb, lb_memory memory, const struct lb_policy *policy)
{
	if (!frozen.has_leftover_header &&
	    sole_is_worth_trying(memory, policy, frozen.config.direction)) {
		const struct lb_frame frame = tc_frame(skb, 0);
		enum lb_sole_verdict sole = sole_judge(memory, policy, &frame, known_is_connected);

		if (sole != LB_SOLE_HANDED_OVER)
			return sole == LB_SOLE_DROP ? TC_ACT_SHOT : TC_ACT_UNSPEC;
	}
	return tc_judge_in_lane(skb, memory, policy);
}

SEC("tc")
int lbctl_tc(struct __sk_buff *skb)
{
	const struct lb_policy *policy = policy_in_force();
	const __u32 direction = frozen.config.direction;

	if (is_standing_by() || tc_is_own_answer(skb))
		return TC_ACT_UNSPEC;
	if (direction == LB_EGRESS && inquire_wants_notes(policy))
		notes_see_leave(skb);

	bool has_work = on_duty(policy, direction);
	lb_memory memory = has_work || direction == LB_INGRESS ? lane_take() : NULL;

	if (!memory)
		return TC_ACT_UNSPEC;
	if (direction == LB_INGRESS)
		count_arrival(memory, bits_max(skb->gso_segs, 1), skb->len);
	return lane_leave(memory, has_work ? tc_judge(skb, memory, policy) : TC_ACT_UNSPEC);
}

/* A classifier, not an action: the filter's own redirect takes the packets that it picks. */
SEC("tc")
int lbctl_detour(struct __sk_buff *skb)
{
	return detour_classify(skb);
}
