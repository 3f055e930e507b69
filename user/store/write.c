#include "store/write.h"

#include "state/change.h"
#include "state/maps/bans.h"
#include "state/maps/usage.h"
#include "state/members.h"
#include "store/regulars.h"
#include "util/base.h"

#include <bpf/bpf.h>
#include <string.h>

/* A time from before this boot becomes its first moment. */
static uint64_t kernel_time(uint64_t time, uint64_t offset)
{
	return MAX(time, offset + 1) - offset;
}

static uint8_t first_free_cell(const struct state *state, const struct lb_catalog *carried,
			       size_t listed)
{
	bool is_taken[LB_CELLS] = {false};
	uint8_t cell = 0;

	for (size_t i = 0; i < state->limits.count; i++)
		is_taken[state->limits.items[i].identity.cell % LB_CELLS] = true;
	for (size_t i = 0; i < listed; i++)
		is_taken[carried->limits[i].identity.cell % LB_CELLS] = true;
	while (cell < LB_CELLS - 1 && is_taken[cell])
		cell++;
	return cell;
}

/* A limit of which the state knows only the line, as after damage to a file, starts afresh. */
static void carry_limits(const struct state *state, bool has_new_table, struct policy *policy,
			 struct lb_catalog *carried)
{
	const uint64_t offset = state_clock_offset(state);

	carried->next_id = (uint32_t)state->totals.next_id;
	carried->disk_status = state->disk_status;
	carried->baseline = state->totals.baseline;
	for (size_t i = 0; i < policy->limit_count; i++) {
		const struct state_limit *known = state_find_limit(state, policy->limits[i].name);
		struct lb_catalog_limit *listed = &carried->limits[i];
		struct lb_lease *lease = &policy->limits[i].lease;

		if (known) {
			listed->identity = known->identity;
			listed->baseline = known->baseline;
			*lease = known->lease;
		} else {
			listed->identity.id = listed->identity.counters_epoch = ++carried->next_id;
			listed->identity.cell = first_free_cell(state, carried, i);
		}
		if (has_new_table) {
			listed->identity.since = kernel_clock_ns();
			listed->identity.bans_over_before = 0;
		}
		if (lease->renewed) {
			lease->renewed = kernel_time(lease->renewed, offset);
			lease->end = kernel_time(lease->end, offset);
		}
	}
}

static int write_policy(struct state *state, struct attachment *attachment, bool has_new_table)
{
	AUTO_FREE struct lb_catalog *carried = allocate(1, sizeof(*carried));
	AUTO_POLICY struct policy *empty = policy_new();
	struct policy *policy = state->policy ?: empty;

	carry_limits(state, has_new_table, policy, carried);
	list_source_free(&policy->lists);
	policy->lists = state->lists;
	state->lists = (struct list_source){0};

	int status = change_install(attachment, policy, carried);

	list_source_free(&policy->lists);
	return status;
}

static int write_bans(const struct state *state, struct maps *maps)
{
	const uint64_t offset = state_clock_offset(state), now = kernel_clock_ns();
	AUTO_LIVE_BANS struct live_bans live = {0};
	AUTO_GROWING struct bans bans = {0};

	for (size_t i = 0; i < state->bans.count; i++) {
		const struct state_ban *ban = &state->bans.items[i];

		if (!ban->until || ban->until > now + offset)
			APPEND(&bans, (struct ban){
					      .prefix = {ban->address, (uint8_t)ban->family,
							 (uint8_t)ban->length},
					      .holder = (uint8_t)ban->holder,
					      .deadline = ban->until ? ban->until - offset
								     : LB_BAN_FOREVER,
				      });
	}
	if (!bans.count)
		return 0;
	TRY(live_bans_open(maps, &live));
	for (size_t number = 1; number < MIN(state->holders.count, LB_HOLDERS); number++)
		memcpy(live.table.holders.names[number], state->holders.items[number].name,
		       LB_HOLDER_SIZE - 1);
	TRY(ban_table_edit(&live.table, &bans, now));
	return live_bans_commit(&live);
}

