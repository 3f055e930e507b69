/* Asking the kernel for a socket costs several times what the rest of a packet's way does. So a
 * connection that was found is remembered for about a second. One that is forgotten early is merely
 * looked up again, and one that has just ended counts as open until that second is over. */
#pragma once

#include "bpf/maps.h"

/* 256 ticks are from a quarter of a second to two and a half. */
#define LB_KNOWN_TICK_SHIFT 8

LB_INLINE __u64 known_hash(const struct lb_key *key)
{
	__u64 hash = bits_stir(memory_hashing(NULL)->keys[3] ^ key->rest);

	hash = bits_stir(bits_stir(hash ^ key->src.halves[0]) ^ key->dst.halves[0]);
	if (key->family == LB_IPV6)
		hash = bits_stir(bits_stir(hash ^ key->src.halves[1]) ^ key->dst.halves[1]);
	return bits_stir(hash);
}

/* What its place holds while the connection is known. */
LB_INLINE __u64 known_mark(__u64 hash)
{
	return hash + (memory_tick(NULL) >> LB_KNOWN_TICK_SHIFT);
}

LB_INLINE __u64 *known_place(__u64 hash)
{
	struct lb_ports_seen *seen = map_entry(&lb_ports_seen, 0);

	if (!seen)
		return NULL;
	LB_OPAQUE(seen);
	return &seen->connections[(hash >> 48) % LB_KNOWN_CONNECTIONS];
}

/* A SYN begins another connection, even between the same ports. */
LB_INLINE bool known_is_connected(const struct lb_packet *packet)
{
	__u64 hash = known_hash(&packet->key);
	const __u64 *place = known_place(hash);

	return place && LB_READ(*place) == known_mark(hash) && packet->kind == LB_KIND_PLAIN;
}

/* Returns the standing that it is given. */
LB_INLINE __u32 known_note(const struct lb_packet *packet, __u32 standing)
{
	if (standing != LB_STANDING_CONNECTED)
		return standing;

	__u64 hash = known_hash(&packet->key);
	__u64 *place = known_place(hash);

	if (place)
		LB_WRITE(*place, known_mark(hash));
	return standing;
}
