/* All that a limit knows of a source can be forged. So under --drop fair, and under a --ban on
 * SYNs, it asks: a packet that it refuses gets an answer which only a real client can follow up
 * (see bpf/proof/). This file is the limit's part. Packets that are not proved may fill only a part
 * of the bucket, which leaves the rest to those that are, within the same rate. */
#pragma once

#include "bpf/clock.h"
#include "bpf/proof/dns.h"
#include "bpf/table/bucket.h"
#include "bpf/tally.h"

#define LB_WHOLE_BUCKET 8

/* A flood's packets are refused by the cached clock, if the bucket is this many of its lags deep.
 * They then get in at the start of each tick. Proved packets and shares go by the real time. */
#define LB_LAGS_FOR_CACHED_CHOICE 16

LB_INLINE bool proof_may_use_cached_clock(lb_memory memory, const struct lb_step *step)
{
	return step->terms.capacity >= LB_LAGS_FOR_CACHED_CHOICE * memory_clock_lag(memory);
}

LB_INLINE bool proof_is_given(const struct lb_packet *packet)
{
	return packet->proof >= LB_PROVED_ADDRESS;
}

/* How many eighths of the bucket a packet may fill. Weak proofs can be had by forging the addresses
 * of live hosts, so each leaves some room to the next stronger one. */
LB_INLINE __u64 proof_room(const struct lb_limit *limit, const struct lb_packet *packet)
{
	bool bans = limit->flags & LB_LIMIT_BAN;
	bool has_one_source = limit->flags & LB_LIMIT_ONE_SOURCE;

	switch (packet->proof) {
	case LB_PROOF_NOT_ASKED:
		/* The other half is for the TCP connection that follows a truncated answer. */
		return dns_may_be_query(packet) && has_one_source && !bans ? 4 : LB_WHOLE_BUCKET;
	case LB_PROOF_BY_COOKIE:
		return 4;
	case LB_PROOF_BY_CHALLENGE:
		/* Some firewalls keep a challenge from their client, who then has only fair.h. */
		return has_one_source || bans ? 4 : 5;
	case LB_PROVED_ADDRESS:
		return bans ? 4 : 6;
	case LB_PROVED_CONNECTION:
		return bans ? LB_WHOLE_BUCKET : 7;
	default:
		return LB_WHOLE_BUCKET;
	}
}

/* For a packet that fits the bucket as a whole. */
LB_INLINE bool proof_lacks_room(lb_memory memory, const struct lb_limit *limit,
				const struct lb_packet *packet, struct lb_step *step)
{
	__u64 eighths = proof_room(limit, packet);
	__u64 room = step->terms.capacity * eighths / LB_WHOLE_BUCKET;
	__u64 spare = room - bits_min(step->need, room), empty_at = step->word & LB_WORD_TIME;
	__u64 room_from = empty_at - bits_min(spare, empty_at);

	if (eighths == LB_WHOLE_BUCKET)
		return false;
	if (!proof_is_given(packet) && proof_may_use_cached_clock(memory, step))
		return step->now < room_from;
	return !clock_has_reached(memory, step, room_from);
}

LB_INLINE bool proof_allows_ban(const struct lb_limit *limit, const struct lb_packet *packet)
{
	return !(limit->flags & LB_LIMIT_PROVES) || packet->proof == LB_PROOF_NOT_ASKED ||
	       packet->proof >= LB_PROVED_CONNECTION;
}

/* A SYN is not answered if the bucket is too full even for its proof, unless that would begin a
 * ban. Its client then tries again later, and is not left with a connection that does not work. */
LB_INLINE bool proof_is_worth_asking(const struct lb_limit *limit, const struct lb_packet *packet,
				     __u32 reason)
{
	if (reason == LB_REASON_BANNED || reason == LB_REASON_PARENT || reason == LB_REASON_EARLY)
		return false;
	if (packet->proof == LB_PROOF_NOT_ASKED)
		return dns_may_be_query(packet);
	return packet->proof < LB_PROVED_CONNECTION &&
	       (reason != LB_REASON_FULL || (limit->flags & LB_LIMIT_BAN));
}

LB_INLINE void proof_refused(struct lb_lane *lane, const struct lb_limit *limit,
			     const struct lb_step *step)
{
	if (proof_is_worth_asking(limit, &lane->packet, step->reason))
		lane->asker = (__u8)(limit->cell + 1);
}

LB_INLINE void proof_passed(lb_memory memory, const struct lb_limit *limit,
			    const struct lb_packet *packet)
{
	if (proof_is_given(packet))
		tally_cell(memory, limit)->counters.proved++;
}
