/* The flow table. An empty bucket is a free slot. A new key takes one in its near set, or else in
 * the emptier of its two far sets. If those are full, the bucket missed least makes way. */
#pragma once

#include "rescale.h"
#include "spill.h"

LB_INLINE struct lb_bucket *table_bucket(lb_memory memory, __u32 slot)
{
	struct lb_set *set = memory_set(memory, slot / LB_WAYS);

	return set ? &set->ways[slot % LB_WAYS] : NULL;
}

LB_INLINE struct lb_bucket *table_search(struct lb_set *set, __u32 choice, struct lb_step *step)
{
	LB_UNROLL
	for (__u32 way = 0; way < LB_WAYS; way++) {
		if (LB_READ(set->ways[way].label.fingerprint) == step->fingerprint) {
			step->slot = step->sets[choice] * LB_WAYS + way;
			return &set->ways[way];
		}
	}
	return NULL;
}

LB_INLINE bool table_has_room(const struct lb_set *set, __u64 now)
{
	__u64 all_in_use = ~0ULL;

	LB_UNROLL
	for (__u32 way = 0; way < LB_WAYS; way++)
		all_in_use &= now - (LB_READ(set->ways[way].word) & LB_WORD_TIME);
	return !(all_in_use >> 63);
}

LB_INLINE struct lb_bucket *table_find(lb_memory memory, struct lb_step *step)
{
	struct lb_set *near = memory_set(memory, step->sets[0]);
	struct lb_bucket *bucket = near ? table_search(near, 0, step) : NULL;

	if (LB_LIKELY(bucket))
		return bucket;
	step->slot = LB_NO_SLOT;
	if (!near || (!spill_is_live(memory, step) && table_has_room(near, step->now)))
		return NULL;

	struct lb_set *first = memory_set(memory, step->sets[1]);
	struct lb_set *second = memory_set(memory, step->sets[2]);

	if (!first || !second)
		return NULL;
	/* Fetches the second line while the first is on its way. */
	(void)LB_READ(second->ways[0].word);
	bucket = table_search(first, 1, step);
	return bucket ? bucket : table_search(second, 2, step);
}

/* The low bits of a rank are a place: choice * LB_WAYS + way. */
#define LB_RANK_PLACES 16ULL
#define LB_RANK_FULL_SET (LB_WAYS * LB_RANK_PLACES)
#define LB_RANK_CLASS_SHIFT 56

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
	return in_use * LB_RANK_PLACES + oldest % LB_WAYS;
}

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

/* Returns the rank of the victim. */
LB_FUNCTION __u64 table_pick_victim(const struct lb_set *first, const struct lb_set *second,
				    __u64 now)
{
	__u64 lowest = ~0ULL >> 1;

	if (!first || !second)
		return lowest;
	LB_UNROLL
	for (__u32 way = 0; way < LB_WAYS; way++) {
		lowest = bits_lesser(lowest,
				     table_rank_bucket(&first->ways[way], now) + LB_WAYS + way);
		LB_OPAQUE(lowest);
		lowest = bits_lesser(lowest, table_rank_bucket(&second->ways[way], now) +
						     2 * LB_WAYS + way);
		LB_OPAQUE(lowest);
	}
	return lowest;
}

LB_INLINE bool table_holds(const struct lb_set *set, __u32 fingerprint)
{
	LB_UNROLL
	for (__u32 way = 0; way < LB_WAYS; way++)
		if (LB_READ(set->ways[way].label.fingerprint) == fingerprint)
			return true;
	return false;
}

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

/* Gives the step a slot with an empty bucket, or returns NULL: another CPU was quicker, perhaps
 * with this very key, or this is a trial, which never evicts a bucket that is enforced. */
LB_INLINE struct lb_bucket *table_claim(lb_memory memory, struct lb_step *step, bool trial)
{
	struct lb_set *near = memory_set(memory, step->sets[0]);
	struct lb_set *first = memory_set(memory, step->sets[1]);
	struct lb_set *second = memory_set(memory, step->sets[2]);

	if (!near || !first || !second)
		return NULL;

	__u64 rank = table_rank_set(near, step->now);

	if (rank >= LB_RANK_FULL_SET)
		rank = bits_lesser(table_rank_set(first, step->now) + LB_WAYS,
				   table_rank_set(second, step->now) + 2 * LB_WAYS);

	bool evicting = rank >= LB_RANK_FULL_SET;

	if (evicting) {
		rank = table_pick_victim(first, second, step->now);
		if (trial && rank >> LB_RANK_CLASS_SHIFT)
			return NULL;
	}

	__u64 choice = rank % LB_RANK_PLACES / LB_WAYS;

	LB_OPAQUE(choice);
	if (choice >= LB_CHOICES)
		return NULL;

	__u32 slot = step->sets[choice] * LB_WAYS + (__u32)(rank % LB_WAYS);
	struct lb_bucket *bucket = table_bucket(memory, slot);

	if (!bucket)
		return NULL;

	union lb_label label = {.whole = LB_READ(bucket->label.whole)};
	__u64 word = LB_READ(bucket->word);

	/* Looked for again after the choice: a twin that swayed the choice is visible by now. */
	if (table_holds(near, step->fingerprint) ||
	    ((choice || spill_is_live(memory, step)) &&
	     (table_holds(first, step->fingerprint) || table_holds(second, step->fingerprint))) ||
	    (!evicting && bucket_level(word, step->now)) ||
	    !table_take(bucket, label, word, trial ? LB_WORD_TRIAL : 0, step))
		return NULL;
	step->slot = slot;
	if (evicting) {
		struct lb_counters *counters = memory_counters(memory);

		if (counters)
			counters->interface.evictions++;
	}
	return bucket;
}
