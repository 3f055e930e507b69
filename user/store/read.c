#include "store/read.h"

#include "compile/addresses/ban_table.h"
#include "compile/addresses/lists.h"
#include "compile/image.h"
#include "policy/listing.h"
#include "state/find/run_dir.h"
#include "state/find/zone_roll.h"
#include "state/maps/usage.h"
#include "state/members.h"
#include "state/observe.h"
#include "store/regulars.h"
#include "util/base.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#define STORED_SIZE (sizeof(struct lb_policy) - offsetof(struct lb_policy, prefixes))

/* Another build's buffers may be of another size, but all have the stored policy at their end. */
static int copy_todays(const struct state_source *source, struct stored_copy *copy)
{
	struct maps *maps = &source->attachment->maps;
	const size_t buffer_size = map_value_size(maps->fds[MAP_POLICY]) / 2;
	const struct lb_bans *bans;
	const char *buffers;
	uint32_t generation;

	if (buffer_size < STORED_SIZE || map_value_size(maps->fds[MAP_BANS]) != sizeof(*bans) ||
	    map_value_size(maps->fds[MAP_PAGES]) != sizeof(union lb_page))
		return fail("its maps have another shape than layout %d gives them",
			    LB_LAYOUT_VERSION);
	TRY(map_read_record(maps->fds[MAP_CONTROL], &generation, sizeof(generation)));
	TRY(MAPS_MAP(maps, MAP_POLICY, &buffers));
	TRY(MAPS_MAP(maps, MAP_BANS, &bans));
	memcpy((char *)(copy->image + 1) - STORED_SIZE,
	       buffers + buffer_size * (1 + (generation & 1)) - STORED_SIZE, STORED_SIZE);
	copy->bans = bans->buffers[bans->generation & 1];
	return page_maps_copy(maps_pages(maps), &copy->prefix_pages);
}

static int read_todays_counters(const struct state_source *source, struct lb_counters **per_lane,
				size_t *lanes)
{
	return maps_read_counters(&source->attachment->maps, per_lane, lanes);
}

static int read_todays_usage(const struct state_source *source, struct usage_book *book)
{
	return usage_book_read(&source->attachment->maps, book);
}

static int todays_parents(const struct state_source *source)
{
	return source->attachment->maps.fds[MAP_PARENTS];
}

struct state_source state_source_of(struct attachment *attachment)
{
	static const struct layout_reader todays = {copy_todays, read_todays_counters,
						    read_todays_usage, todays_parents};

	return (struct state_source){attachment, &todays};
}

static void stored_copy_free(struct stored_copy *copy)
{
	free(copy->image);
	page_memory_free(&copy->prefix_pages);
	page_memory_free(&copy->list_pages);
	page_memory_free(&copy->ban_pages);
}

static struct page_store pages_of(const struct stored_copy *copy, struct page_store own)
{
	return own.medium ? own : copy->prefix_pages;
}

static void take_limits(const struct lb_catalog *catalog, struct state *state)
{
	const uint64_t offset = state_clock_offset(state);

	state->disk_status = catalog->disk_status;
	state->totals.baseline = catalog->baseline;
	state->totals.next_id = catalog->next_id;
	for (size_t i = 0; state->policy && i < state->policy->limit_count; i++) {
		const struct lb_catalog_limit *listed = &catalog->limits[i];
		struct state_limit limit = {.identity = listed->identity,
					    .lease = listed->lease,
					    .baseline = listed->baseline};

		memcpy(limit.name, state->policy->limits[i].name,
		       strnlen(state->policy->limits[i].name, sizeof(limit.name) - 1));
		limit.identity.cell %= LB_CELLS;
		if (limit.lease.renewed) {
			limit.lease.renewed += offset;
			limit.lease.end += offset;
		}
		APPEND(&state->limits, limit);
	}
}

/* Listing the policy checks each of its customers. */
static int decode_policy(const struct stored_copy *copy, const struct members *members,
			 struct state *state)
{
	AUTO_POLICY struct policy *policy = policy_new();
	AUTO_LISTING struct listing listing = {0};

	TRY(image_open(copy->image, copy->prefix_pages, policy));
	TRY(prefix_table_fetch_all(policy->prefixes));
	TRY(members_follow(members, policy));
	TRY(listing_make(policy, &listing));
	policy->needs_review = true;
	state->policy = TAKE(policy);
	return 0;
}

static int decode_lists(const struct stored_copy *copy, struct state *state)
{
	CLEANUP(lists_close) struct lists lists;

	lists_open(&lists, &copy->image->lists, pages_of(copy, copy->list_pages));
	if (lists.is_damaged)
		return fail("the stored lists are damaged");
	for (size_t slot = 0; slot < LB_LISTS; slot++) {
		CLEANUP(list_load_free) struct list_load load = {0};

		if (!*lists.stored.slots[slot].name)
			continue;
		TRY(lists_read(&lists, slot, &load));
		list_source_add(&state->lists, &load);
	}
	return 0;
}

