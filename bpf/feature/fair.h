/* Under --drop fair, this file decides whose packets are dropped once a bucket that many sources
 * share is more than half full.
 *
 * Every source is held to a share of the rate (share.h). That is no help against a flood with a new
 * source in each packet. So all strangers that were not admitted lately (visit.h) count together as
 * one more source, called the crowd. The level then stays just above the half, shares stay large,
 * and regulars (regular.h) and strangers who are already in lose nothing.
 *
 * The crowd's share is a second bucket. Each stranger has a rank, which is the level up to which it
 * may fill that bucket, so those of low rank are refused first. Strangers who try again rank
 * highest, and the rest rank by how little they look like the flood (looks.h).
 *
 * All that is guesswork, for packets that cannot be proved or are not yet. A proved one (proof.h)
 * is held only to a share of its own, which no forger can spend. A bucket with one source has
 * nobody to choose between.
 *
 * All of this only refuses more packets than the limit's own bucket would, so the rate holds. */
#pragma once

#include "bpf/feature/looks.h"
#include "bpf/feature/proof.h"
#include "bpf/feature/regular.h"
#include "bpf/feature/share.h"
#include "bpf/feature/visit.h"
#include "bpf/table/record.h"
#include "bpf/tally.h"

/* The time at which a bucket is calm again is rounded up, so that few drops have to write it. */
#define LB_CALM_ROUNDING ((1ULL << 27) - 1)

/* Regulars who together take under half of the rate are each left a sixteenth of it. In a flood,
 * which makes the level of a small bucket swing, they are each left a quarter. */
#define LB_PRESSURE_ON_FEW_REGULARS (4ULL * LB_PRESSURE_STEPS)
#define LB_PRESSURE_ON_FLOODED_REGULARS (2ULL * LB_PRESSURE_STEPS)
/* Strangers who do not look like a flood are together left half of it. */
#define LB_PRESSURE_ON_NEWCOMERS (1ULL * LB_PRESSURE_STEPS)

/* Scores are those of looks.h: the higher, the more like the flood. */
#define LB_EXTREME_SCORE (12 * LB_WEIGHT_OF_A_BIT)
#define LB_SCORE_LIKE_THE_FLOOD (1 * LB_WEIGHT_OF_A_BIT)
#define LB_SCORE_UNLIKE_THE_FLOOD (-2 * LB_WEIGHT_OF_A_BIT)

/* Where to find what is known of one source: its limit's profile, its set, and its hash there. */
struct lb_trace {
	struct lb_profile *profile;
	struct lb_source_set *set;
	__u32 hash;
};

/* A source is an IPv4 address or an IPv6 /64. `name` is that of the limit's profile. */
LB_INLINE void fair_trace_source(lb_memory memory, __u64 name, const struct lb_key *key,
				 struct lb_trace *trace)
{
	__u64 secret = memory_hashing(memory)->keys[1] + name + key->family;
	__u64 hash = bits_stir(bits_stir(bits_stir(secret) ^ key->src.halves[0]));

	trace->set = memory_sources(memory, (hash >> 32) % LB_SOURCE_SETS);
	trace->hash = (__u32)(bits_stir(hash) >> 32);
}

LB_INLINE bool fair_trace(lb_memory memory, const struct lb_limit *limit,
			  const struct lb_packet *packet, struct lb_trace *trace)
{
	trace->profile = memory_profile(memory, limit->cell);
	if (!trace->profile)
		return false;
	fair_trace_source(memory, trace->profile->name, &packet->key, trace);
	return trace->set;
}

LB_INLINE bool fair_is_flooded(lb_memory memory, const struct lb_limit *limit)
{
	const struct lb_profile *profile = memory_profile(memory, limit->cell);

	return profile && looks_sees_flood(profile) &&
	       clock_last(memory) < LB_READ(profile->flood_until);
}

LB_INLINE struct lb_stripe *fair_stripe(struct lb_profile *profile, const struct lb_step *step)
{
	return &profile->stripes[step->near % LB_STRIPES];
}

/* Notes a drop, after which the bucket is not calm for LB_CALM_AFTER. */
LB_INLINE void fair_disturb(struct lb_profile *profile, const struct lb_step *step)
{
	__u64 calm_from = (step->now + LB_CALM_AFTER) | LB_CALM_ROUNDING;

	if (fair_stripe(profile, step)->calm_from != calm_from)
		fair_stripe(profile, step)->calm_from = calm_from;
}

