/* From a packet to the place of its bucket. */
#pragma once

#include "bits.h"
#include "platform.h"

/* Keeps the fields of the limit's scope. */
LB_INLINE void key_cut(struct lb_key *key, const struct lb_limit *limit,
		       const struct lb_packet *packet)
{
	const struct lb_key *mask = &limit->masks[packet->key.family & 1];
	const struct lb_key lengths = {.src_length = 0xff, .dst_length = 0xff};

	key->src.halves[0] = packet->key.src.halves[0] & mask->src.halves[0];
	key->src.halves[1] = packet->key.src.halves[1] & mask->src.halves[1];
	key->dst.halves[0] = packet->key.dst.halves[0] & mask->dst.halves[0];
	key->dst.halves[1] = packet->key.dst.halves[1] & mask->dst.halves[1];
	key->rest = (packet->key.rest | lengths.rest) & mask->rest;
}

/* The address that --for applies to is cut to the customer's length in place of the scope's. */
LB_INLINE void key_cut_for_customer(struct lb_key *key, const struct lb_limit *limit,
				    const struct lb_packet *packet, __u8 length)
{
	if (limit->flags & LB_LIMIT_FOR_SRC) {
		key->src = address_truncate(&packet->key.src, length);
		key->src_length = length;
	} else {
		key->dst = address_truncate(&packet->key.dst, length);
		key->dst_length = length;
	}
}

/* All prefixes of a group, of either family, count as one address. */
LB_INLINE void key_join_group(struct lb_key *key, const struct lb_limit *limit, __u64 group)
{
	const union lb_address name = {.halves = {0, group}};

	if (limit->flags & LB_LIMIT_FOR_SRC) {
		key->src = name;
		key->src_length = LB_NO_CUSTOMER;
	} else {
		key->dst = name;
		key->dst_length = LB_NO_CUSTOMER;
	}
	if (key->src_length != LB_NO_CUSTOMER ? !key->src_length : !key->dst_length)
		key->family = 0;
}

LB_INLINE __u64 key_sum_word(const volatile __u64 *secret, __u64 two_words)
{
	return (two_words & 0xffffffff) * secret[0] + (two_words >> 32) * secret[1];
}

/* Multilinear hashing: whatever two keys are picked without the secret, their sums are equal with
 * odds of 2^-32 at most. The stirring then hides the linear structure. */
LB_INLINE __u64 key_hash(const volatile struct lb_hashing *hashing, const struct lb_key *key,
			 __u32 salt)
{
	const volatile __u64 *secret = hashing->keys;
	__u64 sum = salt * secret[0] + key_sum_word(secret + 1, key->rest) +
		    key_sum_word(secret + 3, key->src.halves[0]) +
		    key_sum_word(secret + 5, key->dst.halves[0]);

	if (key->src.halves[1] | key->dst.halves[1])
		sum += key_sum_word(secret + 7, key->src.halves[1]) +
		       key_sum_word(secret + 9, key->dst.halves[1]);
	sum = bits_stir(bits_stir(sum) ^ secret[11]);
	return sum ^ (sum >> 32);
}

LB_INLINE void key_place(lb_memory memory, const struct lb_limit *limit, const struct lb_key *key,
			 __u32 unit, struct lb_step *step)
{
	const volatile struct lb_hashing *hashing = memory_hashing(memory);
	/* A level in packets means nothing in bytes. */
	__u32 salt = limit->id * 2 + unit;

	if (LB_UNLIKELY(limit->flags & LB_LIMIT_TOTAL)) {
		step->fingerprint = salt;
		step->sets[0] = step->sets[1] = step->sets[2] = limit->cell & (LB_TOTAL_SETS - 1);
		return;
	}

	__u64 hash = key_hash(hashing, key, salt);
	__u32 near_sets = hashing->near_sets;
	__u32 far = LB_TOTAL_SETS + near_sets +
		    bits_reduce((__u32)(hash >> 32), hashing->sets - near_sets);

	step->fingerprint = (__u32)hash;
	step->sets[0] = LB_TOTAL_SETS + bits_reduce((__u32)((hash * LB_GOLDEN) >> 32), near_sets);
	step->sets[1] = far;
	step->sets[2] = far ^ (1 + bits_reduce((__u32)hash, LB_SETS_PER_PAGE - 1));
}
