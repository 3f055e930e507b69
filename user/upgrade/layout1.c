/* Reads map layout 1, as lbctl 0.1 left it in the kernel. It had no lists, no bans by hand, no
 * parents and no labels. The flow table and a page of prefixes are the same today. */
#include "bpf/feature/ban.h"
#include "policy/listing.h"
#include "policy/prefixes/prefix_pages.h"
#include "policy/value/terms.h"
#include "upgrade/layouts.h"
#include "util/base.h"

#include <bpf/bpf.h>
#include <string.h>

#define RULES 64
#define STATEMENT_SIZE 1280
#define PREFIX_PAGES 32768
#define LIMIT_COUNTERS_SIZE 96
#define INTERFACE_COUNTERS_SIZE 80
#define CPU_SIZE 21760

/* Longer than it takes to load the programs and hand over. */
#define HANDOVER_TIME (60 * NS_PER_SECOND)
/* A tag knows the burst only to within this factor. */
#define DEPTH_MARGIN 1.15

struct layout1_limit {
	__u8 terms[16];
	__u32 id;
	__u8 cell, flags, section, unused;
	__u8 cost_and_masks[88];
	__u64 since;
	__u8 deadline_ban_and_lease[40];
	__u32 counters_epoch;
	__u32 padding[23];
};

struct layout1_policy {
	__u64 bitmaps[8];
	struct layout1_limit limits[RULES];
	__u8 matchers[2][447136];
	__u64 prefix_seed;
	__u32 prefix_pages;
	__u8 prefix_lengths[17164];
	__u8 prefix_banks[PREFIX_PAGES / 8];
	__u32 limit_count, allow_count, next_id, unused;
	__u8 baseline[INTERFACE_COUNTERS_SIZE];
	struct {
		char statement[STATEMENT_SIZE];
		__u8 baseline[LIMIT_COUNTERS_SIZE];
		struct lb_lease lease;
	} listed[RULES];
	char allows[RULES][STATEMENT_SIZE];
	__u8 census_and_padding[70792];
};

_Static_assert(sizeof(struct layout1_policy) == 1175936, "as in tests/released/layout-1.txt");

static void convert_catalog(const struct layout1_policy *old, struct lb_catalog *catalog)
{
	catalog->limit_count = old->limit_count;
	catalog->allow_count = old->allow_count;
	catalog->next_id = old->next_id;
	memcpy(&catalog->baseline, old->baseline, sizeof(old->baseline));
	for (size_t i = 0; i < RULES; i++) {
		struct lb_catalog_limit *listed = &catalog->limits[i];

		memcpy(listed->statement, old->listed[i].statement, STATEMENT_SIZE);
		memcpy(&listed->baseline, old->listed[i].baseline, LIMIT_COUNTERS_SIZE);
		listed->lease = old->listed[i].lease;
		listed->identity = (struct lb_identity){
			.id = old->limits[i].id,
			.counters_epoch = old->limits[i].counters_epoch,
			.cell = old->limits[i].cell,
			.section = old->limits[i].section,
			.since = old->limits[i].since,
		};
		memcpy(catalog->allows[i], old->allows[i], STATEMENT_SIZE);
	}
}

static int put_prefixes(const struct lb_prefix_page *page, struct prefix_table *table)
{
	for (size_t i = 0; i < LB_PREFIXES_PER_PAGE; i++) {
		struct prefix_rule rule = prefix_entry_rule(&page->entries[i]);

		if (!page->entries[i].id.whole)
			continue;
		if (rule.section >= LB_SECTION_BOOSTS || !prefix_rule_is_sound(&rule))
			return fail("its stored policy is damaged");
		TRY(prefix_table_put(table, &rule));
	}
	return 0;
}

