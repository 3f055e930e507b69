#include "upgrade/convert.h"

#include "bpf/feature/ban.h"
#include "compile/host.h"
#include "compile/image.h"
#include "compile/terms.h"
#include "policy/listing.h"
#include "policy/statement.h"
#include "state/page_maps.h"
#include "upgrade/layout1.h"
#include "util/error.h"
#include "util/kernel_clock.h"

#include <bpf/bpf.h>
#include <string.h>

/* Longer than it takes to load the programs and hand over. */
#define HANDOVER_TIME (60 * NS_PER_SECOND)
/* A tag knows the burst only to within this factor. */
#define DEPTH_MARGIN 1.15

static struct lb_limit_counters limit_counters(const struct layout1_limit_counters *old)
{
	return (struct lb_limit_counters){
		.passed = old->passed,
		.dropped = old->dropped,
		.would_drop = old->would_drop,
		.delayed = old->delayed,
		.delay_sum = old->delay_sum,
		.marked = old->marked,
		.early_drops = old->early_drops,
		.bans = old->bans,
	};
}

static struct lb_interface_counters interface_counters(const struct layout1_interface_counters *old)
{
	return (struct lb_interface_counters){
		.exempt = old->exempt,
		.allowed = old->allowed,
		.truncated = old->truncated,
		.fragments = old->fragments,
		.evictions = old->evictions,
		.untracked = old->untracked,
	};
}

static bool is_text(const char statement[LAYOUT1_STATEMENT_SIZE])
{
	return memchr(statement, '\0', LAYOUT1_STATEMENT_SIZE);
}

static bool read_statements(const struct layout1_policy *old, struct policy *policy)
{
	if (old->limit_count > LAYOUT1_RULES || old->allow_count > LAYOUT1_RULES)
		return false;
	for (size_t i = 0; i < old->limit_count; i++) {
		struct limit *limit = &policy->limits[i];

		if (!is_text(old->listed[i].statement) || old->limits[i].section >= LB_LIMITS ||
		    limit_parse(old->listed[i].statement, limit) < 0 ||
		    policy_find(policy, limit->name))
			return false;
		limit->section = old->limits[i].section;
		limit->lease = old->listed[i].lease;
		policy->limit_count++;
	}
	for (size_t i = 0; i < old->allow_count; i++)
		if (!is_text(old->allows[i]) || allow_parse(old->allows[i], &policy->allows[i]) < 0)
			return false;
	policy->allow_count = old->allow_count;
	return true;
}

static bool read_prefixes(int fd, const struct layout1_policy *old, struct prefix_table *table)
{
	struct lb_prefix_page page;

	if (old->prefix_pages > LAYOUT1_PREFIX_PAGES)
		return false;
	for (uint32_t number = 0; number < old->prefix_pages; number++) {
		uint32_t key =
			2 * number + ((uint32_t)old->prefix_banks[number / 8] >> (number % 8) & 1);

		if (bpf_map_lookup_elem(fd, &key, &page) < 0)
			return false;
		for (size_t i = 0; i < LB_PREFIXES_PER_PAGE; i++) {
			struct prefix_rule rule = prefix_entry_rule(&page.entries[i]);

			if (page.entries[i].id.whole &&
			    (rule.section >= LB_SECTION_BOOSTS || !prefix_rule_is_sound(&rule) ||
			     prefix_table_put(table, &rule) < 0))
				return false;
		}
	}
	return true;
}

/* The ids lead to the buckets, and the cells to the counters. */
static void keep_identities(const struct layout1_policy *old, const struct policy *policy,
			    struct lb_policy *image)
{
	image->catalog.next_id = old->next_id;
	image->catalog.baseline = interface_counters(&old->baseline);
	for (size_t i = 0; i < policy->limit_count; i++) {
		struct lb_limit *limit = &image->limits[i];
		size_t was = 0;

		while (old->limits[was].section != limit->section)
			was++;
		limit->id = old->limits[was].id;
		limit->cell = old->limits[was].cell % LB_CELLS;
		limit->counters_epoch = old->limits[was].counters_epoch;
		limit->since = old->limits[was].since;
		limit->deadline = old->limits[was].deadline ?: LB_NEVER;
		image->catalog.limits[i].identity.id = limit->id;
		image->catalog.limits[i].baseline = limit_counters(&old->listed[was].baseline);
	}
}

