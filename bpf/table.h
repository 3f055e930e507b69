/* The flow table. A key may live in either of two sets, and an empty bucket is a free slot. When
 * all eight are in use, the one that would be missed least makes way. */
#pragma once

#include "rescale.h"

LB_INLINE struct lb_bucket *table_bucket(lb_memory memory, __u32 slot)
{
	struct lb_set *set = memory_set(memory, slot / LB_WAYS);

	return set ? &set->ways[slot % LB_WAYS] : NULL;
}

/* LB_WAYS if it is not there. */
LB_INLINE __u32 table_way_of(const struct lb_set *set, __u32 fingerprint)
{
	LB_UNROLL
	for (__u32 way = 0; way < LB_WAYS; way++)
		if (LB_READ(set->ways[way].label.fingerprint) == fingerprint)
			return way;
	return LB_WAYS;
}

LB_INLINE struct lb_bucket *table_find(lb_memory memory, struct lb_step *step)
{
	LB_UNROLL
	for (__u32 choice = 0; choice < 2; choice++) {
		struct lb_set *set = memory_set(memory, step->sets[choice]);
		__u64 way = set ? table_way_of(set, step->fingerprint) : LB_WAYS;

		if (way < LB_WAYS) {
			step->slot = step->sets[choice] * LB_WAYS + (__u32)way;
			return &set->ways[way];
		}
	}
	step->slot = LB_NO_SLOT;
	return NULL;
}

/* Lowest for the set with the fewest buckets in use. The low bits name its longest idle way. */
LB_INLINE __u64 table_rank_set(const struct lb_set *set, __u64 now)
{
	__u64 oldest = ~0ULL >> 1;
	__u64 in_use = 0;

	LB_UNROLL
	for (__u32 way = 0; way < LB_WAYS; way++) {
		__u64 time = LB_READ(set->ways[way].word) & LB_WORD_TIME;

		in_use += (now - time) >> 63;
		oldest = bits_lesser(oldest, time * LB_WAYS + way);
		LB_OPAQUE(in_use);
		LB_OPAQUE(oldest);
	}
	return in_use * 2 * LB_WAYS + oldest % LB_WAYS;
}

#define LB_RANK_CLASS_SHIFT 56

/* Trials go first, then buckets that never dropped, then those that did, and bans last. Within a
 * class, the emptiest relative to its own capacity. */
LB_INLINE __u64 table_rank_bucket(const struct lb_bucket *bucket, __u64 now)
{
	const __u32 one = 1U << LB_DEPTH_FRACTION_BITS;
	union lb_label label = {.whole = LB_READ(bucket->label.whole)};
	__u64 word = LB_READ(bucket->word);
	__u64 level = (word - now) & LB_WORD_TIME;
	__u64 fullness = (level * (one + label.depth % one) << 7) >> (label.depth / one);
	__u64 dropped = (LB_HISTORY_CLEAN - (__u64)label.history) >> 63;
	__u64 class = 1 + dropped + 2 * ((word / LB_WORD_BANNED) & 1);
	__u64 enforced = ((word / LB_WORD_TRIAL) & 1) - 1;

	LB_OPAQUE(enforced);
	return (class & enforced) << LB_RANK_CLASS_SHIFT | (fullness << 16 >> 8 & ~0xffULL);
}

/* Returns the rank of the victim, with its place among the eight in the low bits. */
LB_FUNCTION __u64 table_pick_victim(const struct lb_set *first, const struct lb_set *second,
				    __u64 now)
{
	__u64 lowest = ~0ULL >> 1;

	if (!first || !second)
		return lowest;
	LB_UNROLL
	for (__u32 way = 0; way < LB_WAYS; way++) {
		lowest = bits_lesser(lowest, table_rank_bucket(&first->ways[way], now) + way);
		LB_OPAQUE(lowest);
		lowest = bits_lesser(lowest,
				     table_rank_bucket(&second->ways[way], now) + LB_WAYS + way);
		LB_OPAQUE(lowest);
	}
	return lowest;
}

enum lb_claim {
	LB_CLAIMED,
	LB_CLAIM_LOST, /* another CPU was quicker, perhaps with this very key */
	LB_CLAIM_NO_ROOM,
};

/* The word is emptied first, so that nobody can find the new label over the old level. */
LB_INLINE bool table_take(struct lb_bucket *bucket, union lb_label label, __u64 word, __u64 flags,
			  struct lb_step *step)
{
	__u64 empty = flags | (label.scale & LB_SCALE_PHASE ? 0 : LB_WORD_PHASE);
	union lb_label mine = {
		.fingerprint = step->fingerprint,
		.scale = step->terms.scale | rescale_phase(empty),
		.depth = step->terms.depth,
	};

	step->word = empty;
	return __sync_val_compare_and_swap(&bucket->word, word, empty) == word &&
	       __sync_val_compare_and_swap(&bucket->label.whole, label.whole, mine.whole) ==
		       label.whole;
}

/* Gives the step a slot with an empty bucket. A trial never evicts a bucket that is enforced. */
LB_FUNCTION int table_claim(lb_memory memory, struct lb_step *step, bool trial)
{
	if (!step)
		return LB_CLAIM_NO_ROOM;

	struct lb_set *first = memory_set(memory, step->sets[0]);
	struct lb_set *second = memory_set(memory, step->sets[1]);

	if (!first || !second)
		return LB_CLAIM_NO_ROOM;

	__u64 rank = bits_lesser(table_rank_set(first, step->now),
				 table_rank_set(second, step->now) + LB_WAYS);
	bool evicting = rank >= 2ULL * LB_WAYS * LB_WAYS;

	if (evicting) {
		rank = table_pick_victim(first, second, step->now);
		if (trial && rank >> LB_RANK_CLASS_SHIFT)
			return LB_CLAIM_NO_ROOM;
	}
	step->slot = step->sets[(rank / LB_WAYS) & 1] * LB_WAYS + (__u32)(rank % LB_WAYS);

	struct lb_bucket *bucket = table_bucket(memory, step->slot);

	if (!bucket)
		return LB_CLAIM_NO_ROOM;

	union lb_label label = {.whole = LB_READ(bucket->label.whole)};
	__u64 word = LB_READ(bucket->word);

	/* Looked for again after the choice: a twin that swayed the choice is visible by now. */
	if (table_way_of(first, step->fingerprint) < LB_WAYS ||
	    table_way_of(second, step->fingerprint) < LB_WAYS ||
	    (!evicting && bucket_level(word, step->now)) ||
	    !table_take(bucket, label, word, trial ? LB_WORD_TRIAL : 0, step))
		return LB_CLAIM_LOST;
	if (evicting) {
		struct lb_counters *counters = memory_counters(memory);

		if (counters)
			counters->interface.evictions++;
	}
	return LB_CLAIMED;
}