/* Prefixes were hashed differently, so they go into a new table. */
static int copy_stored(const struct state_source *source, struct stored_copy *copy)
{
	AUTO_FREE struct lb_prefix_index *none = allocate(1, sizeof(*none));
	AUTO_FREE struct layout1_policy *old = NULL;
	AUTO_POLICY struct policy *policy = policy_new();

	TRY(old_attachment_read_buffer(source, sizeof(*old), (void **)&old));
	convert_catalog(old, &copy->image->catalog);
	for (uint32_t number = 0; number < MIN(old->prefix_pages, PREFIX_PAGES); number++) {
		uint32_t key =
			2 * number + ((uint32_t)old->prefix_banks[number / 8] >> (number % 8) & 1);
		struct lb_prefix_page page;

		if (bpf_map_lookup_elem(former_fds(source)[FORMER_PREFIXES], &key, &page) < 0)
			return fail("cannot read its stored prefixes: %m");
		TRY(put_prefixes(&page, policy->prefixes));
	}
	copy->prefix_pages = page_memory_new();
	return prefix_table_store(policy->prefixes, none, copy->image, copy->prefix_pages);
}

static int read_counters(const struct state_source *source, struct lb_counters **per_lane,
			 size_t *lanes)
{
	static const struct former_counters shape = {CPU_SIZE, 5296, 128, LIMIT_COUNTERS_SIZE,
						     INTERFACE_COUNTERS_SIZE};

	return old_attachment_read_counters(source, &shape, per_lane, lanes);
}

const struct former_layout layout1 = {
	.reader = {copy_stored, read_counters, NULL, NULL},
	.maps = {[FORMER_POLICY] = {"lb_policy", 2 * sizeof(struct layout1_policy)},
		 [FORMER_PREFIXES] = {"lb_prefixes", sizeof(struct lb_prefix_page)},
		 [FORMER_COUNTERS] = {"lb_cpus", CPU_SIZE},
		 [FORMER_SPILLS] = {"lb_spills", sizeof(struct lb_spills)}},
};

/* Until the handover, a former program goes on spilling buckets that this copy does not know of. So
 * for that long, every key is looked for in its far sets. */
static int copy_spills(const struct old_attachment *former, const struct table_view *table)
{
	AUTO_FREE struct lb_spills *old = allocate(1, sizeof(*old));
	uint64_t handed_over = kernel_clock_ns() + HANDOVER_TIME;
	struct host host = {.table = *table};

	TRY(map_read_record(former->fds[FORMER_SPILLS], old, sizeof(*old)));
	for (struct lb_step step = {0}; step.near < LB_SPILLS; step.near++)
		spill_extend(
			&host, &step,
			MAX((uint64_t)old->until[step.near] << LB_SPILL_TIME_SHIFT, handed_over));
	return 0;
}

static uint64_t ban_of(const struct state *state, uint32_t limit_id)
{
	for (size_t i = 0; i < state->limits.count; i++)
		if (state->limits.items[i].identity.id == limit_id)
			return policy_find(state->policy, state->limits.items[i].name)->ban;
	return 0;
}

/* Layout 1 recorded only when a ban began, and left the end of a ban that was shortened in the
 * bucket's word. No level outlasts a full burst from that beginning. A former program would misread
 * today's record, so that waits until none is left. */
static void convert_ban(struct lb_bucket *bucket, struct lb_record *record,
			const struct state *state, bool is_alone)
{
	uint64_t word = LB_READ(bucket->word), began = LB_READ(record->banned_at);

	if (!(word & LB_WORD_BANNED) || began > LB_WORD_TIME)
		return;

	double burst = MIN(depth_capacity(bucket->tag.depth) * DEPTH_MARGIN, (double)LB_NEVER);
	uint64_t empty_at = MIN(word & LB_WORD_TIME, began + (uint64_t)burst);
	uint64_t ban_ends = MIN(word & LB_WORD_TIME, began + ban_of(state, record->limit_id));

	__sync_bool_compare_and_swap(&bucket->word, word,
				     (word & ~LB_WORD_TIME) | MAX(empty_at, ban_ends));
	if (is_alone)
		__sync_bool_compare_and_swap(&record->banned_at, began, ban_pack(began, empty_at));
}

int layout1_share_table(const struct old_attachment *former, const struct state *state,
			struct maps *maps, bool is_alone)
{
	struct table_view table;

	TRY(maps_table(maps, true, &table));
	for (size_t set = 0; set < table.count; set++)
		for (size_t way = 0; way < LB_WAYS; way++)
			convert_ban(&table.sets[set].ways[way], &table.records[set].ways[way],
				    state, is_alone);
	return copy_spills(former, &table);
}