int convert_policy(const struct former *former, struct maps *maps)
{
	AUTO_FREE struct layout1_policy *both = allocate(2, sizeof(*both));
	AUTO_FREE struct lb_counters *zero = allocate(1, sizeof(*zero));
	AUTO_FREE struct lb_policy *empty = image_new();
	AUTO_POLICY struct policy *policy = policy_new();
	const struct image_setting setting = {
		empty, zero, kernel_clock_ns(), clock_ns(CLOCK_REALTIME), false, NULL};
	struct lb_profile *profiles;
	struct lb_control control;
	struct lb_policy *buffers;

	TRY(map_read_record(maps->fds[MAP_CONTROL], &control, sizeof(control)));
	TRY(map_read_record(former->policy, both, 2 * sizeof(*both)));

	const struct layout1_policy *old = &both[control.generation & 1];

	if (!read_statements(old, policy) ||
	    !read_prefixes(former->prefixes, old, policy->prefixes))
		return fail("its stored policy is damaged");
	TRY(MAPS_MAP(maps, MAP_POLICY, &buffers));
	TRY(prefix_table_store(policy->prefixes, &empty->prefixes, buffers, maps_pages(maps)));
	image_build(policy, &setting, buffers);
	keep_identities(old, policy, buffers);
	TRY(MAPS_MAP(maps, MAP_PROFILES, &profiles));
	fair_provide(profiles, policy, buffers);
	buffers->catalog.upgrading = true;
	/* The generation is shared with the former programs, and must stay as it is. */
	buffers[1] = buffers[0];
	return 0;
}

int convert_counters(const struct former *former, struct maps *maps)
{
	const uint32_t only = 0, spare_lane = maps_lanes();
	int cpus = maps_possible_cpus();

	TRY(cpus);

	AUTO_FREE struct layout1_cpu *old = allocate((size_t)cpus, sizeof(*old));
	AUTO_FREE struct lb_counters *lanes = allocate_aligned((size_t)cpus * sizeof(*lanes));

	if (bpf_map_lookup_elem(former->cpus, &only, old) < 0)
		return fail("cannot read the former counters: %m");
	for (int cpu = 0; cpu < cpus; cpu++) {
		lanes[cpu].interface = interface_counters(&old[cpu].interface);
		for (size_t i = 0; i < LAYOUT1_CELLS; i++)
			lanes[cpu].cells[i] = (struct lb_cell){
				.counters = limit_counters(&old[cpu].cells[i].counters),
				.longest_delay = old[cpu].cells[i].longest_delay,
				.epoch = old[cpu].cells[i].epoch,
			};
	}
	if (bpf_map_update_elem(maps->fds[MAP_COUNTERS], &spare_lane, lanes, BPF_ANY) < 0)
		return fail("cannot store the former counters: %m");
	return 0;
}

/* Until the handover, a former program goes on spilling buckets that this copy does not know of. So
 * for that long, every key is looked for in its far sets. */
int convert_spills(const struct former *former, struct maps *maps)
{
	AUTO_FREE struct lb_spills *old = allocate(1, sizeof(*old));
	uint64_t handed_over = kernel_clock_ns() + HANDOVER_TIME;
	struct host host = {0};

	TRY(map_read_record(former->spills, old, sizeof(*old)));
	TRY(maps_table(maps, true, &host.table));
	for (struct lb_step step = {0}; step.near < LB_SPILLS; step.near++)
		spill_extend(
			&host, &step,
			MAX((uint64_t)old->until[step.near] << LB_SPILL_TIME_SHIFT, handed_over));
	return 0;
}

static uint64_t ban_of(const struct lb_policy *image, uint32_t limit_id)
{
	for (size_t i = 0; i < LB_LIMITS; i++)
		if (image->limits[i].id == limit_id)
			return image->limits[i].ban;
	return 0;
}

/* Layout 1 recorded only when a ban began, and left the end of a ban that was shortened in the
 * bucket's word. No level outlasts a full burst from that beginning. */
static void convert_ban(struct lb_bucket *bucket, struct lb_record *record,
			const struct lb_policy *image, bool is_alone)
{
	uint64_t word = LB_READ(bucket->word), began = LB_READ(record->banned_at);

	if (!(word & LB_WORD_BANNED) || began > LB_WORD_TIME)
		return;

	double burst = MIN(depth_capacity(bucket->tag.depth) * DEPTH_MARGIN, (double)LB_NEVER);
	uint64_t empty_at = MIN(word & LB_WORD_TIME, began + (uint64_t)burst);
	uint64_t ban_ends = MIN(word & LB_WORD_TIME, began + ban_of(image, record->limit_id));

	__sync_bool_compare_and_swap(&bucket->word, word,
				     (word & ~LB_WORD_TIME) | MAX(empty_at, ban_ends));
	if (is_alone)
		__sync_bool_compare_and_swap(&record->banned_at, began, ban_pack(began, empty_at));
}

int convert_bans(struct maps *maps, const struct lb_policy *image, bool is_alone)
{
	struct table_view table;

	TRY(maps_table(maps, true, &table));
	for (size_t set = 0; set < table.count; set++)
		for (size_t way = 0; way < LB_WAYS; way++)
			convert_ban(&table.sets[set].ways[way], &table.records[set].ways[way],
				    image, is_alone);
	return 0;
}
