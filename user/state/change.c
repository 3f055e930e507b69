#include "state/change.h"

#include "compile/image.h"
#include "compile/sweep.h"
#include "policy/check/difference.h"
#include "state/capability.h"
#include "state/cookie_hooks.h"
#include "state/find/run_dir.h"
#include "state/maps/bans.h"
#include "state/maps/event_log.h"
#include "state/maps/provide.h"
#include "state/members.h"
#include "state/observe.h"
#include "util/base.h"
#include "util/error.h"

#include <string.h>

static int begin(struct attachment *attachment, struct change **begun)
{
	AUTO_CHANGE struct change *change = allocate(1, sizeof(*change));

	change->attachment = attachment;
	change->lock = run_dir_lock_policy(attachment->ifindex);
	TRY(change->lock);
	TRY(observe_image(attachment, &change->live));
	TRY(members_read(attachment, &change->members));
	lists_open(&change->lists, &change->live->lists, maps_pages(&attachment->maps));
	*begun = TAKE(change);
	return 0;
}

static int begin_reading(struct attachment *attachment, struct change **begun)
{
	AUTO_CHANGE struct change *change = NULL;

	TRY(begin(attachment, &change));
	change->policy = policy_new();
	lists_offer(&change->lists, &change->policy->lists);
	TRY(image_open(change->live, maps_pages(&attachment->maps), change->policy));
	TRY(members_follow(&change->members, change->policy));
	*begun = TAKE(change);
	return 0;
}

bool change_missed_clock_step(const struct lb_policy *live)
{
	return image_missed_clock_step(live, kernel_clock_ns(), clock_ns(CLOCK_REALTIME));
}

/* The datapath knows when a limit or a boost lapses only by its own clock. After the date was
 * stepped those times are wrong, so the policy is first compiled again. */
int change_begin(struct attachment *attachment, struct change **begun)
{
	TRY(begin_reading(attachment, begun));
	if (!change_missed_clock_step((*begun)->live))
		return 0;
	(*begun)->is_upkeep = true;
	(void)change_commit(*begun);
	change_end(begun);
	return begin_reading(attachment, begun);
}

int change_begin_replacing(struct attachment *attachment, struct policy **policy,
			   struct change **begun)
{
	TRY(begin(attachment, begun));
	(*begun)->policy = TAKE(*policy);
	lists_offer(&(*begun)->lists, &(*begun)->policy->lists);
	return 0;
}

/* A live policy that cannot be read is about to be mended, so any other may replace it. */
int change_check_replacement(struct attachment *attachment, const struct policy *policy)
{
	AUTO_CHANGE struct change *change = NULL;

	return change_begin(attachment, &change) < 0 ? 0
						     : replacement_check(change->policy, policy);
}

bool change_differs(struct change *change)
{
	const struct list_loads *loads = &change->policy->lists.loads;
	AUTO_POLICY struct policy *before = policy_new();

	if (image_open(change->live, maps_pages(&change->attachment->maps), before) < 0 ||
	    members_follow(&change->members, before) < 0 || !policy_same(change->policy, before))
		return true;
	for (size_t i = 0; i < loads->count; i++)
		change->is_of_lists |= lists_differ(&change->lists.stored, &loads->items[i]);
	return change->is_of_lists;
}

void change_end(struct change **change)
{
	if (!*change)
		return;
	policy_free(&(*change)->policy);
	lists_close(&(*change)->lists);
	free((*change)->live);
	free((*change)->members.items);
	run_dir_unlock(&(*change)->lock);
	free(TAKE(*change));
}

/* Lets the datapath's own code work on the live table. */
struct live_host {
	struct host host;
	struct page_store pages;
};

static void live_host_close(struct live_host *live)
{
	page_memory_free(&live->host.pages);
}

static int live_host_open(struct attachment *attachment, struct live_host *live)
{
	live->pages = maps_pages(&attachment->maps);
	live->host = (struct host){
		.hashing = attachment->config.hashing,
		.pages = page_memory_new(),
		.live_pages = &live->pages,
		.clock = kernel_clock_ns,
	};
	if (attachment->is_zoned)
		TRY(MAPS_MAP(&attachment->maps, MAP_MEMBERS, &live->host.members));
	return maps_table(&attachment->maps, true, &live->host.table);
}

static int sweep(struct attachment *attachment, struct lb_policy *image, bool everything)
{
	CLEANUP(live_host_close) struct live_host live = {0};
	struct lb_policy *in_force;

	TRY(maps_policy_in_force(&attachment->maps, &in_force));
	TRY(live_host_open(attachment, &live));
	return sweep_table(&live.host, image, in_force, everything);
}

int change_pour_levels(struct attachment *attachment, const struct levels *levels, uint64_t offset)
{
	CLEANUP(live_host_close) struct live_host live = {0};
	AUTO_FREE struct lb_policy *image = NULL;

	TRY(observe_image(attachment, &image));
	TRY(live_host_open(attachment, &live));
	return levels_pour(&live.host, image, levels, offset);
}

static int free_unused(const struct maps *maps, const struct lb_policy *before,
		       const struct lb_policy *live)
{
	const struct page_store pages = maps_pages(maps);

	TRY(prefix_index_free_pages(pages, before ? &before->prefixes : NULL, &live->prefixes));
	TRY(address_trees_free_pages(pages, LB_SHELF_LISTS, before ? before->lists.trees : NULL,
				     live->lists.trees));
	if (before &&
	    memcmp(before->parents.places, live->parents.places, sizeof(live->parents.places)) == 0)
		return 0;
	return provide_free_parents(maps, live);
}

/* Once no packet can be reading an earlier policy, converts the buckets and frees what only that
 * policy used. `before` is NULL when it is not known, after a writer was killed. */
