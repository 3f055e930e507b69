/* This file finds a slot for a key that has no bucket yet. A bucket that has leaked empty
 * counts as a free slot, so nothing is ever deleted. The key takes a free slot in its near set,
 * or else in the emptier of its two far sets. If those are full too, it evicts the bucket whose
 * loss matters least.
 *
 * To choose without branches, each candidate is given a number, its rank, and the
 * lowest rank wins. */
#pragma once

#include "bpf/table/rescale.h"
#include "bpf/table/table.h"

/* The low bits of a rank say where the candidate is: its way, plus LB_WAYS if it is in the
 * second far set. */
#define LB_RANK_PLACES (2ULL * LB_WAYS)
#define LB_RANK_FULL_SET (LB_WAYS * LB_RANK_PLACES)
#define LB_RANK_WORTH_SHIFT 56

/* Finds the bucket of the set that is empty soonest. Returns its time * LB_WAYS + its way. */
LB_INLINE __u64 claim_earliest(const struct lb_set *set)
{
	__u64 earliest = (LB_READ(set->ways[0].word) & LB_WORD_TIME) * LB_WAYS;

	LB_UNROLL
	for (__u32 way = 1; way < LB_WAYS; way++) {
		__u64 time = LB_READ(set->ways[way].word) & LB_WORD_TIME;

		earliest = bits_lesser(earliest, time * LB_WAYS + way);
		LB_OPAQUE(earliest);
	}
	return earliest;
}

/* Ranks a set by how many of its buckets are in use. The low bits give the way that
 * is empty soonest. */
LB_INLINE __u64 claim_rank_set(const struct lb_set *set, __u64 now)
{
	__u64 in_use = 0;

	LB_UNROLL
	for (__u32 way = 0; way < LB_WAYS; way++) {
		in_use += (now - (LB_READ(set->ways[way].word) & LB_WORD_TIME)) >> 63;
		LB_OPAQUE(in_use);
	}
	return in_use * LB_RANK_PLACES + claim_earliest(set) % LB_WAYS;
}

/* Ranks a bucket for eviction. Those of dry runs are evicted first, then buckets that never
 * dropped, then those that did, and banned ones last. Among equals, the one that is emptiest for
 * its capacity goes first. */
LB_INLINE __u64 claim_rank_bucket(const struct lb_bucket *bucket, __u64 now)
{
	const __u32 one = 1U << LB_DEPTH_FRACTION_BITS;
	union lb_tag tag = {.whole = LB_READ(bucket->tag.whole)};
	__u64 word = LB_READ(bucket->word);
	__u64 level = (word - now) & LB_WORD_TIME;
	__u64 fullness = (level * (one + tag.depth % one) << 7) >> (tag.depth / one);
	__u64 dropped = (LB_HISTORY_CLEAN - (__u64)tag.history) >> 63;
	__u64 worth = 1 + dropped + 2 * ((word / LB_WORD_BANNED) & 1);
	__u64 enforced = ((word / LB_WORD_DRY_RUN) & 1) - 1;

	LB_OPAQUE(enforced);
	return (worth & enforced) << LB_RANK_WORTH_SHIFT | (fullness << 16 >> 8 & ~0xffULL);
}

/* Returns the rank of the victim. */
LB_FUNCTION __u64 claim_pick_victim(const struct lb_set *first, const struct lb_set *second,
				    __u64 now)
{
	__u64 lowest = ~0ULL >> 1;

	if (!first || !second)
		return lowest;
	LB_UNROLL
	for (__u32 way = 0; way < LB_WAYS; way++) {
		lowest = bits_lesser(lowest, claim_rank_bucket(&first->ways[way], now) + way);
		LB_OPAQUE(lowest);
		lowest = bits_lesser(lowest,
				     claim_rank_bucket(&second->ways[way], now) + LB_WAYS + way);
		LB_OPAQUE(lowest);
	}
	return lowest;
}

LB_INLINE bool claim_holds(const struct lb_set *set, const struct lb_step *step)
{
	LB_UNROLL
	for (__u32 way = 0; way < LB_WAYS; way++)
		if (LB_READ(set->ways[way].tag.fingerprint) == (__u32)step->hash)
			return true;
	return false;
}