/* The level of the crowd's bucket or of the regulars' bucket. An impossibly high level counts as
 * empty: its word was left by other terms, by a ban or by another bucket. */
LB_INLINE __u64 fair_inner_level(__u64 word, const struct lb_step *step)
{
	__u64 level = bucket_level(word, step->now);

	return level <= 4 * step->terms.capacity ? level : 0;
}

/* Once there are regulars, the top sixteenth of the bucket is kept for them. The crowd may use half
 * of that, so that newcomers still get in when admitted strangers have filled the rest. */
LB_INLINE bool fair_has_room(const struct lb_profile *profile, const struct lb_step *step)
{
	__u64 kept = step->terms.capacity / (step->choice.in_crowd ? 32 : 16);

	if (step->choice.source_class == LB_CLASS_REGULAR || step->now >= profile->regulars_until)
		kept = 0;
	return bucket_level(step->word, step->now) + step->need + kept <= step->terms.capacity;
}

LB_INLINE __u64 fair_pressure_on_few_regulars(const struct lb_profile *profile)
{
	return looks_sees_flood(profile) ? LB_PRESSURE_ON_FLOODED_REGULARS
					 : LB_PRESSURE_ON_FEW_REGULARS;
}

/* Lowers the pressure on a regular. The regulars' packets also go into a bucket of their own, and
 * the pressure on them rises above its least only as that bucket fills. */
LB_INLINE void fair_spare_regular(struct lb_profile *profile, struct lb_step *step)
{
	__u64 least = fair_pressure_on_few_regulars(profile);

	if (LB_LIKELY(step->choice.pressure <= least))
		return;

	__u64 level = fair_inner_level(fair_stripe(profile, step)->regulars, step);
	__u64 own = share_pressure(step, step->terms.capacity / 2 + level);

	step->choice.pressure = (__u16)bits_min(step->choice.pressure, bits_max(own, least));
}

/* What a stranger adds to the crowd's bucket. */
LB_INLINE __u64 fair_crowd_price(const struct lb_step *step, __u64 cost)
{
	return cost_squeezed(
		cost, bits_min(step->choice.pressure, step->choice.source_class == LB_CLASS_SUSPECT
							      ? LB_MOST_PRESSURE
							      : LB_PRESSURE_ON_NEWCOMERS));
}

/* Gives a member of the crowd its class, and returns how far it may fill the crowd's bucket. A
 * crowd that brings more than the rate is a flood even if it looks like everybody else. */
LB_INLINE __u64 fair_rank(const struct lb_profile *profile, const struct lb_packet *packet,
			  bool retries, struct lb_step *step)
{
	__u64 capacity = step->terms.capacity;
	int score = 0;

	if (looks_sees_flood(profile)) {
		score = looks_score(profile, packet);
		if (score > (profile->load < LB_WHOLE_RATE ? LB_SCORE_LIKE_THE_FLOOD
							   : LB_SCORE_UNLIKE_THE_FLOOD))
			step->choice.source_class = LB_CLASS_SUSPECT;
	}
	/* One forged source in 256 is mistaken for a retry, and in a very large flood those alone
	 * would take the whole rate. So a retry that is much like the flood ranks behind strangers
	 * who are clearly not. */
	if (retries && !profile->doubts_retries) {
		step->choice.source_class = LB_CLASS_RETRY;
		if (score <= 2 * LB_SCORE_LIKE_THE_FLOOD)
			return 2 * capacity;
		score = LB_SCORE_UNLIKE_THE_FLOOD - LB_WEIGHT_OF_A_BIT;
	}
	score = score > LB_EXTREME_SCORE ? LB_EXTREME_SCORE : score;
	score = score < -LB_EXTREME_SCORE ? -LB_EXTREME_SCORE : score;
	return capacity / (2ULL * LB_EXTREME_SCORE) * (__u64)(2 * LB_EXTREME_SCORE - score);
}

/* The crowd's bucket is stored in the record, in the field that a ban also uses. So a limit with
 * --ban has no crowd. It needs none, since its first overflow bans the whole bucket. */
LB_INLINE __u64 *fair_crowd_word(lb_memory memory, const struct lb_limit *limit,
				 const struct lb_step *step)
{
	struct lb_record *record = limit->ban ? NULL : record_of(memory, step);

	if (!record)
		return NULL;
	LB_OPAQUE(record);
	return &record->early_state;
}