static int write_parents(const struct state *state, const struct maps *maps)
{
	for (size_t i = 0; state->policy && i < state->parents.count; i++) {
		const struct lb_parent_state parent = {.dropped = state->parents.items[i].dropped};

		if (bpf_map_update_elem(maps->fds[MAP_PARENTS], &state->parents.items[i].key,
					&parent, BPF_ANY) < 0)
			return fail("cannot store the parents' counters: %m");
	}
	return 0;
}

/* They go into the spare lane, which no packet takes. */
int state_write_counters(const struct state *state, struct attachment *attachment)
{
	const uint32_t spare_lane = maps_lanes();
	int cpus = maps_possible_cpus();

	TRY(cpus);

	AUTO_FREE struct lb_counters *per_cpu = allocate((size_t)cpus, sizeof(*per_cpu));

	per_cpu->interface = state->totals.counted;
	for (size_t i = 0; i < state->limits.count; i++) {
		const struct state_limit *limit = &state->limits.items[i];

		per_cpu->cells[limit->identity.cell % LB_CELLS] = (struct lb_cell){
			.counters = limit->counted,
			.longest_delay = limit->longest_delay,
			.epoch = limit->identity.counters_epoch,
		};
	}
	if (bpf_map_update_elem(attachment->maps.fds[MAP_COUNTERS], &spare_lane, per_cpu, BPF_ANY) <
	    0)
		return fail("cannot store the counters: %m");
	return 0;
}

int state_write(struct state *state, struct attachment *attachment, uint64_t roles)
{
	struct maps *maps = &attachment->maps;

	if (roles & MAP_BIT(LABELS))
		TRY(usage_book_write(maps, &state->usage, roles & MAP_BIT(USAGE)));
	if (roles & MAP_BIT(COUNTERS))
		TRY(state_write_counters(state, attachment));
	if (roles & MAP_BIT(PARENTS))
		TRY(write_parents(state, maps));
	TRY(write_policy(state, attachment, roles & MAP_BIT(SETS)));
	TRY(write_bans(state, maps));
	return roles & MAP_BIT(SOURCES) ? regulars_write(maps, state) : 0;
}

static bool has_member_keys(const struct levels *levels)
{
	for (size_t i = 0; i < levels->count; i++)
		if (levels->items[i].key.family & LB_KEY_OF_MEMBER)
			return true;
	return false;
}

static int compare_names(const void *one, const void *other)
{
	return strcmp(((const struct zone_member *)one)->name,
		      ((const struct zone_member *)other)->name);
}

/* A key names its member by a number, which is another after a restart. The levels of members that
 * are absent are dropped. */
static int renumber(const struct state *state, struct attachment *zone, struct levels *levels)
{
	AUTO_FREE const struct zone_member **by_former_number =
		allocate(UINT16_MAX + 1, sizeof(const struct zone_member *));
	AUTO_GROWING struct members members = {0};
	size_t kept = 0;

	if (!has_member_keys(levels))
		return 0;
	TRY(members_read(zone, &members));
	SORT(&members, compare_names);
	for (size_t i = 0; i < state->members.count; i++) {
		struct zone_member wanted = {0};

		memcpy(wanted.name, state->members.items[i].name, sizeof(wanted.name) - 1);
		by_former_number[(uint16_t)state->members.items[i].number] =
			FIND(&members, &wanted, compare_names);
	}
	for (size_t i = 0; i < levels->count; i++) {
		struct level level = levels->items[i];
		const struct zone_member *member = by_former_number[lb_key_member(&level.key)];
		const bool is_of_member = level.key.family & LB_KEY_OF_MEMBER;

		if (is_of_member && member)
			lb_key_set_member(&level.key, member->number);
		if (!is_of_member || member)
			levels->items[kept++] = level;
	}
	levels->count = kept;
	return 0;
}

int state_write_levels(const struct state *state, struct levels *levels,
		       struct attachment *attachment)
{
	if (attachment->is_zoned)
		TRY(renumber(state, attachment, levels));
	if (levels->count)
		TRY(change_pour_levels(attachment, levels, state_clock_offset(state)));
	levels->count = 0;
	return 0;
}
