/* A packet's key is its header fields, with those outside the limit's scope set to zero. This file
 * makes the key and hashes it. The hash gives the fingerprint by which the key's bucket is known,
 * and the three sets in which that bucket may be. */
#pragma once

#include "bpf/bits.h"
#include "bpf/platform.h"

/* The 32-bit words of an address. */
#define LB_IPV4_WORDS 1
#define LB_IPV6_WORDS 4

LB_INLINE union lb_address key_mask_address(const union lb_address *address,
					    const union lb_address *mask)
{
	return (union lb_address){.halves = {address->halves[0] & mask->halves[0],
					     address->halves[1] & mask->halves[1]}};
}

LB_INLINE void key_cut_words(struct lb_key *key, const struct lb_key *mask,
			     const struct lb_packet *packet, __u32 address_words)
{
	const struct lb_key lengths = {.src_length = 0xff, .dst_length = 0xff};

	if (address_words == LB_IPV4_WORDS) {
		key->src.words[0] = packet->key.src.words[0] & mask->src.words[0];
		key->dst.words[0] = packet->key.dst.words[0] & mask->dst.words[0];
	} else {
		key->src = key_mask_address(&packet->key.src, &mask->src);
		key->dst = key_mask_address(&packet->key.dst, &mask->dst);
	}
	key->rest_words[0] = packet->key.rest_words[0] & mask->rest_words[0];
	key->rest_words[1] =
		(packet->key.rest_words[1] | lengths.rest_words[1]) & mask->rest_words[1];
}

