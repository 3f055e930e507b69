/* The later fragments of a dropped datagram are dropped with it, and those of an allowed one are
 * allowed.
 *
 * Only the first fragment has ports, so a limit often drops that one alone. The rest could
 * never be put together. They would fill the kernel's queue of fragments, and then the kernel
 * would refuse the fragments of good datagrams too. So each dropped first fragment leaves a
 * note for the rest, and so does each that an allow covers. */
#pragma once

#include "bpf/clock.h"
#include "bpf/tally.h"

/* A note is a fingerprint in its high half, then the low bits of the limit's id, and a time. The
 * note of an allowed datagram has the bits of its fingerprint inverted. */
#define LB_NOTE_LIMIT_AT 16
#define LB_NOTE_FIELD 0xffffULL
#define LB_NOTE_TIME_SHIFT 26
#define LB_NOTE_LIFE 16 /* a second, in those units */

/* In IPv6, a later fragment may name another protocol than the one that the first leads to. */
LB_INLINE __u64 fragment_hash(lb_memory memory, const struct lb_packet *packet)
{
	const struct lb_key *key = &packet->key;
	__u64 proto = key->family == LB_IPV4 ? key->proto : 0;
	__u64 hash = memory_hashing(memory)->keys[2] +
		     (packet->datagram | proto << 32 | (__u64)packet->direction << 40);

	LB_UNROLL
	for (__u32 i = 0; i < 2; i++)
		hash = bits_stir(bits_stir(bits_stir(hash) ^ key->src.halves[i]) ^
				 key->dst.halves[i]);
	return bits_stir(hash);
}

LB_INLINE __u64 *fragment_place(lb_memory memory, __u64 hash)
{
	return memory_datagram(memory, bits_reduce((__u32)(bits_stir(hash) >> 32), LB_DATAGRAMS));
}

/* For a first fragment, as it arrives and again if it is dropped. Senders reuse identifications, so
 * its arrival wipes out the note of an earlier datagram that had the same. */
LB_FUNCTION int fragment_note(lb_memory memory, const struct lb_lane *lane)
{
	if (!memory || !lane)
		return 0;

	__u64 hash = fragment_hash(memory, &lane->packet);
	__u64 *note = fragment_place(memory, hash);

	if (note && lane->outcome.drop)
		LB_WRITE(*note,
			 hash >> 32 << 32 |
				 (lane->outcome.limit_id & LB_NOTE_FIELD) << LB_NOTE_LIMIT_AT |
				 ((clock_last(memory) >> LB_NOTE_TIME_SHIFT) & LB_NOTE_FIELD));
	else if (note &&
		 (LB_READ(*note) >> 32 == hash >> 32 || LB_READ(*note) >> 32 == ~hash >> 32))
		LB_WRITE(*note, 0);
	return 0;
}

/* The CPU that wrote the note may have had a later cached time than this one has. */
LB_INLINE bool fragment_note_is_fresh(lb_memory memory, __u64 note)
{
	return (((clock_cached(memory) >> LB_NOTE_TIME_SHIFT) + 1 - note) & LB_NOTE_FIELD) <=
	       LB_NOTE_LIFE;
}

LB_FUNCTION int fragment_note_allowed(lb_memory memory, const struct lb_packet *packet)
{
	if (!memory || !packet)
		return 0;

	__u64 hash = fragment_hash(memory, packet);
	__u64 *note = fragment_place(memory, hash);

	if (note)
		LB_WRITE(*note, ~hash >> 32 << 32 | ((clock_cached(memory) >> LB_NOTE_TIME_SHIFT) &
						     LB_NOTE_FIELD));
	return 0;
}

/* For a later fragment. */
LB_FUNCTION int fragment_was_allowed(lb_memory memory, const struct lb_packet *packet)
{
	if (!memory || !packet)
		return false;

	__u64 hash = fragment_hash(memory, packet);
	const __u64 *place = fragment_place(memory, hash);
	__u64 note = place ? LB_READ(*place) : 0;

	return note >> 32 == ~hash >> 32 && fragment_note_is_fresh(memory, note);
}

LB_FUNCTION int fragment_drop(lb_memory memory, struct lb_lane *lane, const struct lb_limit *limit)
{
	if (!memory || !lane || !limit)
		return false;
	tally_add(&tally_cell(memory, limit)->counters.dropped, &lane->packet);
	lane->outcome = (struct lb_outcome){
		.limit_id = limit->id, .reason = LB_REASON_FRAGMENT, .drop = true};
	return true;
}

/* For a later fragment. Drops it if its first was dropped, and counts it against the same limit. */
LB_FUNCTION int fragment_follows_first(lb_memory memory, const struct lb_policy *policy,
				       struct lb_lane *lane)
{
	if (!memory || !policy || !lane)
		return false;

	__u64 hash = fragment_hash(memory, &lane->packet);
	const __u64 *place = fragment_place(memory, hash);
	__u64 note = place ? LB_READ(*place) : 0;

	if (note >> 32 != hash >> 32 || !fragment_note_is_fresh(memory, note))
		return false;
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_LIMITS; i++) {
		const struct lb_limit *limit = &policy->limits[i];

		if (limit->id && !((limit->id ^ note >> LB_NOTE_LIMIT_AT) & LB_NOTE_FIELD))
			return fragment_drop(memory, lane, limit);
	}
	return false;
}
