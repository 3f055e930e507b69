/* Under --drop fair, this file learns what a flood looks like. A trait is a header field, such as
 * the TTL. For each trait, a limit keeps a histogram of its calm traffic and one of the strangers
 * of the last half second. Four times a second their ratio becomes a weight for each bin. The
 * weights of a packet's bins add up to its score: the logarithm of how much likelier such a packet
 * is in the flood than in calm traffic. */
#pragma once

#include "bpf/platform.h"

#define LB_PERIOD (1ULL << 28)
#define LB_WEIGHT_OF_A_BIT 4
#define LB_HEAVIEST_LOAD (LB_WHOLE_RATE << 12)

/* Sampling halves after so many samples in a period. Calm is sampled thinly, which makes the
 * histogram's counts last for minutes. */
#define LB_FLOOD_SAMPLES_SHIFT 9
#define LB_CALM_SAMPLES_SHIFT 5
#define LB_LONGEST_SAMPLE_SHIFT 24
#define LB_FEWEST_FLOOD_SAMPLES 64
#define LB_FEWEST_CALM_SAMPLES 256
#define LB_MOST_CALM_SAMPLES 60000

/* Lengths from 32 to 159 have a bin each, and longer ones share 32 bins. */
#define LB_SHORTEST_LENGTH 32
#define LB_EXACT_LENGTHS 128

/* Source ports go by ranges of 2,048, since clients take theirs from a range. Those of well-known
 * services, which reflect floods, have 16 bins more. */
#define LB_PORT_RANGE_SHIFT 11
#define LB_WELL_KNOWN_PORTS 1024
#define LB_SERVICE_BINS 16

LB_INLINE __u32 looks_bin_count(enum lb_trait trait)
{
	switch (trait) {
	case LB_TRAIT_TTL:
		return 256;
	case LB_TRAIT_LENGTH:
		return LB_EXACT_LENGTHS + 32;
	case LB_TRAIT_WINDOW:
		return 208;
	case LB_TRAIT_SPORT:
		return (0x10000 >> LB_PORT_RANGE_SHIFT) + LB_SERVICE_BINS;
	case LB_TRAIT_DPORT:
		return 16;
	default:
		return 32;
	}
}

LB_INLINE __u32 looks_first_bin(enum lb_trait trait)
{
	__u32 first = 0;

	LB_UNROLL
	for (enum lb_trait before = 0; before < LB_TRAITS; before++)
		first += before < trait ? looks_bin_count(before) : 0;
	return first;
}

LB_INLINE __u16 looks_value(const struct lb_packet *packet, enum lb_trait trait)
{
	const __u16 values[LB_TRAITS] = {
		[LB_TRAIT_TTL] = packet->ttl,
		[LB_TRAIT_LENGTH] = packet->length,
		[LB_TRAIT_WINDOW] = packet->tcp_window,
		[LB_TRAIT_SPORT] = packet->key.sport,
		[LB_TRAIT_DPORT] = packet->key.dport,
		[LB_TRAIT_PROTO] = (__u16)(packet->tcp_flags << 8 | packet->key.proto),
	};

	return values[trait];
}

/* Without branches, which a flood with random headers would have the CPU mispredict. */
LB_INLINE __u64 looks_bin(enum lb_trait trait, __u64 value)
{
	__u64 hash = (value * LB_GOLDEN) >> 32;
	__u64 bin = hash * looks_bin_count(trait) >> 32;

	if (trait == LB_TRAIT_TTL)
		bin = value;
	if (trait == LB_TRAIT_LENGTH) {
		value -= bits_lesser(value, LB_SHORTEST_LENGTH);
		bin = bits_lesser(bits_lesser(value, LB_EXACT_LENGTHS - 3 + value / 42),
				  looks_bin_count(trait) - 1);
	}
	if (trait == LB_TRAIT_SPORT) {
		__u64 is_service = (value - LB_WELL_KNOWN_PORTS) >> 63;

		LB_OPAQUE(is_service);
		bin = (value >> LB_PORT_RANGE_SHIFT) +
		      is_service *
			      ((0x10000 >> LB_PORT_RANGE_SHIFT) + (hash * LB_SERVICE_BINS >> 32));
	}
	/* The mask is for the verifier, which cannot follow all of that. */
	return looks_first_bin(trait) + (bin & (trait < LB_TRAIT_SPORT ? 0xff : 0x3f));
}

LB_INLINE int looks_score(const struct lb_profile *profile, const struct lb_packet *packet)
{
	int score = 0;

	LB_UNROLL
	for (enum lb_trait trait = 0; trait < LB_TRAITS; trait++) {
		score += profile->weights[looks_bin(trait, looks_value(packet, trait))];
		LB_OPAQUE(score);
	}
	return score;
}

