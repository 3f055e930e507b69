#include "compile/table_view.h"

#define LIFT_TRIES 100

/* The table has twice as many buckets as flows. Each flow can choose between two far sets, so then
 * hardly one finds both full. */
#define FLOWS_PER_SET 2
#define SETS_PER_NEAR_SET 8

uint64_t table_count_active(const struct table_view *table, uint64_t now)
{
	uint64_t active = 0;

	for (size_t set = LB_TOTAL_SETS; set < table->count; set++)
		for (size_t way = 0; way < LB_WAYS; way++)
			active += (table->sets[set].ways[way].word & LB_WORD_TIME) > now;
	return active;
}

uint64_t table_bucket_drops(union lb_tag tag, const struct lb_record *record)
{
	if (tag.history <= LB_HISTORY_CLEAN)
		return 0;
	return (uint64_t)record->drops * LB_HISTORY_CARRY +
	       (tag.history == LB_HISTORY_SAMPLED ? LB_HISTORY_CARRY
						  : (uint64_t)tag.history - LB_HISTORY_CLEAN);
}

static uint32_t whole_pages(uint32_t sets)
{
	return howmany(sets, LB_SETS_PER_PAGE) * LB_SETS_PER_PAGE;
}

uint32_t table_sets_for(uint32_t flows)
{
	return MAX(whole_pages(howmany(flows, FLOWS_PER_SET)), 2 * LB_SETS_PER_PAGE);
}

void table_set_size(struct lb_hashing *hashing, uint32_t flows)
{
	hashing->sets = table_sets_for(flows);
	hashing->near_sets = MIN(whole_pages(hashing->sets / SETS_PER_NEAR_SET), LB_MOST_NEAR_SETS);
}

void table_lift_ban(const struct table_view *table, uint32_t slot, uint32_t fingerprint)
{
	struct lb_bucket *bucket = &table->sets[slot / LB_WAYS].ways[slot % LB_WAYS];

	for (int tries = 0; tries < LIFT_TRIES; tries++) {
		__u64 word = __atomic_load_n(&bucket->word, __ATOMIC_ACQUIRE);

		if (!(word & LB_WORD_BANNED) ||
		    __atomic_load_n(&bucket->tag.fingerprint, __ATOMIC_ACQUIRE) != fingerprint ||
		    __sync_bool_compare_and_swap(&bucket->word, word,
						 word & ~(LB_WORD_BANNED | LB_WORD_TIME)))
			return;
	}
}