/* Keeps the fields of the limit's scope. */
LB_INLINE void key_cut(struct lb_key *key, const struct lb_limit *limit,
		       const struct lb_packet *packet)
{
	key_cut_words(key, &limit->masks[packet->key.family & 1], packet, LB_IPV6_WORDS);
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

/* The scopes with `dev` or `mac`, which go by where a packet is on the link: feature/member.h. */
#define LB_PER_NEIGHBOUR (LB_LIMIT_PER_MEMBER | LB_LIMIT_PER_MAC)

/* The first half of an address that begins with the packet's Ethernet address. */
LB_INLINE __u64 key_mac_of(const struct lb_packet *packet)
{
	__u64 half = 0;

	LB_UNROLL
	for (__u32 i = 0; i < LB_MAC_BYTES; i++)
		half |= (__u64)packet->mac[i] << (56 - 8 * i);
	return LB_SWAP64(half);
}

LB_INLINE void key_set_mac(struct lb_key *key, const struct lb_limit *limit,
			   const struct lb_packet *packet)
{
	if (limit->masks[LB_IPV4].src_length | limit->masks[LB_IPV6].src_length) {
		key->dst.halves[0] = key_mac_of(packet);
		key->family |= LB_KEY_MAC_IN_DST;
	} else {
		key->src.halves[0] = key_mac_of(packet);
		key->family |= LB_KEY_MAC_IN_SRC;
	}
}

/* Makes the key for the record of a bucket that belongs to a customer or to a neighbour. */
LB_INLINE void key_cut_as_placed(struct lb_key *key, const struct lb_limit *limit,
				 const struct lb_packet *packet, const struct lb_step *step)
{
	if (limit->flags & LB_LIMIT_PER_MAC)
		key_set_mac(key, limit, packet);
	if (limit->flags & LB_LIMIT_PER_MEMBER)
		lb_key_set_member(key, step->member);
	if (!(limit->flags & LB_PER_NEIGHBOUR))
		key_cut_for_customer(key, limit, packet, step->customer_length);
}

/* All prefixes of a group, of either family, count as one address, of this impossible length. */
#define LB_GROUP_LENGTH 0xff

LB_INLINE void key_join_group(struct lb_key *key, const struct lb_limit *limit, __u64 group)
{
	const union lb_address name = {.halves = {0, group}};

	if (limit->flags & LB_LIMIT_FOR_SRC) {
		key->src = name;
		key->src_length = LB_GROUP_LENGTH;
	} else {
		key->dst = name;
		key->dst_length = LB_GROUP_LENGTH;
	}
	if (key->src_length != LB_GROUP_LENGTH ? !key->src_length : !key->dst_length)
		key->family = 0;
}

/* Adds two words of an IPv6 address. They are hidden until now, or clang would split all four
 * halves at once, and keep the words on the stack. */
LB_INLINE __u64 key_add_half(__u64 sum, __u64 half, const __u64 *keys)
{
	LB_OPAQUE(half);

	const union lb_address address = {.halves = {half}};

	sum += address.words[0] * keys[0] + address.words[1] * keys[2];
	LB_OPAQUE(sum);
	return sum;
}

/* Each half is masked only when its turn comes, for the same reason. */
LB_INLINE __u64 key_add_ipv6(__u64 sum, const struct lb_hashing *hashing, const struct lb_key *key,
			     const struct lb_key *mask)
{
	sum = key_add_half(sum, key->src.halves[0] & mask->src.halves[0], &hashing->keys[3]);
	sum = key_add_half(sum, key->dst.halves[0] & mask->dst.halves[0], &hashing->keys[4]);
	sum = key_add_half(sum, key->src.halves[1] & mask->src.halves[1], &hashing->keys[7]);
	return key_add_half(sum, key->dst.halves[1] & mask->dst.halves[1], &hashing->keys[8]);
}

LB_INLINE __u64 key_sum_rest(const struct lb_hashing *hashing, const struct lb_key *key)
{
	return key->rest_words[0] * hashing->keys[1] + key->rest_words[1] * hashing->keys[2];
}

/* Multilinear hashing: whatever two keys are picked without the secret, their fingerprints are
 * equal with odds of 2^-32. */
LB_INLINE __u64 key_sum(const struct lb_hashing *hashing, const struct lb_key *key,
			__u32 address_words)
{
	__u64 sum = key_sum_rest(hashing, key);

	if (address_words == LB_IPV4_WORDS)
		return sum + key->src.words[0] * hashing->keys[3] +
		       key->dst.words[0] * hashing->keys[4];
	return key_add_ipv6(sum, hashing, key, key);
}

/* The sum of key_cut()'s key, without the words that IPv4 leaves zero. */
LB_INLINE __u64 key_sum_of_scope(const struct lb_hashing *hashing, const struct lb_limit *limit,
				 const struct lb_packet *packet)
{
	struct lb_key key;

	if (LB_LIKELY(packet->key.family == LB_IPV4)) {
		key_cut_words(&key, &limit->masks[LB_IPV4], packet, LB_IPV4_WORDS);
		return key_sum(hashing, &key, LB_IPV4_WORDS);
	}
	key_cut_words(&key, &limit->masks[LB_IPV6], packet, LB_IPV6_WORDS);
	return key_add_ipv6(key_sum_rest(hashing, &key), hashing, &packet->key,
			    &limit->masks[LB_IPV6]);
}

/* A level in packets means nothing in bytes. */
LB_INLINE __u32 key_salt(const struct lb_limit *limit, const struct lb_step *step)
{
	return limit->id * 2 + step->terms.unit;
}

LB_INLINE void key_place_total(const struct lb_limit *limit, struct lb_step *step)
{
	step->hash = key_salt(limit, step);
	step->near = limit->cell & (LB_TOTAL_SETS - 1);
}

LB_INLINE __u32 key_near_set(const struct lb_hashing *hashing, __u64 hash)
{
	return LB_TOTAL_SETS + bits_reduce((__u32)(hash >> 32), hashing->near_sets);
}

/* The secret multiplier hides the sum's linear structure from the choice of sets. */
LB_INLINE void key_place(const struct lb_hashing *hashing, const struct lb_limit *limit, __u64 sum,
			 struct lb_step *step)
{
	sum += key_salt(limit, step) * hashing->keys[0];
	step->hash = (sum ^ (sum >> 32)) * (hashing->keys[11] | 1);
	step->near = key_near_set(hashing, step->hash);
}

struct lb_far_sets {
	__u32 first;
	__u32 second;
};

/* A limit with the scope `total` has only one set, which also stands for its far sets. */
LB_INLINE struct lb_far_sets key_far_sets(const struct lb_hashing *hashing,
					  const struct lb_step *step)
{
	__u32 first = LB_TOTAL_SETS + hashing->near_sets +
		      bits_reduce((__u32)(bits_stir(step->hash) >> 32),
				  hashing->sets - hashing->near_sets);

	if (LB_UNLIKELY(step->near < LB_TOTAL_SETS))
		return (struct lb_far_sets){step->near, step->near};
	return (struct lb_far_sets){
		first, first ^ (1 + bits_reduce((__u32)step->hash, LB_SETS_PER_PAGE - 1))};
}