LB_INLINE bool fair_crowd_admits(const __u64 *word, const struct lb_trace *trace,
				 const struct lb_packet *packet, bool retries, struct lb_step *step)
{
	if (!word)
		return true;

	__u64 level = fair_inner_level(LB_READ(*word), step);

	step->choice.in_crowd = true;
	if (level > step->terms.capacity / 4)
		looks_note_crowd(trace->profile, packet, step->need * packet->segments, retries,
				 trace->hash ^ step->word, step->now);
	return level + fair_crowd_price(step, step->need) <=
	       fair_rank(trace->profile, packet, retries, step);
}

/* Shares of proved packets begin to shrink where the others have stopped, at three quarters. */
LB_INLINE enum lb_reason fair_choose_proved(lb_memory memory, const struct lb_packet *packet,
					    struct lb_step *step)
{
	__u64 twice = 2 * bucket_level(step->word, step->now);

	step->choice.pressure =
		(__u16)share_pressure(step, twice - bits_min(step->terms.capacity, twice));
	return share_admits(memory, packet, step) ? LB_REASON_NONE : LB_REASON_UNFAIR;
}

/* Decides on a packet whose bucket is over half full, or has no room. Returns an enum lb_reason. */
LB_FUNCTION int fair_choose(lb_memory memory, const struct lb_limit *limit,
			    const struct lb_packet *packet, struct lb_step *step)
{
	struct lb_trace trace;

	if (!memory || !limit || !packet || !step)
		return LB_REASON_NONE;
	if (!proof_may_use_cached_clock(memory, step) || proof_is_given(packet))
		step->now = clock_precise(memory);
	step->choice.made = true;
	if (proof_is_given(packet))
		return (int)fair_choose_proved(memory, packet, step);
	step->choice.pressure = (__u16)share_pressure(step, bucket_level(step->word, step->now));
	if (!fair_trace(memory, limit, packet, &trace))
		return share_admits(memory, packet, step) ? LB_REASON_NONE : LB_REASON_UNFAIR;

	enum lb_reason reason = LB_REASON_NONE;
	__u32 visit = 0;

	if (regular_is_current(regular_entry(trace.set, trace.hash), step->now)) {
		step->choice.source_class = LB_CLASS_REGULAR;
		fair_spare_regular(trace.profile, step);
	} else {
		visit = visit_find(trace.set, trace.hash);
		if (!(visit & LB_VISIT_ADMITTED) &&
		    !fair_crowd_admits(fair_crowd_word(memory, limit, step), &trace, packet,
				       visit_was_turned_away(visit, step->now), step))
			reason = step->choice.source_class == LB_CLASS_SUSPECT ? LB_REASON_FLOOD
									       : LB_REASON_STRANGER;
	}
	if (!reason)
		step->now = clock_precise(memory);
	if (!reason && !share_admits(memory, packet, step))
		reason = LB_REASON_UNFAIR;
	if (!reason && !fair_has_room(trace.profile, step))
		reason = LB_REASON_STRANGER;
	if (reason)
		fair_disturb(trace.profile, step);
	if (step->choice.source_class == LB_CLASS_REGULAR)
		return (int)reason;

	/* A source that is only over its share is noted as admitted. Otherwise it would join the
	 * crowd, and use up the room of newcomers. */
	__u32 next = visit_make(trace.hash, !reason || reason == LB_REASON_UNFAIR, step->now);

	if (next != visit)
		visit_note(trace.set, next);
	return (int)reason;
}

/* A proved packet has been turned away and has come back, and so counts as a retry. */
LB_INLINE void fair_begin(lb_memory memory, const struct lb_limit *limit,
			  const struct lb_packet *packet, struct lb_step *step)
{
	struct lb_profile *profile = memory_profile(memory, limit->cell);

	if (profile)
		looks_keep_time(profile, step->now);
	step->choice = (struct lb_choice){
		.source_class = proof_is_given(packet) ? LB_CLASS_RETRY : LB_CLASS_STRANGER,
		.made = (limit->flags & LB_LIMIT_ONE_SOURCE) != 0};
}

/* Judges a packet that fits. If it is checked again after a lost race, the first choice stands. */
LB_INLINE enum lb_reason fair_check(lb_memory memory, const struct lb_limit *limit,
				    const struct lb_packet *packet, struct lb_step *step)
{
	__u64 empty_at = step->word & LB_WORD_TIME;

	if (step->choice.made ||
	    clock_has_reached(memory, step,
			      empty_at - bits_min(step->terms.capacity / 2, empty_at)))
		return LB_REASON_NONE;
	return (enum lb_reason)fair_choose(memory, limit, packet, step);
}

