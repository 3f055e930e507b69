/* Charging is the second pass of a packet over one limit. It pours the packet into the bucket that
 * check.h found, or into a new one. Another CPU may have written the bucket in between. Then the
 * limit is checked again, and may refuse the packet after all. */
#pragma once

#include "bpf/check.h"
#include "bpf/table/claim.h"

#define LB_CHARGE_TRIES 8

/* If a new key's first packet costs no more than this, the key is recorded only when it sends a
 * second one. That spares each packet of a spoofed flood a cache miss. */
#define LB_NAME_AT_ONCE_COST LB_SECOND

/* If an empty bucket is charged at the cached time, it starts to leak up to a tick too early. That
 * error is accepted if the burst has this many nanoseconds to spare, which is many ticks. */
#define LB_ROOM_FOR_CACHED_START (200 * LB_MILLISECOND)
/* The error is also accepted for the first packet, if the burst holds over this many. The next
 * packet finds the bucket in use, and reads the clock. */
#define LB_PACKETS_FOR_CACHED_START 128

LB_INLINE bool charge_may_start_early(const struct lb_packet *packet, const struct lb_step *step)
{
	return step->terms.capacity >= step->need + LB_ROOM_FOR_CACHED_START ||
	       ((step->slot == LB_NO_SLOT || (step->word & LB_WORD_TIME) <= step->now) &&
		packet->segments == 1 &&
		step->terms.capacity / LB_PACKETS_FOR_CACHED_START > step->need);
}

/* Settles the time from which the packet leaks, and what it costs. */
LB_INLINE void charge_prepare(const struct lb_way *way, const struct lb_limit *limit,
			      struct lb_step *step)
{
	const struct lb_packet *packet = way->packet;

	if (LB_UNLIKELY(!charge_may_start_early(packet, step)))
		step->now = clock_precise(way->memory);
	step->cost = step->need;
	if (LB_LIKELY(packet->segments == 1 && !way_extras(way, step, LB_STEP_UNDER) &&
		      (step->need >= LB_EXACT_COST || check_fixed_cost(way, limit, step))))
		return;
	way_renew_terms(way, limit, step);
	step->cost = cost_dithered(&step->terms, cost_units(&step->terms, limit, packet),
				   (step->word + step->now) ^ step->hash);
	if (way_extras(way, step, LB_STEP_UNDER))
		step->cost = cost_squeezed(step->cost, step->pressure);
}

LB_INLINE __u64 charge_flags(const struct lb_limit *limit)
{
	return limit->flags & LB_LIMIT_DRY_RUN ? LB_WORD_DRY_RUN : 0;
}

/* Tries once to charge the packet. `bucket` is NULL for a new key. Unlike charge_at_once(), it
 * copes with other CPUs that pour at the same time, and may take a slot in the far sets. */
LB_INLINE enum lb_pour charge_pour(lb_memory memory, const struct lb_limit *limit,
				   struct lb_step *step, struct lb_bucket *bucket)
{
	if (!bucket)
		bucket = claim_bucket(memory, charge_flags(limit), step);
	if (!bucket)
		return LB_POUR_STALE;

	enum lb_pour result = LB_LIKELY(bucket_try_pour(bucket, step->word, step))
				      ? LB_POURED
				      : bucket_pour_contended(bucket, step);

	if (result == LB_POURED)
		spill_note(memory, step, step->start + step->cost);
	return result;
}

LB_INLINE bool charge_must_name(const struct lb_step *step)
{
	return step->slot == LB_NO_SLOT && step->cost > LB_NAME_AT_ONCE_COST;
}

/* Returns an enum lb_pour. */
LB_FUNCTION __u32 charge_try(lb_memory memory, struct lb_lane *lane, const struct lb_limit *limit,
			     struct lb_step *step)
{
	if (!memory || !lane || !limit || !step)
		return LB_POUR_STALE;

	const struct lb_way way = way_in_lane(LB_GENERAL, memory, NULL, lane);

	charge_prepare(&way, limit, step);

	bool must_name = charge_must_name(step);
	enum lb_pour result = charge_pour(memory, limit, step, table_bucket(memory, step->slot));

	if (result == LB_POURED && must_name)
		record_name(memory, table_bucket(memory, step->slot), limit, &lane->packet, step);
	return result;
}

LB_FUNCTION __u32 charge_check_again(lb_memory memory, struct lb_lane *lane,
				     const struct lb_limit *limit, struct lb_step *step)
{
	struct lb_bucket *bucket;

	if (!memory || !lane || !limit || !step)
		return LB_REASON_NONE;

	const struct lb_way way = way_in_lane(LB_GENERAL, memory, NULL, lane);

	step->now = clock_cached(memory);
	return check_bucket(&way, limit, step, &bucket);
}

/* Returns an enum lb_reason. A packet for which no bucket can be had passes, and is counted. */
LB_FUNCTION __u32 charge_until_settled(lb_memory memory, struct lb_lane *lane,
				       const struct lb_limit *limit, struct lb_step *step)
{
	if (!memory || !lane || !limit || !step)
		return LB_REASON_NONE;
	LB_NO_UNROLL
	for (__u64 tries = 0; tries < LB_CHARGE_TRIES; tries++) {
		__u32 result = charge_try(memory, lane, limit, step);

		if (result == LB_POURED)
			return LB_REASON_NONE;
		step->cost = 0;
		if (result == LB_POUR_FULL && tries == LB_CHARGE_TRIES - 1)
			return LB_REASON_FULL;

		__u32 reason = charge_check_again(memory, lane, limit, step);

		if (reason)
			return reason;
	}
	/* lane.h adds to this from outside the lane. */
	__sync_fetch_and_add(&memory_counters(memory)->interface.untracked, 1);
	return LB_REASON_NONE;
}

/* Claims a slot in the near set. Returns NULL if none is free, or if the key must
 * be recorded now. */
LB_INLINE struct lb_bucket *charge_open_near(const struct lb_way *way, const struct lb_limit *limit,
					     struct lb_step *step)
{
	struct lb_set *near = memory_set(way->memory, step->near);

	if (!near || charge_must_name(step))
		return NULL;
	way_renew_terms(way, limit, step);
	return claim_near(near, claim_earliest(near) % LB_WAYS, charge_flags(limit), step);
}

/* The short way to charge, which serves nearly every packet. `bucket` is NULL for a new key. If
 * this returns false, nothing is charged, and charge_until_settled() must follow. */
LB_INLINE bool charge_at_once(const struct lb_way *way, const struct lb_limit *limit,
			      struct lb_step *step, struct lb_bucket *bucket)
{
	charge_prepare(way, limit, step);
	if (!bucket)
		bucket = charge_open_near(way, limit, step);
	if (LB_UNLIKELY(!bucket || !bucket_try_pour(bucket, step->word, step)))
		return false;
	spill_note(way->memory, step, step->start + step->cost);
	return true;
}

LB_FUNCTION int charge_refund(lb_memory memory, const struct lb_step *step)
{
	if (!step || !step->cost)
		return 0;
	return bucket_refund(table_bucket(memory, step->slot), step->word, step->cost);
}