/* Whether five in eight recent packets, at least, had one value. */
LB_INLINE bool looks_has_majority(const struct lb_profile *profile, enum lb_trait trait)
{
	return profile->votes[trait].lead > profile->recent_total / 4;
}

LB_INLINE bool looks_sees_flood(const struct lb_profile *profile)
{
	return profile->load >= LB_WHOLE_RATE / 2;
}

LB_INLINE bool looks_knows_calm(const struct lb_profile *profile)
{
	return profile->calm_total >= LB_FEWEST_CALM_SAMPLES;
}

/* Whether the calm histogram is about to outgrow its counts, and must be halved. */
LB_INLINE bool looks_calm_fades(const struct lb_profile *profile)
{
	return profile->calm_total + profile->recent_total > LB_MOST_CALM_SAMPLES;
}

/* The base-2 logarithm of a ratio between 2^-12 and 2^19, in units of 1 / LB_WEIGHT_OF_A_BIT. */
LB_INLINE __s8 looks_weight(__u64 numerator, __u64 denominator)
{
	__u64 ratio = (numerator << 14) / (denominator + !denominator) | 4;
	__u64 weight = 0;

	LB_UNROLL
	for (__u64 bits = 16; bits; bits /= 2) {
		__u64 shift = (((4ULL << bits) - 1 - ratio) >> 63) * bits;

		LB_OPAQUE(shift);
		ratio >>= shift;
		weight += shift * LB_WEIGHT_OF_A_BIT;
	}
	return (__s8)(weight + ratio - 13ULL * LB_WEIGHT_OF_A_BIT);
}

/* A quarter of each histogram is taken to be spread evenly, so that a value which calm happened
 * not to show counts only mildly against a packet. */
LB_INLINE __u64 looks_density(__u64 count, __u64 total, __u64 bins)
{
	return 256 + 3ULL * 256 * count * bins / (total + 1);
}

LB_INLINE void looks_weigh_bin(struct lb_profile *profile, __u64 bin, enum lb_trait trait)
{
	__u64 count = profile->recent[bin];
	__u64 in_flood = looks_density(count, profile->recent_total, looks_bin_count(trait));
	__u64 in_calm =
		looks_density(profile->calm[bin], profile->calm_total, looks_bin_count(trait));

	/* With no calm to compare with, the commonest values may be those of real clients. Then a
	 * value counts against a packet only if most of a flood of twice the rate has it. */
	if (!looks_knows_calm(profile)) {
		bool spared = looks_has_majority(profile, trait) &&
			      profile->load >= 2 * LB_WHOLE_RATE &&
			      2 * count < profile->recent_total;

		in_flood = 1;
		in_calm = spared ? 16 : 1;
	}
	profile->weights[bin] = looks_weight(in_flood, in_calm);
	profile->recent[bin] = (__u16)(count / 2);
}

/* A call for each bin has the verifier read this once, and not once for each turn of a loop. */
LB_FUNCTION int looks_review_bin(struct lb_profile *profile, __u64 bin)
{
	if (!profile || bin >= LB_BINS)
		return 0;
	if (profile->load) {
		__u32 trait = 0;

		LB_UNROLL
		for (enum lb_trait next = 1; next < LB_TRAITS; next++)
			trait += (__u32)((looks_first_bin(next) - 1 - bin) >> 63);
		LB_OPAQUE(trait);
		if (trait < LB_TRAITS)
			looks_weigh_bin(profile, bin, trait);
		return 0;
	}
	if (!profile->sampling_flood)
		profile->calm[bin] = (__u16)((profile->calm[bin] + profile->recent[bin]) >>
					     looks_calm_fades(profile));
	profile->recent[bin] = 0;
	return 0;
}

/* Notes for reports whether most of the flood has one value, twice as often as calm had it. */
LB_FUNCTION int looks_mark(struct lb_profile *profile, __u64 trait, __u64 bin)
{
	if (!profile || trait >= LB_TRAITS || bin >= LB_BINS)
		return 0;
	profile->marks[trait].value = profile->votes[trait].value;
	profile->marks[trait].lead =
		looks_has_majority(profile, (enum lb_trait)trait) &&
		(!looks_knows_calm(profile) || profile->weights[bin] >= LB_WEIGHT_OF_A_BIT);
	return 0;
}

/* Ends a period. One with a flood in it gives new weights. A calm one adds to the calm histogram,
 * and only now, when it is known that its samples were not the beginning of a flood. */
