#include "compile/levels.h"

#include "bpf/check.h"
#include "bpf/table/claim.h"
#include "compile/sweep.h"
#include "util/error.h"

#include <string.h>

#define POUR_TRIES 100
/* A bucket that was empty may have begun to leak this early, by the coarse clock. */
#define MOST_HEAD_START (20 * NS_PER_MS)

static int compare_levels(const void *left, const void *right)
{
	const struct level *one = left, *other = right;

	return ORDER(one->limit_id, other->limit_id)
		       ?: memcmp(&one->key, &other->key, sizeof(one->key));
}

/* A total has no key to record, and is known by its set and by its limit's id in the fingerprint.
 */
static const struct level_limit *limit_of(const struct level_limits *limits, size_t set,
					  union lb_tag tag, const struct lb_record *record)
{
	for (size_t i = 0; i < limits->count; i++) {
		const struct level_limit *limit = &limits->items[i];

		if (limit->is_total ? set == limit->identity.cell &&
					      tag.fingerprint / 2 == limit->identity.id
				    : set >= LB_TOTAL_SETS && tag.history != LB_HISTORY_UNNAMED &&
					      record->limit_id == limit->identity.id)
			return limit;
	}
	return NULL;
}

static struct level level_of(const struct level_limit *limit, uint64_t word, union lb_tag tag,
			     const struct lb_record *record, uint64_t now, uint64_t offset)
{
	const struct lb_limit compiled = {.ban = limit->ban,
					  .bans_over_before = limit->identity.bans_over_before};
	struct level level = {
		.limit_id = limit->identity.id,
		.drops = tag.history == LB_HISTORY_UNNAMED ? 0 : record->drops,
		.scale = tag.scale & (uint16_t)~LB_SCALE_PHASE,
		.history = MAX(tag.history, LB_HISTORY_CLEAN),
		.empty_at = (word & LB_WORD_TIME) + offset,
	};

	if (!limit->is_total)
		level.key = record->key;
	if (!(word & LB_WORD_BANNED))
		return level;

	struct lb_ban ban = ban_unpack(word, record->banned_at, &compiled);

	level.empty_at = ban.empty_at + offset;
	if (ban.ends > now) {
		level.ban_began = (uint64_t)ban_began(record->banned_at) + offset;
		level.ban_ends = ban.ends + offset;
	}
	return level;
}

void levels_read(const struct table_view *table, const struct level_limits *limits, uint64_t now,
		 uint64_t offset, struct levels *levels)
{
	levels->count = 0;
	for (size_t slot = 0; slot < table->count * LB_WAYS; slot++) {
		const struct lb_bucket *bucket = &table->sets[slot / LB_WAYS].ways[slot % LB_WAYS];
		const union lb_tag tag = {
			.whole = __atomic_load_n(&bucket->tag.whole, __ATOMIC_ACQUIRE)};
		const uint64_t word = __atomic_load_n(&bucket->word, __ATOMIC_ACQUIRE);

		if ((word & LB_WORD_TIME) <= now)
			continue;

		const struct lb_record record = table->records[slot / LB_WAYS].ways[slot % LB_WAYS];
		const struct level_limit *limit = limit_of(limits, slot / LB_WAYS, tag, &record);

		/* If another key took the slot while it was being read, the record may be that of
		 * either key. */
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (limit && LB_READ(bucket->tag.fingerprint) == tag.fingerprint)
			APPEND(levels, level_of(limit, word, tag, &record, now, offset));
	}
	SORT(levels, compare_levels);
}

static uint64_t time_left(uint64_t until, uint64_t now)
{
	return MAX(until, now) - now;
}

/* What a bucket gained in the old table during the hand-over is added in full. Its copy in the new
 * table has been leaking all that time, and the leak must count only once.  */
void levels_subtract(const struct levels *later, const struct levels *earlier, uint64_t until,
		     struct levels *gained)
{
	for (size_t i = 0; i < later->count; i++) {
		struct level level = later->items[i];
		const struct level *before = FIND(earlier, &level, compare_levels);

		if (before) {
			/* One that overflowed meanwhile was full when the packets left it, which
			 * may have been some time before `until`. */
			const bool has_overflowed =
				level.drops != before->drops || level.history != before->history;

			level.is_gain = true;
			level.empty_at = time_left(
				level.empty_at, MAX(before->empty_at, has_overflowed ? 0 : until));
		}
		if (level.empty_at || (level.ban_ends && !(before && before->ban_ends)))
			APPEND(gained, level);
	}
}

