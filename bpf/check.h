/* Checking is the first pass of a packet over one limit. It finds the bucket, and sees whether the
 * packet fits. Nothing is charged here, because a packet that another limit refuses must cost this
 * one nothing. What is found goes into the limit's step, for charge.h to use. */
#pragma once

#include "bpf/feature/every_frame.h"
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

/* What each packet costs under the step's terms, or 0 if that must be worked out. */
LB_INLINE __u64 check_fixed_cost(const struct lb_way *way, const struct lb_limit *limit,
				 const struct lb_step *step)
{
	return way_is_general(way) && step->is_customer ? 0 : limit->packet_cost;
}

/* Fills in the step's terms and, if they have a bucket, where that is or would be. Returns 0,
 * LB_STEP_LAPSED or LB_STEP_HANDED_OVER. */
LB_INLINE __u32 check_locate(const struct lb_way *way, const struct lb_limit *limit,
			     struct lb_step *step)
{
	step->terms = limit->terms;
	step->notes = (struct lb_step){.limit = step->limit}.notes;
	if (LB_UNLIKELY(way_flags(way, limit) & LB_AT_TERMS)) {
		__u32 stop = features_at_terms(way, limit, step);

		if (stop)
			return stop;
	}
	/* fetch.h has placed the steps of LB_SEVERAL. */
	if (way_is_general(way) ? !step->is_cut : !way_uses_lane(way))
		check_place(way->memory, limit, way->packet, step);
	step->need = check_fixed_cost(way, limit, step);
	if (LB_LIKELY(step->need))
		return 0;
	way_renew_terms(way, limit, step);
	step->need = cost_of_a_segment(&step->terms, limit, way->packet);
	if (way_extras(way, step, LB_STEP_UNDER))
		step->need = cost_squeezed(step->need, step->pressure);
	return 0;
}

/* For a bucket whose word has LB_WORD_BANNED. */
LB_INLINE bool check_ban_holds(lb_memory memory, const struct lb_record *record,
			       const struct lb_limit *limit, struct lb_step *step)
{
	if (!record)
		return false;

	__u64 banned_at = LB_READ(LB_AFTER(step->word, record)->banned_at);

	return !clock_has_reached(memory, step, ban_unpack(step->word, banned_at, limit).ends);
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
		if (check_ban_holds(memory, record, limit, step))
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

/* The word is hidden, or clang would keep the parts of an earlier test on the stack. */
LB_INLINE bool check_fits_later(const struct lb_step *step, __u64 now)
{
	__u64 word = step->word;

	LB_OPAQUE(word);
	return bucket_fits_at(word, step, now);
}

/* Before refusing, this takes the time again. Another CPU may have poured since the step's time was
 * read, going by a later time, and the bucket would then look fuller than it is. A tick can come
 * very late in a virtual machine, so a bucket's first drop never goes by the cached time. */
LB_INLINE bool check_fits(lb_memory memory, struct lb_step *step)
{
	if (LB_LIKELY(bucket_fits(step->word, step)))
		return true;
	if (!check_fits_later(step, clock_cached(memory) + memory_clock_lag(memory)) &&
	    LB_LIKELY(step->history >= LB_HISTORY_DROPPED))
		return false;
	step->now = clock_read(memory);
	return check_fits_later(step, step->now);
}

/* A key that has no bucket yet gets LB_NO_SLOT and NULL, and fits. Returns an enum lb_reason,
 * LB_STEP_LAPSED or LB_STEP_HANDED_OVER. */
LB_INLINE __u32 check_bucket(const struct lb_way *way, const struct lb_limit *limit,
			     struct lb_step *step, struct lb_bucket **found)
{
	lb_memory memory = way->memory;
	struct lb_bucket *bucket = *found = table_find(memory, step);

	if (!bucket)
		return LB_REASON_NONE;
	way_renew_terms(way, limit, step);

	/* The tag is read last. If it still has this key's fingerprint, the word
	 * was this key's. */
	__u64 word = step->word = LB_READ(bucket->word);
	union lb_tag tag = {.whole = LB_READ(LB_AFTER(word, bucket)->tag.whole)};
	bool is_ready = tag.fingerprint == (__u32)step->hash && tag.history != LB_HISTORY_UNNAMED &&
			rescale_is_current(tag, word, &step->terms);

	step->history = tag.history;
	if (LB_UNLIKELY(!is_ready || (word & LB_WORD_BANNED))) {
		if (!way_is_general(way))
			return is_ready && (way_flags(way, limit) & LB_LIMIT_BAN) &&
					       check_ban_holds(memory, record_of(memory, step),
							       limit, step)
				       ? LB_REASON_BANNED
				       : LB_STEP_HANDED_OVER;
		if (check_is_banned(memory, way->lane, bucket, limit, step))
			return limit->ban_spares_dhcp && dhcp_is_spared(memory, way->packet,
									LB_DHCP_PAST_LIMITS_BAN)
				       ? LB_STEP_LAPSED
				       : LB_REASON_BANNED;
		if (step->slot == LB_NO_SLOT) {
			*found = NULL;
			return LB_REASON_NONE;
		}
	}
	way_renew_terms(way, limit, step);
	if (!check_fits(memory, step))
		return !way_is_general(way) && (way_flags(way, limit) & LB_AT_REFUSAL)
			       ? LB_STEP_HANDED_OVER
			       : LB_REASON_FULL;
	return LB_UNLIKELY(way_flags(way, limit) & LB_AT_ROOM)
		       ? features_at_room(memory, way->lane, limit, step)
		       : LB_REASON_NONE;
}

/* The first half of check_step(), and the only one that reads the packet's fields. It returns what
 * check_locate() does. */
LB_INLINE __u32 check_begin(const struct lb_way *way, const struct lb_limit *limit,
			    struct lb_step *step)
{
	step->now = clock_last(way->memory);
	step->cost = 0;
	return check_locate(way, limit, step);
}

/* The second half. It returns what check_bucket() does. */
LB_INLINE __u32 check_finish(const struct lb_way *way, const struct lb_limit *limit,
			     struct lb_step *step, struct lb_bucket **bucket)
{
	way_renew_terms(way, limit, step);
	if (LB_LIKELY(step_has_bucket(step)))
		return check_bucket(way, limit, step, bucket);
	step->slot = LB_NO_SLOT;
	return step->terms.unit == LB_UNIT_BLOCK ? LB_REASON_BLOCKED : LB_REASON_NONE;
}

/* Returns an enum lb_reason, LB_STEP_LAPSED or LB_STEP_HANDED_OVER. */
LB_INLINE __u32 check_step(const struct lb_way *way, const struct lb_limit *limit,
			   struct lb_step *step, struct lb_bucket **bucket)
{
	__u32 stop = check_begin(way, limit, step);

	if (LB_UNLIKELY(stop))
		return stop;

	__u32 reason = check_finish(way, limit, step, bucket);

	if (way_is_general(way) && reason && LB_UNLIKELY(way->packet->exempt) &&
	    every_frame_is_rescued(way->memory, way->packet, limit, step))
		return LB_STEP_LAPSED;
	return reason;
}

/* `reason` is what check_step() returned, but not LB_STEP_HANDED_OVER. */
LB_INLINE bool check_drops(const struct lb_way *way, const struct lb_limit *limit, __u32 reason)
{
	return reason && reason != LB_STEP_LAPSED && !(way_flags(way, limit) & LB_LIMIT_DRY_RUN);
}