LB_FUNCTION int looks_review(struct lb_profile *profile, __u64 end, __u64 now)
{
	if (!profile ||
	    __sync_val_compare_and_swap(&profile->period_end, end, now + LB_PERIOD) != end)
		return 0;

	__u64 elapsed = bits_max(now - bits_min(profile->period_start, now), LB_PERIOD / 256);
	__u64 offered = profile->offered;

	profile->load = (__u32)bits_min(offered / (elapsed / LB_WHOLE_RATE), LB_HEAVIEST_LOAD);
	profile->doubts_retries = profile->retried > bits_max(elapsed, offered / 8);
	LB_NO_UNROLL
	for (__u64 bin = 0; bin < LB_BINS; bin++)
		looks_review_bin(profile, bin);
	if (looks_sees_flood(profile)) {
		profile->flood_until = now + LB_CALM_AFTER + LB_PERIOD;
		LB_UNROLL
		for (enum lb_trait trait = 0; trait < LB_TRAITS; trait++)
			looks_mark(profile, trait, looks_bin(trait, profile->votes[trait].value));
	}
	if (!profile->load && !profile->sampling_flood)
		profile->calm_total =
			(profile->calm_total + profile->recent_total) >> looks_calm_fades(profile);

	__u32 kept = profile->load != 0;

	LB_UNROLL
	for (enum lb_trait trait = 0; trait < LB_TRAITS; trait++)
		profile->votes[trait].lead = (__u16)(profile->votes[trait].lead / 2 * kept);
	profile->recent_total = profile->recent_total / 2 * kept;
	profile->sampling_flood = (__u8)kept;
	profile->period_start = now;
	profile->offered = profile->retried = 0;
	profile->samples = profile->sample_shift = 0;
	return 0;
}

/* A period also ends when another clock has left its end far ahead. */
LB_INLINE void looks_keep_time(struct lb_profile *profile, __u64 now)
{
	__u64 end = LB_READ(profile->period_end);

	if (LB_UNLIKELY(end - now > 2 * LB_PERIOD))
		looks_review(profile, end, now);
}

LB_INLINE bool looks_wants_sample(const struct lb_profile *profile, __u64 chance)
{
	return !((bits_stir(chance) >> 32) & ((1ULL << (profile->sample_shift & 31)) - 1));
}

/* CPUs that sample at the same moment may lose a count, which only thins the sample. */
LB_FUNCTION int looks_sample(struct lb_profile *profile, const struct lb_packet *packet)
{
	if (!profile || !packet)
		return 0;
	LB_UNROLL
	for (enum lb_trait trait = 0; trait < LB_TRAITS; trait++) {
		struct lb_vote *vote = &profile->votes[trait];
		__u64 value = looks_value(packet, trait);
		__u64 vacant = (__u64)((__s64)(vote->lead - 1ULL) >> 63);

		LB_OPAQUE(vacant);
		vote->value = (__u16)((vote->value & ~vacant) | (value & vacant));

		__u64 agrees = ((vote->value ^ value) - 1) >> 63;

		LB_OPAQUE(agrees);
		vote->lead = (__u16)(vote->lead + 2 * agrees - 1);
		profile->recent[looks_bin(trait, value)]++;
	}
	profile->recent_total++;

	__u32 shift = ++profile->samples >>
		      (profile->sampling_flood ? LB_FLOOD_SAMPLES_SHIFT : LB_CALM_SAMPLES_SHIFT);

	if (shift > profile->sample_shift)
		profile->sample_shift = (__u8)bits_min(shift, LB_LONGEST_SAMPLE_SHIFT);
	return 0;
}

LB_INLINE void looks_note_calm(struct lb_profile *profile, const struct lb_packet *packet,
			       __u64 chance)
{
	if (!profile->sampling_flood && looks_wants_sample(profile, chance))
		looks_sample(profile, packet);
}

/* Samples a packet of the crowd while the crowd's bucket is filling. When a flood begins,
 * the period ends as soon as the crowd has offered two periods' worth, so that
 * weights come early. */
LB_INLINE void looks_note_crowd(struct lb_profile *profile, const struct lb_packet *packet,
				__u64 cost, bool retries, __u64 chance, __u64 now)
{
	if (LB_UNLIKELY(!profile->sampling_flood)) {
		profile->sampling_flood = true;
		profile->sample_shift = 0;
	}
	if (LB_LIKELY(!looks_wants_sample(profile, chance)))
		return;
	cost = bits_min(cost, 1ULL << 36) << (profile->sample_shift & 31);
	profile->offered += cost;
	profile->retried += retries ? cost : 0;
	looks_sample(profile, packet);
	if (profile->load < LB_WHOLE_RATE && profile->offered > 2 * LB_PERIOD &&
	    profile->samples >= LB_FEWEST_FLOOD_SAMPLES)
		LB_WRITE(profile->period_end, now - 1);
}
