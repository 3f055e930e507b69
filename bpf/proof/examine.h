/* Before the limits see a TCP packet, this file finds out what it proves. After them, it uses that
 * proof up, so that each is good for one connection.
 *
 * A challenge is a bare ACK whose number is a seal. A client that has sent a SYN replies with a
 * reset that has this number, and then sends its SYN again. The reset leaves two notes for that
 * SYN. The second is for a NAT that forgets the connection at the reset, and picks a new port.
 *
 * Any host that is up resets a stray ACK too. So the seal's remark ties the proof to the SYN's
 * sequence number, and a forger has to send the same SYN again to use it. */
#pragma once

#include "bpf/clock.h"
#include "bpf/proof/cookie.h"
#include "bpf/proof/draft.h"
#include "bpf/proof/tables.h"

/* Linux sends its SYN again within a few ticks of the reset. Others wait for their timer. */
#define LB_PROOF_IS_FRESH_FOR (64 * LB_MILLISECOND)
#define LB_PROOF_LASTS (4200 * LB_MILLISECOND)

/* A client whose proved SYN was lost comes again after a second. */
#define LB_PROOF_RENEWS_AFTER (900 * LB_MILLISECOND)

LB_INLINE __u32 examine_remark(const struct lb_tcp_header *syn)
{
	return (__u32)((LB_SWAP32(syn->sequence) * LB_GOLDEN) >> (64 - LB_REMARK_BITS));
}

/* A cookie's ACK has to meet the limits that its SYN met, and has another length than that had. */
LB_INLINE __u64 examine_limits_on_length(const struct lb_policy *policy)
{
	return policy->limit_matcher.testing[LB_FIELD_LENGTH];
}

/* Returns an enum lb_proof, or 0 if no challenge was met for this SYN. */
LB_FUNCTION __u32 examine_notes(lb_memory memory, struct lb_lane *lane, __u64 now)
{
	struct lb_proofs *proofs = memory_proofs(memory);

	if (!proofs || !lane)
		return 0;

	struct lb_draft *draft = &lane->draft;
	__u32 remark = examine_remark(draft_transport(draft));

	draft->notes[0] = note_hash(proofs, &lane->packet, LB_NOTE_OF_CONNECTION, remark);
	draft->notes[1] = note_hash(proofs, &lane->packet, LB_NOTE_OF_ADDRESS, remark);

	__u64 of_address = note_read(proofs, draft->notes[1]);
	__u64 note = note_read(proofs, draft->notes[0]);

	if (note && !(note & LB_NOTE_CHARGED) && note_age(note, now) <= LB_PROOF_LASTS)
		return note_age(note, now) <= LB_PROOF_IS_FRESH_FOR ? LB_PROVED_JUST_NOW
								    : LB_PROVED_CONNECTION;
	return of_address && note_age(of_address, now) <= LB_PROOF_LASTS ? LB_PROVED_ADDRESS : 0;
}

LB_INLINE enum lb_proof examine_syn(lb_memory memory, struct lb_proofs *proofs,
				    struct lb_lane *lane, __u64 now)
{
	const struct lb_service *service = service_of(proofs, &lane->packet);
	bool has_cookies = service && now < LB_READ(service->until);
	__u32 proof = now < LB_READ(proofs->retries_until) ? examine_notes(memory, lane, now) : 0;

	/* Where the strong proof is to be had, the weak one counts for little. */
	if (has_cookies)
		return proof ? LB_PROVED_ADDRESS : LB_PROOF_BY_COOKIE;
	return proof ? (enum lb_proof)proof : LB_PROOF_BY_CHALLENGE;
}

/* Returns whether the reset is the reply to a challenge. */
LB_FUNCTION int examine_reset(lb_memory memory, struct lb_lane *lane, __u64 now)
{
	struct lb_proofs *proofs = memory_proofs(memory);

	if (!proofs || !lane)
		return false;

	const struct lb_packet *packet = &lane->packet;
	const struct lb_tcp_header *tcp = draft_transport(&lane->draft);
	__u32 seal = LB_SWAP32(tcp->sequence);

	if (!seal_short_is_good(&proofs->secret, &packet->key, LB_FOR_CHALLENGE, 0, seal, now))
		return false;

	__u64 hash = note_hash(proofs, packet, LB_NOTE_OF_CONNECTION, seal & LB_REMARK_MASK);
	__u64 note = note_read(proofs, hash);

	if (note & LB_NOTE_CHARGED) {
		__u64 age = note_age(note, now);

		/* This seal was there when the proof was used, so the reset may be a copy. It
		 * then earns only the weakest proof, and not at once. */
		if (age + seal_period_of(seal, now) <= now + LB_SEAL_CLOCK_SLACK) {
			if (age < LB_PROOF_RENEWS_AFTER)
				return true;
			note = 0;
		} else {
			note_remove(proofs, hash);
		}
	}
	note_write(note_set(proofs, hash), hash, 0, now, false);
	hash = note_hash(proofs, packet, LB_NOTE_OF_ADDRESS, seal & LB_REMARK_MASK);
	if (!note)
		note_write(note_set(proofs, hash), hash, 0, now, true);
	tables_expect(&proofs->retries_until, now + LB_PROOF_LASTS);
	return true;
}

