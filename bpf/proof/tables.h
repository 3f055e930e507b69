/* The three tables of lb_proof.h: this host's addresses, its services, and the notes. A note says
 * that a proof has come, or that it has been used. Only a source that has proved itself can add
 * one, and it takes the place of the oldest in its set. */
#pragma once

#include "bpf/proof/seal.h"

/* Deadlines are rounded up, so that few packets have to write them. */
#define LB_DEADLINE_ROUNDING ((1ULL << 28) - 1)

LB_INLINE void tables_expect(__u64 *deadline, __u64 until)
{
	until |= LB_DEADLINE_ROUNDING;
	if (LB_READ(*deadline) < until)
		LB_WRITE(*deadline, until);
}

/* Where each field's keys begin in lb_proofs.keys. */
enum lb_proof_key {
	LB_KEY_SRC = 0,
	LB_KEY_DST = 4,
	LB_KEY_FAMILY = 8,
	LB_KEY_DPORT,
	LB_KEY_SPORT,
	LB_KEY_INTERFACE,
	LB_KEY_KIND,
	LB_KEY_NUMBER,
};

_Static_assert(LB_KEY_NUMBER < LB_PROOF_KEYS, "a key for each field");

/* Multilinear hashing, as in bpf/table/key.h. */
LB_INLINE __u64 tables_sum_address(const __u64 *keys, const union lb_address *address)
{
	__u64 sum = 0;

	LB_UNROLL
	for (__u32 i = 0; i < 4; i++) {
		sum += address->words[i] * keys[i];
		LB_OPAQUE(sum);
	}
	return sum;
}

LB_INLINE __u64 tables_finish(__u64 sum)
{
	return bits_stir(bits_stir(sum));
}

LB_INLINE __u64 own_address_hash(const struct lb_proofs *proofs, const union lb_address *address,
				 __u32 family)
{
	return tables_finish(tables_sum_address(proofs->keys + LB_KEY_SRC, address) +
			     (family + 1) * proofs->keys[LB_KEY_FAMILY]);
}

LB_INLINE __u32 own_address_set(__u64 hash)
{
	return (hash >> 48) % LB_OWN_ADDRESS_SETS;
}

/* Never 0, which marks a free place. */
LB_INLINE __u32 own_address_fingerprint(__u64 hash)
{
	return (__u32)(hash >> 16) | 1;
}

/* The broadcast addresses of the host's networks count too. */
LB_INLINE bool own_address_is_source(const struct lb_proofs *proofs, const struct lb_key *key)
{
	__u64 hash = own_address_hash(proofs, &key->src, key->family);
	const __u32 *set = proofs->own_addresses[own_address_set(hash)];

	LB_UNROLL
	for (__u32 way = 0; way < LB_PROOF_WAYS; way++)
		if (set[way] == own_address_fingerprint(hash))
			return true;
	return false;
}

/* `key` is that of a packet from the client. */
LB_INLINE __u64 service_sum(const struct lb_proofs *proofs, const struct lb_key *key, __u32 ifindex)
{
	return tables_sum_address(proofs->keys + LB_KEY_DST, &key->dst) +
	       (key->family + 1U) * proofs->keys[LB_KEY_FAMILY] +
	       key->dport * proofs->keys[LB_KEY_DPORT] + ifindex * proofs->keys[LB_KEY_INTERFACE];
}

LB_INLINE struct lb_service *service_place(struct lb_proofs *proofs, __u64 hash)
{
	return &proofs->services[(hash >> 48) % LB_SERVICES];
}

/* The service that a packet is for, if that has ever been learnt, and else NULL. */
LB_INLINE struct lb_service *service_of(struct lb_proofs *proofs, const struct lb_packet *packet)
{
	__u64 hash = tables_finish(service_sum(proofs, &packet->key, packet->ifindex));
	struct lb_service *service = service_place(proofs, hash);

	if (LB_READ(service->hash) != hash)
		return NULL;
	LB_OPAQUE(service);
	return service;
}

enum lb_note_kind {
	LB_NOTE_OF_CONNECTION = 1, /* a challenge was met */
	LB_NOTE_OF_ADDRESS,	   /* the same, for a SYN from any port */
	LB_NOTE_OF_COOKIE,
};

/* A note holds, from the top: a fingerprint, when it was written in ticks of 4.2 ms, and flags. */
#define LB_NOTE_FINGERPRINT (~0ULL << 28)
#define LB_NOTE_FLAG_BITS 2
#define LB_NOTE_TICKS ((1ULL << (28 - LB_NOTE_FLAG_BITS)) - 1)
#define LB_NOTE_TICK_SHIFT 22
#define LB_NOTE_CHARGED 1ULL  /* the limits have passed the packet that it proves */
#define LB_NOTE_ACCEPTED 2ULL /* the cookie has been made into a connection */

