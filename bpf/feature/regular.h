/* Under --drop fair, a regular is a source that a limit admitted twice, two seconds or more apart,
 * while it was calm. Each is remembered as a keyed fingerprint in a set of eight places. A source
 * that has come only once is a candidate. It takes a free place or another candidate's, so no flood
 * can push a regular out. */
#pragma once

#include "bpf/platform.h"

/* An entry is a fingerprint, a flag and a time stamp. For a regular, the stamp is the age (a period
 * of 73 minutes) in which it was last admitted. For a candidate, it is the half second in which it
 * was first admitted. */
#define LB_ENTRY_STAMP 0xffU
#define LB_ENTRY_REGULAR 0x100U
#define LB_ENTRY_FINGERPRINT (~0x1ffU)

#define LB_HALF_SECOND_SHIFT 29
#define LB_HALF_SECONDS_AS_CANDIDATE 4

/* Never 0, which marks a free place. */
LB_INLINE __u32 regular_fingerprint(__u32 hash)
{
	return (hash | (LB_ENTRY_REGULAR << 1)) & LB_ENTRY_FINGERPRINT;
}

LB_INLINE __u32 regular_time_since(__u32 entry, __u64 now, __u32 shift)
{
	return ((__u32)(now >> shift) - entry) & LB_ENTRY_STAMP;
}

LB_INLINE bool regular_is_current(__u32 entry, __u64 now)
{
	return (entry & LB_ENTRY_REGULAR) && regular_time_since(entry, now, LB_AGE_SHIFT) < LB_AGES;
}

/* Returns LB_ACQUAINTANCES if the source has no place. */
LB_INLINE __u32 regular_place(const struct lb_source_set *set, __u32 hash)
{
	LB_UNROLL
	for (__u32 place = 0; place < LB_ACQUAINTANCES; place++)
		if ((LB_READ(set->acquaintances[place]) & LB_ENTRY_FINGERPRINT) ==
		    regular_fingerprint(hash))
			return place;
	return LB_ACQUAINTANCES;
}

/* Returns 0 if it has none. */
LB_INLINE __u32 regular_entry(const struct lb_source_set *set, __u32 hash)
{
	LB_UNROLL
	for (__u32 place = 0; place < LB_ACQUAINTANCES; place++) {
		__u32 entry = LB_READ(set->acquaintances[place]);

		if ((entry & LB_ENTRY_FINGERPRINT) == regular_fingerprint(hash))
			return entry;
	}
	return 0;
}

/* Adds one to the count of the regulars that were last seen in that age, or takes one away. */
LB_INLINE void regular_count(struct lb_profile *profile, __u64 age, bool joins)
{
	__u64 *count = &profile->census[age % LB_AGES];
	__u64 seen = LB_READ(*count);

	/* An age from before the machine was last booted is negative. */
	bool is_of_that_age = seen >> 32 == (__u32)age;

	if (joins && !is_of_that_age)
		__sync_val_compare_and_swap(count, seen, age << 32);
	if (joins || (is_of_that_age && (__u32)seen))
		__sync_fetch_and_add(count, joins ? 1 : ~0ULL);
}

/* Stamps a source as a regular of the present age. It is a regular that has passed, or a candidate
 * that has passed again while the limit was calm. */
LB_FUNCTION int regular_renew(struct lb_profile *profile, struct lb_source_set *set, __u32 hash,
			      __u64 now)
{
	if (!profile || !set)
		return 0;

	__u64 place = regular_place(set, hash);

	LB_OPAQUE(place);
	if (place >= LB_ACQUAINTANCES)
		return 0;

	__u64 age = now >> LB_AGE_SHIFT;
	__u32 entry = LB_READ(set->acquaintances[place]);
	__u32 mine = regular_fingerprint(hash) | LB_ENTRY_REGULAR | (age & LB_ENTRY_STAMP);

	if (entry == mine ||
	    __sync_val_compare_and_swap(&set->acquaintances[place], entry, mine) != entry)
		return 0;
	if (regular_is_current(entry, now))
		regular_count(profile, age - regular_time_since(entry, now, LB_AGE_SHIFT), false);
	regular_count(profile, age, true);
	if (profile->regulars_until != (age + LB_AGES) << LB_AGE_SHIFT)
		profile->regulars_until = (age + LB_AGES) << LB_AGE_SHIFT;
	return 0;
}

/* Makes a new source a candidate. It takes a free place, or that of a regular who has lapsed, or
 * else that of any other candidate. */
LB_FUNCTION int regular_propose(struct lb_source_set *set, __u32 hash, __u64 now)
{
	__u64 best = 0;

	if (!set)
		return 0;
	/* Without branches, each of which would double the paths that the verifier follows. */
	LB_UNROLL
	for (__u32 place = 0; place < LB_ACQUAINTANCES; place++) {
		__u32 entry = LB_READ(set->acquaintances[place]);
		__u64 regular = (entry / LB_ENTRY_REGULAR) & 1;
		__u64 lapsed =
			(LB_AGES - 1 - (__u64)regular_time_since(entry, now, LB_AGE_SHIFT)) >> 63;
		__u64 vacant = (((__u64)entry - 1) >> 63) | (regular & lapsed);
		__u64 chance = (place + hash) % LB_ACQUAINTANCES;
		__u64 rank = ((2 * vacant + (regular ^ 1)) * LB_ACQUAINTANCES + chance) *
				     LB_ACQUAINTANCES +
			     place;

		best += rank - bits_lesser(best, rank);
		LB_OPAQUE(best);
	}

	__u32 *place = &set->acquaintances[best % LB_ACQUAINTANCES];
	__u32 entry = LB_READ(*place);

	if (!regular_is_current(entry, now))
		__sync_val_compare_and_swap(
			place, entry,
			regular_fingerprint(hash) |
				((now >> LB_HALF_SECOND_SHIFT) & LB_ENTRY_STAMP));
	return 0;
}

/* For a source that is not a regular, and has passed in calm. */
LB_INLINE void regular_meet(struct lb_profile *profile, struct lb_source_set *set, __u32 hash,
			    __u32 entry, __u64 now)
{
	if (!entry)
		regular_propose(set, hash, now);
	else if ((entry & LB_ENTRY_REGULAR) ||
		 regular_time_since(entry, now, LB_HALF_SECOND_SHIFT) >=
			 LB_HALF_SECONDS_AS_CANDIDATE)
		regular_renew(profile, set, hash, now);
}