static int settle(struct attachment *attachment, const struct lb_policy *before,
		  struct lb_policy *live)
{
	struct maps *maps = &attachment->maps;
	volatile struct lb_control *control;

	TRY(MAPS_MAP(maps, MAP_CONTROL, &control));
	TRY(maps_wait_for_packets(maps));

	/* A damaged policy must not stand in the way of the change that replaces it. */
	bool is_swept =
		(before && !sweep_is_needed(before, live)) || sweep(attachment, live, !before) == 0;

	TRY(free_unused(maps, before, live));
	control->unsettled = !is_swept;
	return 0;
}

int change_settle(struct change *change)
{
	return settle(change->attachment, NULL, change->live);
}

static int check_lists(struct maps *maps, const struct lb_policy *live, const struct policy *policy,
		       bool warns)
{
	struct lb_lists after = lists_are_sound(&live->lists) ? live->lists : (struct lb_lists){0};
	const struct list_loads *loads = &policy->lists.loads;
	AUTO_LIVE_BANS struct live_bans bans = {0};
	char missing[MISSING_LISTS_SIZE];

	for (size_t i = 0; i < loads->count; i++)
		if (lists_differ(&after, &loads->items[i]))
			TRY(lists_enter(&after, &loads->items[i]));
	if (loads->count) {
		if (live_bans_open(maps, &bans) < 0 && !address_trees_are_damaged(bans.table.trees))
			return ERROR_FAILED;
		TRY(ban_table_check_room(&bans.table, lists_count_entries(&after),
					 kernel_clock_ns()));
	}
	if (warns && policy_missing_lists(policy, &after, missing))
		complain("warning: %s; a list is empty until `lbctl set-list` loads it", missing);
	return 0;
}

int change_rehearse(struct attachment *attachment, const struct lb_policy *live,
		    const struct policy *policy)
{
	TRY(check_lists(&attachment->maps, live, policy, true));
	return provide_check_room(&attachment->maps, policy);
}

static int build(struct change *change, const struct lb_catalog *carried, struct lb_policy *next)
{
	struct maps *maps = &change->attachment->maps;
	AUTO_FREE struct lb_counters *per_lane = NULL;
	AUTO_GROWING struct member_renames renames = {0};
	struct lb_profile *profiles;
	struct lb_counters sum;
	size_t lanes;

	TRY(check_lists(maps, change->live, change->policy,
			!change->is_upkeep && !change->is_of_lists));
	TRY(lists_store(&change->lists, &change->policy->lists.loads, &next->lists));
	TRY(prefix_table_store(change->policy->prefixes, &change->live->prefixes, next,
			       maps_pages(maps)));
	TRY(provide_entries(maps, change->policy, change->live));
	TRY(maps_read_counters(maps, &per_lane, &lanes));
	counters_sum(per_lane, lanes, &sum);
	members_list_renames(&change->members, &renames);

	const struct image_setting setting = {
		change->live,		&sum,	 kernel_clock_ns(), clock_ns(CLOCK_REALTIME),
		change->reset_counters, carried, &renames};

	image_build(change->policy, &setting, next);
	TRY(MAPS_MAP(maps, MAP_PROFILES, &profiles));
	fair_provide(profiles, change->policy, next);
	return provide_proofs(maps, next);
}

static int check(const struct change *change)
{
	AUTO_POLICY struct policy *before = policy_new();
	const struct attachment *attachment = change->attachment;

	if (attachment->device_gone)
		return fail("%s was deleted or moved; run `sudo lbctl attach %s` once it is back",
			    attachment->name, attachment->name);
	return capability_check(attachment, change->policy,
				image_read(change->live, before) == 0 ? before : NULL);
}

int change_commit(struct change *change)
{
	struct maps *maps = &change->attachment->maps;
	AUTO_FREE struct lb_policy *next = image_new();
	volatile struct lb_control *control;
	struct lb_policy *buffers;

	TRY(check(change));
	TRY(MAPS_MAP(maps, MAP_CONTROL, &control));
	TRY(MAPS_MAP(maps, MAP_POLICY, &buffers));
	if (control->unsettled)
		TRY(change_settle(change));
	control->unsettled = true;
	TRY(build(change, NULL, next));
	if (next->proving && !change->live->proving)
		TRY(cookie_hooks_follow_policy(change->attachment, &change->members));

	uint32_t generation = control->generation + 1;

	memcpy(&buffers[generation & 1], next, sizeof(*next));
	sweep_announce(&buffers[!(generation & 1)]);
	__atomic_store_n(&control->generation, generation, __ATOMIC_RELEASE);
	members_note_followed(change->attachment, &change->members);
	if (!change->is_upkeep)
		event_log_command(maps, change->is_of_lists ? LB_COMMAND_LIST : LB_COMMAND_POLICY);
	/* The change holds from here on. If tidying up fails, the next writer does it. */
	(void)settle(change->attachment, change->live, next);
	if (change->live->proving && !next->proving)
		(void)cookie_hooks_follow_policy(change->attachment, &change->members);
	return 0;
}

int change_install(struct attachment *attachment, struct policy *policy,
		   const struct lb_catalog *carried)
{
	AUTO_FREE struct lb_policy *empty = image_new();
	struct change change = {
		.policy = policy, .is_upkeep = true, .attachment = attachment, .live = empty};
	struct lb_policy *buffers;

	TRY(MAPS_MAP(&attachment->maps, MAP_POLICY, &buffers));
	lists_open(&change.lists, &empty->lists, maps_pages(&attachment->maps));

	int status = build(&change, carried, &buffers[0]);

	lists_close(&change.lists);
	return status;
}
