/* Checking is the first pass of a packet over one limit. It finds the bucket, and sees whether the
 * packet fits. Nothing is charged here, because a packet that another limit refuses must cost this
 * one nothing. What is found goes into the limit's step, for charge.h to use. */
#pragma once

#include "bpf/features.h"
#include "bpf/refresh.h"
#include "bpf/table/table.h"

LB_INLINE const struct lb_limit *check_limit(const struct lb_policy *policy, __u64 index)
{
	const struct lb_limit *limit = &policy->limits[index & (LB_LIMITS - 1)];

	LB_OPAQUE(limit);
	return limit;
}

/* Often every limit matches, so the index is the number of limits that were checked before. */
LB_INLINE __u64 check_index(__u64 bit, __u64 checked)
{
	return LB_LIKELY(bit == 1ULL << checked) ? checked : bits_lowest_index(bit);
}

/* A rate of `0/s` or `unlimited` needs no bucket. */
LB_INLINE bool step_has_bucket(const struct lb_step *step)
{
	return step->terms.unit <= LB_UNIT_BYTES;
}

LB_INLINE void check_place(lb_memory memory, const struct lb_limit *limit,
			   const struct lb_packet *packet, struct lb_step *step)
{
	const struct lb_hashing *hashing = memory_hashing(memory);

	if (LB_UNLIKELY(limit->flags & LB_LIMIT_TOTAL))
		key_place_total(limit, step);
	else
		key_place(hashing, limit, key_sum_of_scope(hashing, limit, packet), step);
}

/* Fills in the step's terms and, if they have a bucket, where that is or would be. False if the
 * limit has expired. */
LB_INLINE bool check_locate(lb_memory memory, const struct lb_policy *policy, struct lb_lane *lane,
			    const struct lb_limit *limit, struct lb_step *step)
{
	step->terms = limit->terms;
	step->notes = 0;
	if (LB_UNLIKELY(limit->flags & LB_AT_TERMS) &&
	    !features_at_terms(memory, policy, lane, limit, step))
		return false;
	if (LB_LIKELY(!step->is_cut))
		check_place(memory, limit, &lane->packet, step);
	step->need = limit->packet_cost;
	if (LB_LIKELY(step->need))
		return true;
	step->need = cost_of_a_segment(&step->terms, limit, &lane->packet);
	if (step->extras & LB_STEP_UNDER)
		step->need = cost_squeezed(step->need, step->pressure);
	return true;
}

enum lb_bucket_state {
	LB_BUCKET_READY,
	LB_BUCKET_BANNED,
	LB_BUCKET_OUTDATED,
};

/* Handles the rare buckets: one whose key is not recorded yet, one that is banned, one
 * that was charged under former terms, and one that another key has just taken. Returns
 * an enum lb_bucket_state. */
LB_FUNCTION int check_unusual(lb_memory memory, struct lb_lane *lane, struct lb_bucket *bucket,
			      const struct lb_limit *limit, struct lb_step *step)
{
	if (!memory || !lane || !bucket || !limit || !step)
		return LB_BUCKET_READY;

	union lb_tag tag = {.whole = LB_READ(bucket->tag.whole)};
	const struct lb_record *record = record_of(memory, step);

	if (!record || tag.fingerprint != (__u32)step->hash) {
		step->slot = LB_NO_SLOT;
		return LB_BUCKET_READY;
	}
	if (tag.history == LB_HISTORY_UNNAMED)
		record_name(memory, bucket, limit, &lane->packet, step);
	if (rescale_is_current(tag, step->word, &step->terms)) {
		if (!(step->word & LB_WORD_BANNED))
			return LB_BUCKET_READY;

		__u64 banned_at = LB_READ(LB_AFTER(step->word, record)->banned_at);

		if (!clock_has_reached(memory, step, ban_unpack(step->word, banned_at, limit).ends))
			return LB_BUCKET_BANNED;
	}
	step->now = clock_precise(memory);
	return LB_BUCKET_OUTDATED;
}

/* The two calls are made one after the other, since nested calls add up on the stack. */
LB_INLINE bool check_is_banned(lb_memory memory, struct lb_lane *lane, struct lb_bucket *bucket,
			       const struct lb_limit *limit, struct lb_step *step)
{
	int state = check_unusual(memory, lane, bucket, limit, step);

	if (state != LB_BUCKET_OUTDATED)
		return state == LB_BUCKET_BANNED;
	refresh_bucket(memory, bucket, limit, step, LB_NEVER);
	return step->slot != LB_NO_SLOT && (step->word & LB_WORD_BANNED);
}

/* Before refusing, this takes the time again. Another CPU may have poured since the step's time was
 * read, going by a later time, and the bucket would then look fuller than it is. */
LB_INLINE bool check_fits(lb_memory memory, struct lb_step *step)
{
	if (LB_LIKELY(bucket_fits(step->word, step)))
		return true;
	if (!bucket_fits_at(step->word, step, clock_cached(memory) + memory_clock_lag(memory)))
		return false;
	step->now = clock_read(memory);
	return bucket_fits(step->word, step);
}

/* A key that has no bucket yet gets LB_NO_SLOT and NULL, and fits. */
LB_INLINE enum lb_reason check_bucket(lb_memory memory, struct lb_lane *lane,
				      const struct lb_limit *limit, struct lb_step *step,
				      struct lb_bucket **found)
{
	struct lb_bucket *bucket = *found = table_find(memory, step);

	if (!bucket)
		return LB_REASON_NONE;

	/* The tag is read last. If it still has this key's fingerprint, the word
	 * was this key's. */
	__u64 word = step->word = LB_READ(bucket->word);
	union lb_tag tag = {.whole = LB_READ(LB_AFTER(word, bucket)->tag.whole)};

	step->history = tag.history;
	if (LB_UNLIKELY(tag.fingerprint != (__u32)step->hash || tag.history == LB_HISTORY_UNNAMED ||
			(word & LB_WORD_BANNED) || !rescale_is_current(tag, word, &step->terms))) {
		if (check_is_banned(memory, lane, bucket, limit, step))
			return LB_REASON_BANNED;
		if (step->slot == LB_NO_SLOT) {
			*found = NULL;
			return LB_REASON_NONE;
		}
	}
	if (!check_fits(memory, step))
		return LB_REASON_FULL;
	return LB_UNLIKELY(limit->flags & LB_AT_ROOM) ? features_at_room(memory, lane, limit, step)
						      : LB_REASON_NONE;
}

/* Returns an enum lb_reason, or LB_STEP_LAPSED. */
LB_INLINE __u32 check_step(lb_memory memory, const struct lb_policy *policy, struct lb_lane *lane,
			   const struct lb_limit *limit, struct lb_step *step,
			   struct lb_bucket **bucket)
{
	step->now = clock_last(memory);
	step->cost = 0;
	if (!check_locate(memory, policy, lane, limit, step))
		return LB_STEP_LAPSED;
	if (LB_LIKELY(step_has_bucket(step)))
		return check_bucket(memory, lane, limit, step, bucket);
	step->slot = LB_NO_SLOT;
	return step->terms.unit == LB_UNIT_BLOCK ? LB_REASON_BLOCKED : LB_REASON_NONE;
}