LB_INLINE void fair_count(__u64 counts[LB_CLASSES], const struct lb_packet *packet,
			  const struct lb_step *step)
{
	counts[step->choice.source_class % LB_CLASSES] += packet->segments;
}

/* Keeps the reports true where no choice among strangers is made. */
LB_FUNCTION int fair_note_refusal(lb_memory memory, const struct lb_limit *limit,
				  const struct lb_packet *packet, const struct lb_step *step)
{
	if (!memory || !limit || !packet || !step)
		return 0;

	struct lb_profile *profile = memory_profile(memory, limit->cell);

	if (!profile)
		return 0;
	fair_disturb(profile, step);
	if (proof_is_given(packet) || (limit->flags & LB_LIMIT_ONE_SOURCE))
		return 0;
	looks_note_crowd(profile, packet, step->need, false,
			 tally_cell(memory, limit)->counters.dropped.packets * LB_GOLDEN,
			 step->now);
	return 0;
}

/* A packet that did not fit has no class yet, and its source has not been noted. */
LB_INLINE void fair_refused(lb_memory memory, struct lb_lane *lane, const struct lb_limit *limit,
			    struct lb_step *step)
{
	if (step->reason == LB_REASON_UNPROVED || proof_is_given(&lane->packet) ||
	    (limit->flags & LB_LIMIT_ONE_SOURCE))
		fair_note_refusal(memory, limit, &lane->packet, step);
	else if (LB_UNLIKELY(!step->choice.made))
		fair_choose(memory, limit, &lane->packet, step);
	lane->source_class = step->choice.source_class;
	fair_count(tally_cell(memory, limit)->counters.refused_by_class, &lane->packet, step);
}

/* Pours into the crowd's bucket or the regulars', up to the level `brim`. This is not atomic, so a
 * cost may be lost when two CPUs pour at once. The limit's own bucket still counts it. */
LB_INLINE void fair_pour(__u64 *word, __u64 cost, __u64 brim, const struct lb_step *step)
{
	LB_WRITE(*word, step->now + bits_min(fair_inner_level(LB_READ(*word), step) + cost, brim));
}

/* Learns from a packet that met no pressure, or came from a regular. */
LB_FUNCTION int fair_learn(lb_memory memory, const struct lb_limit *limit,
			   const struct lb_packet *packet, struct lb_step *step)
{
	struct lb_trace trace;

	if (!limit || !packet || !step || !fair_trace(memory, limit, packet, &trace))
		return 0;

	struct lb_stripe *stripe = fair_stripe(trace.profile, step);
	__u32 entry = regular_entry(trace.set, trace.hash);
	bool calm = !step->choice.made && stripe->calm_from - step->now > 2 * LB_CALM_AFTER;

	if (calm)
		looks_note_calm(trace.profile, packet, trace.hash ^ step->start);
	if (!regular_is_current(entry, step->now)) {
		if (calm)
			regular_meet(trace.profile, trace.set, trace.hash, entry, step->now);
		return 0;
	}
	step->choice.source_class = LB_CLASS_REGULAR;
	if (regular_time_since(entry, step->now, LB_AGE_SHIFT))
		regular_renew(trace.profile, trace.set, trace.hash, step->now);
	if (step->choice.pressure >= fair_pressure_on_few_regulars(trace.profile))
		fair_pour(&stripe->regulars, 2 * step->cost, step->terms.capacity / 2, step);
	return 0;
}

/* For a packet that has passed all limits. */
LB_INLINE void fair_passed(lb_memory memory, struct lb_lane *lane, const struct lb_limit *limit,
			   struct lb_step *step)
{
	const struct lb_packet *packet = &lane->packet;

	if ((!step->choice.made && !proof_is_given(packet)) ||
	    step->choice.source_class == LB_CLASS_REGULAR)
		fair_learn(memory, limit, packet, step);
	fair_count(tally_cell(memory, limit)->counters.passed_by_class, packet, step);
	if (step->choice.pressure)
		share_charge(memory, packet, step);

	__u64 *word = step->choice.in_crowd ? fair_crowd_word(memory, limit, step) : NULL;

	if (word)
		fair_pour(word, fair_crowd_price(step, step->cost), 2 * step->terms.capacity, step);
}
