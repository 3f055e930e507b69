/* What the hooks find out beyond a packet's headers: its Ethernet address, its payload and its
 * standing, if a rule asks for them, and a sample for `lbctl top`. A function's context has the
 * type of one hook, so each step is here once for XDP and once for TC. */
#pragma once

#include "bpf/feature/payload.h"
#include "bpf/feature/top.h"
#include "bpf/proof/send.h"
#include "bpf/standing/standing.h"

#define LB_INQUIRED_IN_FRAME (LB_FIELD_BIT(PAYLOAD) | LB_INQUIRED_MAC)

LB_INLINE bool inquire_wants_notes(const struct lb_policy *policy)
{
	return (policy->inquiries & LB_FIELD_BIT(STANDING)) || control.is_watched;
}

/* A limit asks for a packet's standing once the rest of its match fits. An allow cannot, and needs
 * it beforehand, as a sample does. */
LB_INLINE bool inquire_for_allows(const struct lb_policy *policy)
{
	return (policy->allows & LB_ALLOWS_RULES) &&
	       (policy->allow_matcher.fields & LB_FIELD_BIT(STANDING));
}

LB_INLINE bool inquire_is_due(const struct lb_policy *policy)
{
	return control.is_watched ||
	       ((policy->inquiries & LB_FIELD_BIT(STANDING)) && inquire_for_allows(policy));
}

LB_FUNCTION __u64 xdp_try_payload(struct xdp_md *context, const struct lb_packet *packet,
				  const struct lb_payload_test *test)
{
	return packet && test && payload_has(xdp_read, context, packet, &test->payload)
		       ? test->rules
		       : 0;
}

LB_FUNCTION int xdp_inquire_in_frame(struct xdp_md *context, const struct lb_policy *policy,
				     struct lb_packet *packet)
{
	if (!policy || !packet)
		return 0;

	const struct lb_frame frame = {.data = (const __u8 *)(long)context->data,
				       .end = (const __u8 *)(long)context->data_end,
				       .has_ethernet = frozen.config.has_ethernet,
				       .direction = LB_INGRESS};

	parse_mac(&frame, packet);
	if (policy->inquiries & LB_FIELD_BIT(PAYLOAD))
		payload_try_all((lb_payload_tester *)xdp_try_payload, context, policy, packet);
	return 0;
}

LB_FUNCTION __u32 xdp_ask_conntrack(struct xdp_md *context __attribute__((unused)),
				    const struct lb_key *key __attribute__((unused)))
{
	return LB_NOT_TRACKED;
}

/* Returns an enum lb_standing. */
LB_FUNCTION __u32 xdp_standing_without_socket(struct xdp_md *context,
					      const struct lb_packet *packet)
{
	if (!packet || !standing_can_be_told(packet))
		return LB_STANDING_UNKNOWN;

	__u32 standing = notes_judge(packet, xdp_ask_conntrack(context, &packet->key));

	return standing == LB_STANDING_UNSOLICITED
		       ? standing_by_route(context, context->ingress_ifindex, packet)
		       : standing;
}

LB_FUNCTION __u32 xdp_standing_by_socket(struct xdp_md *context, const struct lb_packet *packet)
{
	return packet ? standing_by_socket(context, xdp_read, context, packet)
		      : LB_STANDING_UNKNOWN;
}

LB_INLINE __u8 xdp_standing(void *context, const struct lb_packet *packet)
{
	if (known_is_connected(packet))
		return LB_STANDING_CONNECTED;
	return (__u8)(xdp_standing_by_socket(context, packet)
			      ?: xdp_standing_without_socket(context, packet));
}

LB_FUNCTION int xdp_inquire(struct xdp_md *context, lb_memory memory,
			    const struct lb_policy *policy, struct lb_lane *lane)
{
	if (!memory || !policy || !lane)
		return 0;

	struct lb_packet *packet = &lane->packet;
	__u64 weight = control.is_watched ? top_weigh(memory, lane) : 0;

	if (weight || inquire_for_allows(policy))
		packet->standing = xdp_standing(context, packet);
	if (weight)
		top_keep(memory, xdp_read, context, (__u32)bpf_xdp_get_buff_len(context), packet,
			 weight);
	return 0;
}

LB_FUNCTION __u64 tc_try_payload(struct __sk_buff *skb, const struct lb_packet *packet,
				 const struct lb_payload_test *test)
{
	struct tc_source source = tc_source_of(skb);

	return packet && test && payload_has(tc_read, &source, packet, &test->payload) ? test->rules
										       : 0;
}

LB_FUNCTION int tc_inquire_in_frame(struct __sk_buff *skb, const struct lb_policy *policy,
				    struct lb_packet *packet)
{
	if (!policy || !packet)
		return 0;

	const struct lb_frame frame = tc_frame(skb, 0);

	parse_mac(&frame, packet);
	if (policy->inquiries & LB_FIELD_BIT(PAYLOAD))
		payload_try_all((lb_payload_tester *)tc_try_payload, skb, policy, packet);
	return 0;
}

LB_FUNCTION __u32 tc_ask_conntrack(struct __sk_buff *skb __attribute__((unused)),
				   const struct lb_key *key __attribute__((unused)))
{
	return LB_NOT_TRACKED;
}

LB_FUNCTION __u32 tc_standing_without_socket(struct __sk_buff *skb, const struct lb_packet *packet)
{
	if (!packet || frozen.config.direction != LB_INGRESS || !standing_can_be_told(packet))
		return LB_STANDING_UNKNOWN;

	__u32 standing = notes_judge(packet, tc_ask_conntrack(skb, &packet->key));

	return standing == LB_STANDING_UNSOLICITED ? standing_by_route(skb, skb->ifindex, packet)
						   : standing;
}

LB_FUNCTION __u32 tc_standing_by_socket(struct __sk_buff *skb, const struct lb_packet *packet)
{
	if (!packet || frozen.config.direction != LB_INGRESS)
		return LB_STANDING_UNKNOWN;

	struct tc_source source = tc_source_of(skb);

	return standing_by_socket(skb, tc_read, &source, packet);
}

LB_INLINE __u8 tc_standing(void *skb, const struct lb_packet *packet)
{
	if (frozen.config.direction != LB_INGRESS)
		return LB_STANDING_UNKNOWN;
	if (known_is_connected(packet))
		return LB_STANDING_CONNECTED;
	return (__u8)(tc_standing_by_socket(skb, packet)
			      ?: tc_standing_without_socket(skb, packet));
}

LB_FUNCTION int tc_inquire(struct __sk_buff *skb, lb_memory memory, const struct lb_policy *policy,
			   struct lb_lane *lane)
{
	if (!memory || !policy || !lane)
		return 0;

	struct lb_packet *packet = &lane->packet;
	__u64 weight = control.is_watched ? top_weigh(memory, lane) : 0;

	if (weight || inquire_for_allows(policy))
		packet->standing = tc_standing(skb, packet);
	if (weight) {
		struct tc_source source = tc_source_of(skb);

		top_keep(memory, tc_read, &source, skb->len - source.start, packet, weight);
	}
	return 0;
}
