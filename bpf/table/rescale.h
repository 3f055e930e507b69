/* A bucket's level is a length of time, so it must be converted when the rate changes: ten packets
 * are a level of 1 s at 10/s, and of 2 s at 5/s. The bucket's tag says at which cost and capacity
 * the level was charged.
 *
 * A conversion writes the word and then the tag, and another CPU may look in between. So that
 * it does not convert the level a second time, the word and the tag each have a phase bit,
 * which a conversion flips. If the bits differ, the word is converted and only the tag remains
 * to be written. */
#pragma once

#include "bpf/table/bucket.h"

/* Moves LB_WORD_PHASE onto LB_SCALE_PHASE. */
#define LB_PHASE_SHIFT 48

LB_INLINE __u16 rescale_phase(__u64 word)
{
	return word & LB_WORD_PHASE ? LB_SCALE_PHASE : 0;
}

_Static_assert(offsetof(struct lb_terms, scale) - offsetof(struct lb_terms, cost) ==
			       offsetof(union lb_tag, scale) &&
		       offsetof(struct lb_terms, depth) - offsetof(struct lb_terms, cost) ==
			       offsetof(union lb_tag, depth),
	       "the two are compared as whole words");

LB_INLINE bool rescale_is_current(union lb_tag tag, __u64 word, const struct lb_terms *terms)
{
	const union lb_tag compared = {.scale = 0xffff, .depth = 0xff};
	const union lb_tag phase = {.scale = (word >> LB_PHASE_SHIFT) & LB_SCALE_PHASE};

	return ((tag.whole ^ terms->cost) & compared.whole) == phase.whole;
}

/* Converts a level from one cost to another, so that it holds the same number of packets or bytes.
 * `from` and `to` are costs in the form of lb_tag.scale. */
LB_INLINE __u64 rescale_level(__u64 level, __u32 from, __u32 to)
{
	const __u32 one = 1U << LB_SCALE_FRACTION_BITS;
	__u32 from_exponent = (from >> LB_SCALE_FRACTION_BITS) & 63;
	__u32 to_exponent = (to >> LB_SCALE_FRACTION_BITS) & 63;

	level = bits_min(level, 1ULL << 53) * (one + to % one) / (one + from % one);
	if (to_exponent < from_exponent)
		return level >> (from_exponent - to_exponent);
	return bits_min(level, LB_LONGEST_COST >> (to_exponent - from_exponent))
	       << (to_exponent - from_exponent);
}

/* Returns the time at which a bucket will be empty after a change of terms. It has leaked at the
 * old rate up to the change, and what was left then leaks at the new rate. Under a lease, the burst
 * changes in proportion to the rate, so the level keeps its length in time. */
LB_INLINE __u64 rescale_time(__u64 empty_at, union lb_tag tag, const struct lb_limit *limit,
			     const struct lb_step *step)
{
	bool is_shared = limit->flags & LB_LIMIT_LEASED;
	__u64 changed = bits_max(LB_READ(limit->since),
				 step->extras & LB_STEP_BOOST_OVER ? step->boost_end : 0);
	__u64 since = is_shared ? step->now : bits_min(changed, step->now);
	__u64 level = bucket_level(empty_at, since);

	if (!level)
		return empty_at;
	if (!is_shared)
		level = rescale_level(level, tag.scale, step->terms.scale);
	return since + bits_min(level, step->terms.capacity);
}