/* Gives the slot to the step's key, unless its tag or word has changed since it was read. The
 * word is emptied first, so that no other CPU can see the new key with the old key's level. */
LB_INLINE bool claim_take(struct lb_bucket *bucket, union lb_tag tag, __u64 word, __u64 flags,
			  struct lb_step *step)
{
	__u64 empty = flags | (tag.scale & LB_SCALE_PHASE ? 0 : LB_WORD_PHASE);
	union lb_tag mine = {
		.fingerprint = (__u32)step->hash,
		.scale = step->terms.scale | rescale_phase(empty),
		.depth = step->terms.depth,
	};

	step->word = empty;
	return __sync_val_compare_and_swap(&bucket->word, word, empty) == word &&
	       __sync_val_compare_and_swap(&bucket->tag.whole, tag.whole, mine.whole) == tag.whole;
}

/* claim_near() and claim_far() return the key's new, empty bucket, or NULL if another CPU was
 * quicker. That CPU may have been claiming for the same key, and its new bucket may be the reason
 * why this CPU chose another slot. So both look for the key again, or it could get two buckets. */
LB_INLINE struct lb_bucket *claim_near(struct lb_set *near, __u64 way, __u64 flags,
				       struct lb_step *step)
{
	struct lb_bucket *bucket = &near->ways[way];
	union lb_tag tag = {.whole = LB_READ(bucket->tag.whole)};
	__u64 word = LB_READ(LB_AFTER(tag.whole, bucket)->word);

	if (LB_UNLIKELY(claim_holds(LB_AFTER(word, near), step) ||
			(word & LB_WORD_TIME) > step->now ||
			!claim_take(bucket, tag, word, flags, step)))
		return NULL;
	step->slot = step->near * LB_WAYS + (__u32)way;
	return bucket;
}

/* This also returns NULL for a dry run that finds no room, because a dry run must never evict a
 * bucket that is enforced. */
LB_INLINE struct lb_bucket *claim_far(lb_memory memory, const struct lb_set *near, __u64 flags,
				      struct lb_step *step)
{
	struct lb_far_sets far = key_far_sets(memory_hashing(memory), step);
	struct lb_set *first = memory_set(memory, far.first);
	struct lb_set *second = memory_set(memory, far.second);

	if (!first || !second)
		return NULL;

	__u64 rank = bits_lesser(claim_rank_set(first, step->now),
				 claim_rank_set(second, step->now) + LB_WAYS);
	bool evicting = rank >= LB_RANK_FULL_SET;

	if (evicting) {
		rank = claim_pick_victim(first, second, step->now);
		if ((flags & LB_WORD_DRY_RUN) && rank >> LB_RANK_WORTH_SHIFT)
			return NULL;
	}

	__u32 slot = (rank & LB_WAYS ? far.second : far.first) * LB_WAYS + (__u32)(rank % LB_WAYS);
	struct lb_bucket *bucket = table_bucket(memory, slot);

	if (!bucket)
		return NULL;

	union lb_tag tag = {.whole = LB_READ(bucket->tag.whole)};
	__u64 word = LB_READ(LB_AFTER(tag.whole, bucket)->word);

	if (claim_holds(LB_AFTER(word, first), step) || claim_holds(LB_AFTER(word, second), step)) {
		/* The key has a far bucket after all. table_find() may have skipped the far sets,
		 * so make it search them at the next try. */
		spill_extend(memory, step, step->now);
		return NULL;
	}
	if (claim_holds(LB_AFTER(word, near), step) ||
	    (!evicting && (word & LB_WORD_TIME) > step->now) ||
	    !claim_take(bucket, tag, word, flags, step))
		return NULL;
	step->slot = slot;
	memory_counters(memory)->interface.evictions += evicting;
	return bucket;
}

LB_INLINE struct lb_bucket *claim_bucket(lb_memory memory, __u64 flags, struct lb_step *step)
{
	struct lb_set *near = memory_set(memory, step->near);

	if (!near)
		return NULL;

	__u64 earliest = claim_earliest(near);

	return earliest / LB_WAYS <= step->now ? claim_near(near, earliest % LB_WAYS, flags, step)
					       : claim_far(memory, near, flags, step);
}