LB_INLINE __u64 note_hash(const struct lb_proofs *proofs, const struct lb_packet *packet,
			  enum lb_note_kind kind, __u32 number)
{
	const struct lb_key *key = &packet->key;
	__u64 sum = service_sum(proofs, key, packet->ifindex);

	LB_OPAQUE(sum);
	sum += tables_sum_address(proofs->keys + LB_KEY_SRC, &key->src) +
	       kind * proofs->keys[LB_KEY_KIND] + number * proofs->keys[LB_KEY_NUMBER];
	if (kind != LB_NOTE_OF_ADDRESS)
		sum += key->sport * proofs->keys[LB_KEY_SPORT];
	return tables_finish(sum);
}

LB_INLINE struct lb_note_set *note_set(struct lb_proofs *proofs, __u64 hash)
{
	return &proofs->sets[(bits_stir(hash) >> 48) % LB_NOTE_SETS];
}

/* In nanoseconds. It counts from a little ahead, since another CPU's cached clock may be. */
LB_INLINE __u64 note_age(__u64 note, __u64 now)
{
	const __u64 ahead = 8;
	__u64 ticks =
		((now >> LB_NOTE_TICK_SHIFT) + ahead - (note >> LB_NOTE_FLAG_BITS)) & LB_NOTE_TICKS;

	return (ticks - bits_lesser(ticks, ahead)) << LB_NOTE_TICK_SHIFT;
}

LB_INLINE __u64 *note_find(struct lb_note_set *set, __u64 hash)
{
	LB_UNROLL
	for (__u32 way = 0; way < LB_PROOF_WAYS; way++)
		if (!((LB_READ(set->notes[way]) ^ hash) & LB_NOTE_FINGERPRINT))
			return &set->notes[way];
	return NULL;
}

/* Returns 0 if there is none. */
LB_INLINE __u64 note_read(struct lb_proofs *proofs, __u64 hash)
{
	const __u64 *note = note_find(note_set(proofs, hash), hash);

	return note ? LB_READ(*note) : 0;
}

LB_INLINE void note_remove(struct lb_proofs *proofs, __u64 hash)
{
	__u64 *note = note_find(note_set(proofs, hash), hash);

	if (note)
		LB_WRITE(*note, 0);
}

/* The place of a note that is free, or else of the oldest. */
LB_INLINE __u64 *note_make_room(struct lb_note_set *set, __u64 now)
{
	__u64 best = 0;

	/* Without branches, each of which would double the paths that the verifier follows. */
	LB_UNROLL
	for (__u32 way = 0; way < LB_PROOF_WAYS; way++) {
		__u64 note = LB_READ(set->notes[way]);
		__u64 is_free = ((note >> 1) - 1) >> 63;
		__u64 rank = (note_age(note, now) | is_free << 56) * LB_PROOF_WAYS + way;

		best += rank - bits_lesser(best, rank);
		LB_OPAQUE(best);
	}
	return &set->notes[best % LB_PROOF_WAYS];
}

/* Renews the note and adds the flags, or writes a new one. If `is_another`, it is always new. All
 * packets of one connection come on one CPU, so a race can at worst lose another's note. */
LB_FUNCTION int note_write(struct lb_note_set *set, __u64 hash, __u64 flags, __u64 now,
			   __u32 is_another)
{
	if (!set)
		return 0;

	__u64 *note = is_another ? NULL : note_find(set, hash);

	if (note)
		flags |= LB_READ(*note) & ((1 << LB_NOTE_FLAG_BITS) - 1);
	else
		note = note_make_room(set, now);
	LB_WRITE(*note, (hash & LB_NOTE_FINGERPRINT) |
				((now >> LB_NOTE_TICK_SHIFT) & LB_NOTE_TICKS) << LB_NOTE_FLAG_BITS |
				flags);
	return 0;
}

/* For a cookie's ACK that is dropped. Its client sends it again, and until then the rest of what
 * that client sends must be dropped too, or the listener would reset the connection. */
LB_INLINE void note_keep_waiting(struct lb_proofs *proofs, __u64 hash, __u64 now)
{
	note_write(note_set(proofs, hash), hash, 0, now, false);
	tables_expect(&proofs->waiters_until, now + LB_SEAL_LIFE);
}
