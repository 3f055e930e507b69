/* Writes the answer to a packet that a limit has refused for want of proof. An answer is never
 * larger than its packet, and is never itself a packet that would be answered. */
#pragma once

#include "bpf/proof/dns.h"
#include "bpf/proof/examine.h"

/* The least that Linux takes for a connection from a cookie. */
#define LB_LEAST_MSS_IPV4 536
#define LB_LEAST_MSS_IPV6 1220

/* Whether an address can be one host's on a network: not multicast, loopback or unspecified. */
LB_INLINE bool answer_is_one_host(const union lb_address *address, __u32 family)
{
	__u8 first = address->bytes[0];

	if (family == LB_IPV4)
		return first != 0 && first != 127 && first < 224;
	return first != 0xff && address->halves[0];
}

LB_INLINE bool answer_is_allowed(lb_memory memory, struct lb_lane *lane)
{
	const struct lb_proofs *proofs = memory_proofs(memory);

	if (!proofs)
		return false;

	const struct lb_key *key = &lane->packet.key;
	const __u8 *macs = draft_frame(&lane->draft);

	if (lane->packet.network_offset && ((macs[0] | macs[LB_MAC_BYTES]) & 1))
		return false;
	return lane->draft.transport_bytes && lane->packet.segments == 1 && key->sport &&
	       answer_is_one_host(&key->src, key->family) &&
	       answer_is_one_host(&key->dst, key->family) &&
	       ((key->src.halves[0] ^ key->dst.halves[0]) |
		(key->src.halves[1] ^ key->dst.halves[1])) &&
	       !own_address_is_source(proofs, key);
}

LB_INLINE void answer_set_header(struct lb_draft *draft, __u32 option_bytes, __u8 flags,
				 __u16 window)
{
	struct lb_tcp_header *tcp = draft_transport(draft);

	draft->transport_bytes = (__u16)(LB_TCP_BYTES + option_bytes);
	tcp->words = (__u8)(draft->transport_bytes / 4 << 4);
	tcp->flags = flags;
	tcp->window = LB_SWAP16(window);
	tcp->checksum = tcp->urgent = 0;
}

LB_INLINE void answer_with_challenge(struct lb_proofs *proofs, struct lb_lane *lane, __u64 now)
{
	struct lb_tcp_header *tcp = draft_transport(&lane->draft);
	__u32 seal = seal_short(&proofs->secret, &lane->packet.key, LB_FOR_CHALLENGE, 0,
				examine_remark(tcp), now);

	tcp->sequence = tcp->acknowledged = LB_SWAP32(seal);
	answer_set_header(&lane->draft, 0, LB_TCP_ACK, 0xffff);
}

/* False if the service takes none. */
LB_FUNCTION int answer_with_cookie(lb_memory memory, struct lb_lane *lane, __u64 now)
{
	struct lb_proofs *proofs = memory_proofs(memory);

	if (!proofs || !lane)
		return false;

	const struct lb_service *service = service_of(proofs, &lane->packet);
	struct lb_tcp_header *tcp = draft_transport(&lane->draft);
	struct lb_offer *offer = &lane->draft.offer;

	if (!service || now >= LB_READ(service->until))
		return false;
	options_read(tcp, offer);

	bool has_mss = offer->mss;

	offer->mss = (__u16)bits_max(bits_lesser(offer->mss, service->mss),
				     lane->packet.key.family == LB_IPV4 ? LB_LEAST_MSS_IPV4
									: LB_LEAST_MSS_IPV6);
	offer->has_sack &= service->has_sack;
	offer->has_timestamp &= service->has_timestamp;
	if (service->scale == LB_NO_SCALE)
		offer->scale = LB_NO_SCALE;

	__u32 cookie = cookie_make(&proofs->secret, &lane->packet.key, LB_SWAP32(tcp->sequence),
				   offer, now);

	/* From here on, the offer is the server's. */
	offer->mss = has_mss ? service->mss : 0;
	if (offer->scale != LB_NO_SCALE)
		offer->scale = service->scale;
	tcp->acknowledged = LB_SWAP32(LB_SWAP32(tcp->sequence) + 1);
	tcp->sequence = LB_SWAP32(cookie);
	answer_set_header(&lane->draft, options_write(tcp, offer), LB_TCP_SYN | LB_TCP_ACK,
			  service->window);
	tables_expect(&proofs->handshakes_until, now + LB_SEAL_LIFE);
	return true;
}

/* What a limit of 0/s matches gets no answer, even if another limit has refused it first. */
LB_INLINE bool answer_is_due(const struct lb_policy *policy, const struct lb_lane *lane)
{
	return !(lane->matched & policy->blocking);
}

LB_INLINE bool answer_may_be_cookie(const struct lb_policy *policy, const struct lb_lane *lane)
{
	return (lane->packet.proof == LB_PROOF_BY_COOKIE ||
		lane->packet.proof == LB_PROVED_ADDRESS) &&
	       !(lane->matched & examine_limits_on_length(policy));
}

/* The checksum's place in the TCP or UDP header. */
LB_INLINE __u32 answer_checksum_at(const struct lb_packet *packet)
{
	return packet->key.proto == LB_PROTO_TCP ? offsetof(struct lb_tcp_header, checksum)
						 : offsetof(struct lb_dns, checksum);
}

LB_INLINE __u16 *answer_checksum(struct lb_lane *lane)
{
	return (__u16 *)((__u8 *)draft_transport(&lane->draft) + answer_checksum_at(&lane->packet));
}

LB_INLINE enum lb_answer answer_syn(lb_memory memory, struct lb_lane *lane, bool with_cookie)
{
	struct lb_proofs *proofs = memory_proofs(memory);
	__u64 now = clock_last(memory);

	if (!proofs || (lane->packet.tcp_flags & (LB_TCP_RST | LB_TCP_FIN)) ||
	    !draft_has_tcp_header(&lane->draft))
		return LB_ANSWER_NONE;
	tables_expect(&proofs->replies_until, now + LB_SEAL_LIFE);
	if (!memory_control(memory)->awaits_replies)
		memory_control(memory)->awaits_replies = true;
	if (with_cookie && answer_with_cookie(memory, lane, now))
		return LB_ANSWER_COOKIE;
	answer_with_challenge(proofs, lane, now);
	return LB_ANSWER_CHALLENGE;
}

LB_INLINE void answer_count(lb_memory memory, const struct lb_lane *lane)
{
	memory_counters(memory)->cells[(lane->asker - 1) & (LB_CELLS - 1)].counters.answered++;
}

/* For a dropped packet with lane->asker set. It leaves the answer in the draft, and its kind in
 * lane->answer. `with_cookie` says that a listener would take the connection. */
LB_INLINE void answer_frame(lb_reader *read, void *source, lb_memory memory, struct lb_lane *lane,
			    bool with_cookie)
{
	bool is_dns = dns_may_be_query(&lane->packet);

	if (is_dns)
		draft_load(read, source, &lane->packet, LB_DRAFT_TRANSPORT, &lane->draft);
	if (!answer_is_allowed(memory, lane))
		return;
	if (is_dns)
		lane->answer = dns_truncate(&lane->draft) ? LB_ANSWER_TRUNCATED : LB_ANSWER_NONE;
	else
		lane->answer = (__u8)answer_syn(memory, lane, with_cookie);
	if (!lane->answer)
		return;

	__u16 checksum = (__u16)draft_finish(&lane->draft, &lane->packet);

	*answer_checksum(lane) = checksum;
	answer_count(memory, lane);
}
