#include "attach/detach.h"

#include "attach/hooks/tcx_hook.h"
#include "attach/member.h"
#include "attach/shape/shape_ifb.h"
#include "policy/scope.h"
#include "state/change.h"
#include "state/find/pins.h"
#include "state/find/run_dir.h"
#include "state/find/xdp_pins.h"
#include "state/members.h"
#include "store/store.h"
#include "util/error.h"

#include <string.h>

void detach_tidy(void)
{
	tcx_hook_tidy();
	pins_tidy();
	run_dir_tidy();
}

/* The index may be another interface's by now, so no hook is touched. */
int detach_gone_alone(const char *dev, const struct keep *keep)
{
	AUTO_GROWING struct indexes gone = {0};

	TRY(ifb_remove_orphans());
	TRY(pins_list_gone(dev, &gone));
	for (size_t i = 0; i < gone.count; i++) {
		AUTO_CLOSE int control = pins_open_map(gone.items[i], map_name(MAP_CONTROL));
		AUTO_KEEPING struct keeping keeping = KEEPING(keep ? *keep : (struct keep){0});

		if (keep)
			TRY(keep_begin(gone.items[i], true, &keeping));
		xdp_pins_release(map_id(control), true);
		pins_remove(gone.items[i]);
	}
	return (int)gone.count;
}

/* Removes what a deleted member has left outside its zone's maps. The index comes from the table,
 * and so may be anything, such as that of an attached interface whose ifb and note these are. */
static void clear_up_after(int ifindex)
{
	struct hooks hooks;

	if (ifindex <= 0 || hooks_inspect(ifindex, &hooks) < 0 || hooks_any_program(&hooks))
		return;
	run_dir_forget_clsact(ifindex);
	if (ifb_tear_down(ifindex) < 0)
		complain("warning: %s", error_message());
}

static bool bans_per_member(const struct policy *policy)
{
	for (size_t i = 0; i < policy->limit_count; i++)
		if (policy->limits[i].ban && scope_has_dev(&policy->limits[i].scope))
			return true;
	return false;
}

int detach_gone_members(struct attachment *zone)
{
	AUTO_GROWING struct members members = {0};
	AUTO_ZONE_ROLL struct zone_roll roll = ZONE_ROLL_NONE;
	AUTO_CHANGE struct change *change = NULL;
	volatile struct lb_control *control;
	int forgotten = 0;

	TRY(members_read(zone, &members));
	if (!members_have_changed(&members) && members_count_present(&members) == members.count)
		return 0;
	TRY(MAPS_MAP(&zone->maps, MAP_CONTROL, &control));
	TRY(zone_roll_open(zone->ifindex, &roll));
	TRY(change_begin(zone, &change));
	change->is_upkeep = true;
	if (members_changed_policy(&change->members, change->policy))
		TRY(change_commit(change));
	members_note_followed(zone, &change->members);
	for (size_t i = 0; i < change->members.count; i++) {
		const struct zone_member *member = &change->members.items[i];

		if (!member->is_gone)
			continue;
		/* A sweep of the table frees its buckets. Most are left to drain, but not bans, nor
		 * any that reports could take for those of a later member. */
		if (bans_per_member(change->policy) || member_ends_round(member))
			control->unsettled = true;
		clear_up_after(member->ifindex);
		zone_roll_forget_mode(&roll, member->ifindex);
		members_free_slot(zone, member);
		forgotten++;
	}
	/* The sweep goes by the policy that was just committed. */
	change_end(&change);
	if (control->unsettled) {
		TRY(change_begin(zone, &change));
		TRY(change_settle(change));
	}
	return forgotten;
}

static int detach_gone_members_at(int index, struct keep unused __attribute__((unused)))
{
	AUTO_ATTACHMENT struct attachment *zone = NULL;

	TRY(attachment_open_index(index, &zone));
	return zone ? detach_gone_members(zone) : 0;
}

/* Only the table is opened, since that is the same in every layout. */
static void clear_up_after_all(int index)
{
	AUTO_ATTACHMENT struct attachment *zone = attachment_new(index, "");
	AUTO_GROWING struct members members = {0};

	zone->maps.fds[MAP_MEMBERS] = pins_open_map(index, map_name(MAP_MEMBERS));
	if (maps_are_of_zone(&zone->maps))
		(void)members_read(zone, &members);
	for (size_t i = 0; i < members.count; i++)
		clear_up_after(members.items[i].ifindex);
}