/* Finds the key's bucket, or gives it one. NULL if it is a dry run's, and the table is full. */
static struct lb_bucket *bucket_for(struct host *host, const struct lb_limit *limit,
				    const struct level *level, struct lb_step *step)
{
	const uint64_t flags = limit->flags & LB_LIMIT_DRY_RUN ? LB_WORD_DRY_RUN : 0;
	struct lb_bucket *bucket = NULL;

	for (int tries = 0; !bucket && tries < POUR_TRIES; tries++)
		bucket = table_find(host, step) ?: claim_bucket(host, flags, step);
	if (bucket && LB_READ(bucket->tag.history) == LB_HISTORY_UNNAMED) {
		*record_of(host, step) = (struct lb_record){
			.key = level->key, .limit_id = limit->id, .drops = level->drops};
		LB_WRITE(bucket->tag.history, level->history);
	}
	return bucket;
}

/* Returns false if it lost a race. A bucket that is banned already stays as it is. */
static bool try_pour(struct host *host, struct lb_bucket *bucket, const struct level *level,
		     uint64_t amount, uint64_t offset, const struct lb_step *step)
{
	const uint64_t word = LB_READ(bucket->word);
	const uint64_t ban_left = time_left(level->ban_ends, step->now + offset);
	uint64_t time = MIN(MAX(word & LB_WORD_TIME, step->now) + amount, LB_WORD_TIME);
	uint64_t flags = word & ~LB_WORD_TIME;

	if (word & LB_WORD_BANNED)
		return true;
	if (ban_left) {
		LB_WRITE(record_of(host, step)->banned_at,
			 ban_pack(level->ban_began - offset, time));
		time = MAX(time, step->now + ban_left) & LB_WORD_TIME;
		flags |= LB_WORD_BANNED;
	}
	spill_note(host, step, time);
	return __sync_bool_compare_and_swap(&bucket->word, word, flags | time);
}

static void pour(struct host *host, const struct lb_policy *image, struct lb_lane *lane,
		 const struct level *level, uint64_t offset)
{
	const struct lb_limit *limit = sweep_find_limit(image, level->limit_id);
	struct lb_step step = {.now = memory_clock(host)};
	uint64_t amount = MIN(time_left(level->empty_at, level->is_gain ? 0 : step.now + offset),
			      LB_WORD_TIME);

	if (!limit || (!amount && level->ban_ends <= step.now + offset))
		return;
	sweep_locate(host, image, lane, limit, &level->key, &step);
	if (host->lost_a_page || !step_has_bucket(&step))
		return;
	/* A level is a time, so it is converted if the rate has changed: ten packets are 1 s at
	 * 10/s, and 2 s at 5/s. */
	if (level->scale != step.terms.scale && !(limit->flags & LB_LIMIT_LEASED))
		amount = MIN(rescale_level(amount, level->scale, step.terms.scale),
			     step.terms.capacity);
	if (level->is_gain)
		amount = MIN(amount, step.terms.capacity + MOST_HEAD_START);

	struct lb_bucket *bucket = bucket_for(host, limit, level, &step);

	for (int tries = 0; bucket && tries < POUR_TRIES; tries++)
		if (try_pour(host, bucket, level, amount, offset, &step))
			break;
}

/* Bans go in last, so that in a table that is too small they push levels out, and not the other
 * way round. */
int levels_pour(struct host *host, const struct lb_policy *image, const struct levels *levels,
		uint64_t offset)
{
	AUTO_FREE struct lb_lane *lane = allocate_aligned(sizeof(*lane));

	for (int is_banned = false; is_banned <= true; is_banned++)
		for (size_t i = 0; i < levels->count; i++)
			if (!!levels->items[i].ban_ends == is_banned)
				pour(host, image, lane, &levels->items[i], offset);
	return host->lost_a_page ? ERROR_FAILED : 0;
}
