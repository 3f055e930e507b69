/* A seal is a number that only this host can work out for a connection. It goes out in an answer,
 * and whoever sends it back has received that answer. So nothing is stored in between.
 *
 * It is SipHash-1-3 of the addresses and ports, under a secret that changes with each period. */
#pragma once

#include "bpf/platform.h"

/* A period lasts 8.6 s. A seal is good in its own period and the next. */
#define LB_SEAL_PERIOD_SHIFT 33
#define LB_SEAL_LIFE (2ULL << LB_SEAL_PERIOD_SHIFT)
/* The CPU that checks a seal may have a cached clock that is behind its maker's. */
#define LB_SEAL_CLOCK_SLACK (64 * LB_MILLISECOND)

/* A short seal has 32 bits: 25 of the hash, one of the period, and a remark of six. */
#define LB_REMARK_BITS 6
#define LB_REMARK_MASK ((1U << LB_REMARK_BITS) - 1)

/* A seal for one purpose is worth nothing for another. */
enum lb_purpose {
	LB_FOR_CHALLENGE = 1,
	LB_FOR_COOKIE,
	LB_FOR_TIMED_COOKIE,
};

LB_INLINE __u64 seal_rotate(__u64 value, __u32 bits)
{
	return value << bits | value >> (64 - bits);
}

LB_INLINE void seal_round(__u64 state[4])
{
	state[0] += state[1];
	state[1] = seal_rotate(state[1], 13) ^ state[0];
	state[0] = seal_rotate(state[0], 32);
	state[2] += state[3];
	state[3] = seal_rotate(state[3], 16) ^ state[2];
	state[0] += state[3];
	state[3] = seal_rotate(state[3], 21) ^ state[0];
	state[2] += state[1];
	state[1] = seal_rotate(state[1], 17) ^ state[2];
	state[2] = seal_rotate(state[2], 32);
}

LB_INLINE void seal_absorb(__u64 state[4], __u64 word)
{
	state[3] ^= word;
	seal_round(state);
	state[0] ^= word;
}

/* `occasion` is from seal_occasion(), and `numbers` is whatever else the seal must vouch for. */
LB_FUNCTION __u32 seal_hash(const struct lb_secret *secret, const struct lb_key *key,
			    __u64 occasion, __u64 numbers)
{
	if (!secret || !key)
		return 0;

	const __u64 low = secret->halves[0], high = secret->halves[1] ^ occasion;
	__u64 state[4] = {low ^ 0x736f6d6570736575, high ^ 0x646f72616e646f6d,
			  low ^ 0x6c7967656e657261, high ^ 0x7465646279746573};

	/* This word has the family, so no message is the start of another. */
	seal_absorb(state, key->rest);
	if (key->family == LB_IPV4) {
		seal_absorb(state, (__u64)key->src.words[0] << 32 | key->dst.words[0]);
	} else {
		seal_absorb(state, key->src.halves[0]);
		seal_absorb(state, key->src.halves[1]);
		seal_absorb(state, key->dst.halves[0]);
		seal_absorb(state, key->dst.halves[1]);
	}
	seal_absorb(state, numbers);
	state[2] ^= 0xff;
	seal_round(state);
	seal_round(state);
	seal_round(state);
	return (__u32)(state[0] ^ state[1] ^ state[2] ^ state[3]);
}

LB_INLINE __u64 seal_occasion(enum lb_purpose purpose, __u64 time)
{
	return time >> LB_SEAL_PERIOD_SHIFT << 2 | purpose;
}

LB_INLINE __u32 seal_short(const struct lb_secret *secret, const struct lb_key *key,
			   enum lb_purpose purpose, __u32 number, __u32 remark, __u64 time)
{
	__u32 period = (time >> LB_SEAL_PERIOD_SHIFT) & 1;
	__u32 hash =
		seal_hash(secret, key, seal_occasion(purpose, time), (__u64)remark << 32 | number);

	return (hash << 1 | period) << LB_REMARK_BITS | remark;
}

/* The start of the period that a short seal claims to be from. */
LB_INLINE __u64 seal_period_of(__u32 seal, __u64 now)
{
	__u64 latest = (now + LB_SEAL_CLOCK_SLACK) >> LB_SEAL_PERIOD_SHIFT;

	return (latest - ((latest ^ (seal >> LB_REMARK_BITS)) & 1)) << LB_SEAL_PERIOD_SHIFT;
}

LB_INLINE bool seal_short_is_good(const struct lb_secret *secret, const struct lb_key *key,
				  enum lb_purpose purpose, __u32 number, __u32 seal, __u64 now)
{
	return seal == seal_short(secret, key, purpose, number, seal & LB_REMARK_MASK,
				  seal_period_of(seal, now));
}