LB_INLINE void examine_stand_in_for_syn(struct lb_packet *packet)
{
	packet->proof = LB_PROVED_BY_HANDSHAKE;
	packet->kind = LB_KIND_SYN;
	packet->tcp_flags = LB_TCP_SYN;
	packet->segments = 1;
}

/* The first packet that brings a cookie is judged as the SYN. Later ones are what they seem. */
LB_FUNCTION int examine_ack(lb_memory memory, struct lb_lane *lane, __u64 now)
{
	struct lb_proofs *proofs = memory_proofs(memory);

	if (!proofs || !lane || !service_of(proofs, &lane->packet))
		return 0;

	struct lb_draft *draft = &lane->draft;
	const struct lb_tcp_header *tcp = draft_transport(draft);

	if (!cookie_open(&proofs->secret, &lane->packet.key, tcp, &draft->offer, now))
		return 0;
	draft->notes[0] = note_hash(proofs, &lane->packet, LB_NOTE_OF_COOKIE, tcp->acknowledged);
	if (!(note_read(proofs, draft->notes[0]) & LB_NOTE_CHARGED))
		examine_stand_in_for_syn(&lane->packet);
	return 0;
}

/* Whether a packet that arrives needs examine_frame(). */
LB_INLINE bool examine_is_due(lb_memory memory, const struct lb_policy *policy,
			      const struct lb_packet *packet)
{
	return (policy->proving && (packet->kind == LB_KIND_SYN || packet->unread)) ||
	       memory_control(memory)->awaits_replies;
}

LB_INLINE bool examine_is_reply(lb_memory memory, struct lb_proofs *proofs,
				const struct lb_packet *packet, __u64 now)
{
	if (now >= LB_READ(proofs->replies_until)) {
		memory_control(memory)->awaits_replies = false;
		/* Another CPU may have sent an answer just now. The addition orders the two. */
		if (now < __sync_fetch_and_add(&proofs->replies_until, 0))
			memory_control(memory)->awaits_replies = true;
		return false;
	}
	return packet->key.proto == LB_PROTO_TCP &&
	       ((packet->tcp_flags & LB_TCP_RST) ||
		(cookie_may_be_in(packet) && now < LB_READ(proofs->handshakes_until)));
}

/* Sets lane->packet.proof, and leaves a SYN in the draft. Returns true for the reply to a
 * challenge, which is meant for lbctl alone and goes no further. */
LB_INLINE bool examine_frame(lb_reader *read, void *source, lb_memory memory, struct lb_lane *lane)
{
	struct lb_proofs *proofs = memory_proofs(memory);
	struct lb_packet *packet = &lane->packet;
	__u64 now = clock_cached(memory);

	/* A packet whose headers are cut short meets every limit on SYNs, and can prove nothing. */
	if (packet->unread) {
		packet->proof = LB_PROOF_BY_CHALLENGE;
		lane->draft.transport_bytes = 0;
		return false;
	}
	if (!proofs ||
	    (packet->kind != LB_KIND_SYN && !examine_is_reply(memory, proofs, packet, now)))
		return false;
	if (!draft_load(read, source, packet, LB_TCP_BYTES + LB_MOST_OPTION_BYTES, &lane->draft))
		return false;
	if (packet->kind == LB_KIND_SYN)
		packet->proof = LB_PROOF_BY_CHALLENGE;
	if (!draft_has_tcp_header(&lane->draft))
		return false;
	if (packet->kind == LB_KIND_SYN)
		packet->proof = (__u8)examine_syn(memory, proofs, lane, now);
	else if (packet->tcp_flags & LB_TCP_RST)
		return examine_reset(memory, lane, now);
	else
		examine_ack(memory, lane, now);
	return false;
}

/* For a proved packet that the limits have judged. One that was dropped may try again. */
LB_FUNCTION int examine_settle(lb_memory memory, struct lb_lane *lane)
{
	struct lb_proofs *proofs = memory_proofs(memory);

	if (!memory || !proofs || !lane)
		return 0;

	const __u64 *notes = lane->draft.notes;
	bool is_cookie = lane->packet.proof == LB_PROVED_BY_HANDSHAKE;

	if (lane->outcome.drop) {
		/* On TC, bpf/accept.bpf.c has seen the packet first, and noted it as accepted. */
		if (is_cookie) {
			note_remove(proofs, notes[0]);
			note_keep_waiting(proofs, notes[0], clock_last(memory));
		}
		return 0;
	}
	note_write(note_set(proofs, notes[0]), notes[0], LB_NOTE_CHARGED, clock_last(memory),
		   false);
	if (!is_cookie)
		note_remove(proofs, notes[1]);
	return 0;
}