int detach_locked(int index, struct keep keep)
{
	AUTO_KEEPING struct keeping keeping = KEEPING(keep);
	AUTO_ZONE_ROLL struct zone_roll roll = ZONE_ROLL_NONE;
	AUTO_GROWING struct indexes members = {0};

	if (index_is_of_zone(index)) {
		TRY(zone_roll_open(index, &roll));
		TRY(zone_list_members(index, &members));
	} else {
		APPEND(&members, index);
	}
	TRY(keep_begin(index, false, &keeping));
	for (size_t i = 0; i < members.count; i++)
		TRY(member_leave(&roll, members.items[i]));
	TRY(keep_finish(&keeping));
	if (index_is_of_zone(index))
		clear_up_after_all(index);
	pins_remove(index);
	return 0;
}

static int find_attached(const char *word, const struct target *target)
{
	AUTO_GROWING struct indexes gone = {0};

	if (index_is_of_zone(target->index))
		return true;
	TRY(pins_list_gone(word, &gone));
	if (gone.count || !target->index)
		return gone.count > 0;
	return target_is_attached_alone(target->index)
		       ?: pins_exist(target->index) || run_dir_made_clsact(target->index);
}

static int check_attached(const char *word, const struct target *target)
{
	int found = find_attached(word, target);

	if (found)
		return MIN(found, 0);
	return target->index ? fail("lbctl is not attached to %s", word)
			     : link_refuse_unknown(word);
}

int detach_finds(const char *word, bool is_zone)
{
	struct target target;

	if (geteuid() != 0)
		return target_need_root("detach", NULL);
	if (store_is_kept(word))
		return true;
	if (is_zone)
		return zone_exists(word);
	TRY(target_find(word, &target));
	return find_attached(word, &target);
}

int detach_check(const char *word)
{
	struct target target;

	TRY(target_need_root("detach", word));
	TRY(target_find(word, &target));
	return store_is_kept(word) ? 0 : check_attached(word, &target);
}

static int detach_target(const char *word, struct keep keep, struct target *target)
{
	AUTO_ZONE_ROLL struct zone_roll roll = ZONE_ROLL_NONE;

	TRY(target_find(word, target));
	if (index_is_of_zone(target->index) && !target->link.ifindex)
		return detach_locked(target->index, keep);
	if (index_is_of_zone(target->index)) {
		TRY(zone_roll_open(target->index, &roll));
		return member_leave(&roll, target->link.ifindex);
	}

	/* Even where nothing is attached, a killed command may have left a lock or a pin. */
	int status = check_attached(word, target);
	AUTO_FREE char *cause = error_save();

	TRY(detach_gone_alone(word, &keep));
	if (target->index)
		TRY(detach_locked(target->index, keep));
	if (status < 0 && !keep.is_whole && store_is_kept(word))
		return keep_only_usage(word);
	error_record("%s", cause);
	return status;
}

/* Runs one step in a turn of its own, so that it holds up nobody while it waits for a policy. */
static int in_turn(int (*step)(int index, struct keep keep), int index, struct keep keep)
{
	struct turn turn = {0};

	while (run_dir_take_turn(&turn)) {
		turn.status = step(index, keep);
		detach_tidy();
	}
	return turn.status;
}

int detach_named(const char *word, struct keep keep)
{
	struct target target = {0};
	struct turn turn = {0};

	TRY(target_need_root("detach", word));
	while (run_dir_take_turn(&turn)) {
		turn.status = detach_target(word, keep, &target);
		detach_tidy();
	}
	TRY(turn.status);
	if (!index_is_of_zone(target.index) || !target.link.ifindex)
		return index_is_of_zone(target.index);
	/* The member has left in any case. If its rates cannot be removed now, the next change
	 * removes them. */
	if (in_turn(detach_gone_members_at, target.index, keep) < 0)
		complain("warning: %s", error_message());
	return false;
}

int detach_zone(const char *name, struct keep keep)
{
	TRY(target_need_root("detach", NULL));
	if (!zone_exists(name) && !keep.is_whole && store_is_kept(name))
		return keep_only_usage(name);
	if (!zone_exists(name))
		return fail("there is no zone '%.80s'; `lbctl stats` lists what is attached", name);
	return in_turn(detach_locked, zone_index_of(name), keep);
}

static int detach_all_gone_alone(int unused __attribute__((unused)), struct keep keep)
{
	return detach_gone_alone(NULL, &keep);
}

int detach_gone(bool only_members, struct keep keep)
{
	AUTO_GROWING struct indexes zones = {0};

	TRY(target_need_root("detach", NULL));

	int total = only_members ? 0 : in_turn(detach_all_gone_alone, 0, keep);

	TRY(total);
	TRY(zone_list(&zones));
	for (size_t i = 0; i < zones.count; i++) {
		int forgotten = in_turn(detach_gone_members_at, zones.items[i], keep);

		TRY(forgotten);
		total += forgotten;
	}
	return total;
}
