/* Under --ban, once a bucket overflows, all packets with its key are dropped for a time.
 *
 * A banned bucket has two times: when its ban ends, and when it will be empty. Its word holds the
 * later one, so that the slot stays in use, and the flag LB_WORD_BANNED. Its record holds when the
 * ban began, and the level at that time, rounded up. ban_unpack() works both times out from the
 * record, and takes the word's time where that is earlier. */
#pragma once

#include "bpf/clock.h"
#include "bpf/feature/event.h"
#include "bpf/table/bucket.h"
#include "bpf/table/record.h"
#include "bpf/table/spill.h"

/* lb_record.banned_at packs three numbers. The top four bits are N, the lowest 16 are the level in
 * units of 8^N nanoseconds, and the bits between are those of the time at which the ban began. If N
 * is 0, the level is not known. */
#define LB_BAN_LEVEL_MASK 0xffffULL
#define LB_BAN_UNIT_AT 60

struct lb_ban {
	__u64 ends; /* 0 if it is over whatever the time is */
	__u64 empty_at;
};

/* Rounded down, by 65 microseconds at most. It is negative for a ban that began before the machine
 * was last booted. */
LB_INLINE __s64 ban_began(__u64 banned_at)
{
	const int above = 64 - LB_BAN_UNIT_AT;

	return (__s64)((banned_at & ~LB_BAN_LEVEL_MASK) << above) >> above;
}

/* The sum, or 0 if that would be negative. */
LB_INLINE __u64 ban_time_after(__s64 start, __u64 span)
{
	__s64 sum = start + (__s64)span;

	return (__u64)(sum & ~(sum >> 63));
}

/* Rounds the level up, by about a ten-thousandth at most. */
LB_INLINE __u64 ban_pack(__u64 began, __u64 empty_at)
{
	__u64 level = ban_time_after(-ban_began(began), empty_at & LB_WORD_TIME);
	__u64 unit = 1;

	/* A binary search for the smallest unit in which the level fits, with no branch. */
	LB_UNROLL
	for (__u64 step = 8; step; step /= 2) {
		__u64 is_too_small =
			(LB_BAN_LEVEL_MASK - 1 - (level >> (3 * (unit + step - 1)))) >> 63;

		LB_OPAQUE(is_too_small);
		unit += step * is_too_small;
	}
	return unit << LB_BAN_UNIT_AT | (began & LB_WORD_TIME & ~LB_BAN_LEVEL_MASK) |
	       ((level >> (3 * unit)) + 1);
}

LB_INLINE struct lb_ban ban_unpack(__u64 word, __u64 banned_at, const struct lb_limit *limit)
{
	__u64 time = word & LB_WORD_TIME;
	__u64 unit = banned_at >> LB_BAN_UNIT_AT;
	__u64 level = unit ? (banned_at & LB_BAN_LEVEL_MASK) << (3 * unit) : LB_NEVER;
	__u64 due = ban_time_after(ban_began(banned_at), limit->ban);
	bool over = !limit->ban ||
		    (limit->bans_over_before &&
		     ban_began(banned_at) + (__s64)LB_BAN_LEVEL_MASK < limit->bans_over_before);

	return (struct lb_ban){
		/* Where the word's time is the ban's end, it is the more exact of the two. */
		.ends = over ? 0 : (time <= due + LB_BAN_LEVEL_MASK ? time : due),
		.empty_at = bits_min(time, ban_time_after(ban_began(banned_at), level)),
	};
}

/* A ban is too harsh to rest on a cached clock, so the overflow is checked against the real one.
 * Returns whether this call began a ban. */
LB_FUNCTION int ban_begin(lb_memory memory, struct lb_bucket *bucket, const struct lb_limit *limit,
			  struct lb_step *step)
{
	if (!memory || !bucket || !limit || !step)
		return false;

	struct lb_record *record = record_of(memory, step);
	__u64 word = LB_READ(bucket->word);

	step->now = clock_precise(memory);
	if (!record || !bucket_same_flags(word, step->word) ||
	    (step->reason == LB_REASON_FULL && bucket_fits(step->word, step)))
		return false;

	__u64 time = bits_max(word & LB_WORD_TIME, step->now + limit->ban) & LB_WORD_TIME;

	LB_WRITE(record->banned_at, ban_pack(step->now, word));
	spill_note(memory, step, time);
	if (__sync_val_compare_and_swap(&bucket->word, word,
					(word & ~LB_WORD_TIME) | LB_WORD_BANNED | time) != word)
		return false;
	event_note_ban(memory, limit, record, step->now);
	return true;
}