static int decode_bans(const struct stored_copy *copy, struct state *state)
{
	CLEANUP(ban_table_close) struct ban_table table = {0};
	AUTO_GROWING struct bans bans = {0};
	const uint64_t offset = state_clock_offset(state);

	TRY(ban_table_open(&table, &copy->bans, pages_of(copy, copy->ban_pages)));
	TRY(ban_table_list(&table, kernel_clock_ns(), &bans));
	for (const struct ban *ban = bans.items; ban < bans.items + bans.count; ban++)
		APPEND(&state->bans,
		       (struct state_ban){ban->prefix.address,
					  ban->deadline == LB_BAN_FOREVER ? 0
									  : ban->deadline + offset,
					  ban->prefix.family, ban->prefix.length, ban->holder});
	for (size_t number = 0; bans.count && number < LB_HOLDERS; number++) {
		struct state_holder holder;

		memcpy(holder.name, table.holders.names[number], sizeof(holder.name));
		APPEND(&state->holders, holder);
	}
	return 0;
}

/* A start attaches these members. So the roll says who they are and in which mode, since the owner
 * can write anything into the table. */
static int take_members(const struct attachment *zone, const struct members *members,
			struct state *state)
{
	AUTO_ZONE_ROLL struct zone_roll roll = ZONE_ROLL_NONE;

	if (members->count)
		TRY(zone_roll_open(zone->ifindex, &roll));
	for (size_t i = 0; i < members->count; i++) {
		struct state_member member = {.number = members->items[i].number};
		enum lb_mode wanted_mode = zone->config.wanted_mode;
		const int is_enrolled = zone_roll_has(&roll, members->items[i].ifindex);

		TRY(is_enrolled);
		if (members->items[i].is_gone || !is_enrolled)
			continue;
		TRY(zone_roll_read_mode(&roll, members->items[i].ifindex, &wanted_mode));
		member.wanted_mode = wanted_mode;
		memcpy(member.name, members->items[i].name,
		       strnlen(members->items[i].name, sizeof(member.name) - 1));
		APPEND(&state->members, member);
	}
	return 0;
}

static int read_stored(const struct state_source *source, int *lock, struct state *state)
{
	CLEANUP(stored_copy_free) struct stored_copy copy = {.image = image_new()};
	AUTO_GROWING struct members members = {0};

	TRY(source->reader->copy(source, &copy));
	TRY(members_read(source->attachment, &members));
	if (lock)
		run_dir_unlock(lock);
	if (decode_lists(&copy, state) < 0)
		state_note_damage(state);
	if (decode_bans(&copy, state) < 0)
		state_note_damage(state);
	if (decode_policy(&copy, &members, state) < 0)
		state_note_damage(state);
	take_limits(&copy.image->catalog, state);
	return take_members(source->attachment, &members, state);
}

int state_read_usage(const struct state_source *source, struct state *state)
{
	usage_book_free(&state->usage);
	return source->reader->usage ? source->reader->usage(source, &state->usage) : 0;
}

int state_read_counters(const struct state_source *source, struct state *state)
{
	AUTO_FREE struct lb_counters *per_lane = NULL;
	struct lb_counters sum;
	size_t lanes;

	TRY(source->reader->counters(source, &per_lane, &lanes));
	counters_sum(per_lane, lanes, &sum);
	state->totals.counted = sum.interface;
	for (size_t i = 0; i < state->limits.count; i++) {
		struct state_limit *limit = &state->limits.items[i];

		limit->counted = sum.cells[limit->identity.cell].counters;
		limit->longest_delay = counters_longest_delay(per_lane, lanes, &limit->identity);
	}
	return 0;
}

int state_read_levels(struct attachment *attachment, uint64_t since, struct state *state)
{
	AUTO_GROWING struct level_limits limits = {0};
	struct table_view table;

	TRY(maps_table(&attachment->maps, false, &table));
	TRY(MAPS_MAP(&attachment->maps, MAP_RECORDS, &table.records));
	for (size_t i = 0; i < state->limits.count; i++) {
		const struct state_limit *each = &state->limits.items[i];
		const struct limit *limit = policy_find(state->policy, each->name);

		APPEND(&limits,
		       (struct level_limit){each->identity, limit->ban, !limit->scope.fields});
	}
	levels_read(&table, &limits, since, state_clock_offset(state), &state->levels);
	return 0;
}

static int read_parents(const struct state_source *source, struct state *state)
{
	for (size_t i = 0; state->policy && i < state->policy->parents.count; i++) {
		const uint64_t key = state->policy->parents.items[i].key;
		struct lb_parent_state parent;

		if (bpf_map_lookup_elem(source->reader->parents(source), &key, &parent) == 0)
			APPEND(&state->parents, (struct state_parent){key, parent.dropped});
		else if (errno != ENOENT)
			return fail("cannot read the parents' counters: %m");
	}
	return 0;
}

int state_read(const struct state_source *source, int *lock, struct state *state)
{
	struct attachment *attachment = source->attachment;

	state->options = state_options_of(&attachment->config);
	TRY(read_stored(source, lock, state));
	TRY(state_read_usage(source, state));
	TRY(state_read_counters(source, state));
	if (source->reader->parents)
		TRY(read_parents(source, state));
	if (attachment->maps.fds[MAP_SOURCES] >= 0)
		TRY(regulars_read(&attachment->maps, state));
	return state_read_levels(attachment, kernel_clock_ns(), state);
}

int state_read_limits(struct attachment *attachment, struct state *state)
{
	AUTO_FREE struct lb_policy *image = NULL;
	AUTO_GROWING struct members members = {0};

	TRY(observe_catalog(attachment, &image));
	TRY(members_read(attachment, &members));
	state->policy = policy_new();
	if (image_open(image, maps_pages(&attachment->maps), state->policy) < 0) {
		state_note_damage(state);
		policy_free(&state->policy);
	}
	take_limits(&image->catalog, state);
	return take_members(attachment, &members, state);
}
