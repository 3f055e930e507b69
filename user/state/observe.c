#include "state/observe.h"

#include "compile/image.h"
#include "policy/match/match.h"
#include "state/capability.h"
#include "state/hooks/shape_status.h"
#include "state/maps/bans.h"
#include "state/members.h"
#include "state/zone_status.h"
#include "util/base.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <string.h>

#define COPY_TRIES 100

/* A buffer is written only while the other one is in force, so a copy is whole if the generation
 * stayed the same. */
static int copy_image(struct attachment *attachment,
		      void (*copier)(struct lb_policy *to, const struct lb_policy *from),
		      struct lb_policy **image)
{
	AUTO_FREE struct lb_policy *copy = image_new();
	volatile struct lb_control *control;
	struct lb_policy *buffers;

	TRY(MAPS_MAP(&attachment->maps, MAP_CONTROL, &control));
	TRY(MAPS_MAP(&attachment->maps, MAP_POLICY, &buffers));
	for (int tries = 0; tries < COPY_TRIES; tries++) {
		uint32_t generation = __atomic_load_n(&control->generation, __ATOMIC_ACQUIRE);

		copier(copy, &buffers[generation & 1]);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (control->generation == generation) {
			*image = TAKE(copy);
			return 0;
		}
	}
	return fail("the policy of %s keeps changing; try again", attachment->name);
}

static void copy_whole(struct lb_policy *to, const struct lb_policy *from)
{
	memcpy(to, from, sizeof(*to));
}

int observe_image(struct attachment *attachment, struct lb_policy **image)
{
	return copy_image(attachment, copy_whole, image);
}

int observe_catalog(struct attachment *attachment, struct lb_policy **image)
{
	return copy_image(attachment, image_copy_for_reading, image);
}

static void warn_of_hook(const struct attachment *attachment, enum lb_direction direction,
			 struct snapshot *snapshot)
{
	const char *which = direction_name(direction);

	if (attachment->hooks[direction] == HOOK_MISSING)
		snapshot_warn(snapshot,
			      "the %s hook is gone, and its limits do not hold; run `sudo lbctl "
			      "attach %s`",
			      which, attachment->name);
	else if (attachment->hooks[direction] == HOOK_UNVERIFIED)
		snapshot_warn(snapshot,
			      "the programs on %s have changed, and only root can see whether ours "
			      "is among them; `sudo lbctl attach %s` settles it",
			      which, attachment->name);
	else if (attachment->preceded[direction])
		snapshot_warn(
			snapshot,
			"another tc or tcx program runs first on %s; limits hold only for "
			"the packets that it hands on (TC_ACT_UNSPEC or TCX_NEXT); `sudo lbctl attach %s` goes ahead of a tcx program",
			which, attachment->name);
}

static int look_at_shaping(const struct attachment *attachment, struct snapshot *snapshot)
{
	struct shaping_snapshot *shaping = &snapshot->shaping;
	struct tcx_hook ingress;

	shaping->wanted = true;
	shaping->queue = attachment->config.queue;
	shaping->horizon = attachment->config.horizon;
	TRY(shape_inspect(attachment->ifindex, shaping));
	TRY(tcx_hook_inspect(attachment->ifindex, LB_INGRESS, &ingress));
	if (shape_detour_is_preceded(snapshot, &ingress))
		snapshot_warn(snapshot, SHAPE_DETOUR_PRECEDED);
	for (enum lb_direction direction = 0; direction < LB_DIRECTIONS; direction++)
		if (!shaping->working[direction])
			snapshot_warn(snapshot,
				      "%s is gone or down, so --delay does not pace %s; run `sudo "
				      "lbctl attach %s`",
				      direction == LB_INGRESS ? "the ifb or its fq" : "fq",
				      direction_name(direction), attachment->name);
	return 0;
}

/* Tag stripping can be switched on behind a limit that needs the tag. */
static void look_at_vlan_limits(const struct attachment *attachment, struct snapshot *snapshot)
{
	bool has_warned = false;

	for (size_t i = 0; i < snapshot->limit_count; i++) {
		struct limit_snapshot *each = &snapshot->limits[i];
		struct remark doubt = {0};

		if (each->state != LIMIT_ACTIVE || !match_has(&each->limit.match, OPT_VLAN))
			continue;

		bool is_refused =
			capability_check_match(attachment, &each->limit.match, &doubt) < 0;

		if (!is_refused && !doubt.text[0])
			continue;
		each->state =
			is_refused && !attachment->is_zoned ? LIMIT_INACTIVE : LIMIT_UNVERIFIED;
		if (!has_warned)
			snapshot_warn(snapshot, "%s", is_refused ? error_message() : doubt.text);
		has_warned = true;
	}
}

/* A program that runs before ours may keep packets from it, so nobody can tell whether the limits
 * hold. */
static void doubt_preceded_limits(const struct attachment *attachment, struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->limit_count; i++) {
		struct limit_snapshot *each = &snapshot->limits[i];

		if (each->state == LIMIT_ACTIVE &&
		    attachment->preceded[match_hook(&each->limit.match)])
			each->state = LIMIT_UNVERIFIED;
	}
}

static int look_at_interface(const struct attachment *attachment, struct snapshot *snapshot)
{
	if (attachment->device_gone) {
		snapshot->held_bytes = maps_bytes(attachment->config.flows);
		snapshot_warn(
			snapshot,
			"the interface was deleted or moved; `sudo lbctl attach %s` gives its "
			"policy to a new one, and `sudo lbctl detach %s` forgets it",
			attachment->name, attachment->name);
		return 0;
	}
	for (enum lb_direction direction = 0; direction < LB_DIRECTIONS; direction++)
		warn_of_hook(attachment, direction, snapshot);
	look_at_vlan_limits(attachment, snapshot);
	doubt_preceded_limits(attachment, snapshot);
	return attachment->config.shaped ? look_at_shaping(attachment, snapshot) : 0;
}

static int look_at_zone(struct attachment *zone, bool in_depth, struct snapshot *snapshot)
{
	snapshot->is_zone = true;
	if (zone->maps.fds[MAP_MEMBERS] >= 0 || zone->maps.mapped[MAP_MEMBERS])
		TRY(members_read(zone, &snapshot->members));
	if (!in_depth)
		return 0;
	look_at_vlan_limits(zone, snapshot);
	return zone_inspect(zone, snapshot);
}

static void count_bans(struct attachment *attachment, struct snapshot *snapshot)
{
	AUTO_GROWING struct bans bans = {0};

	if (live_bans_read(&attachment->maps, NULL, snapshot->now, &bans, NULL) < 0)
		snapshot_warn(snapshot, "%s", error_message());
	snapshot->manual_bans = bans.count;
}

static void warn_of_disk_troubles(const struct lb_disk_status *disk_status,
				  struct snapshot *snapshot)
{
	static const struct {
		uint32_t trouble;
		const char *what, *remedy;
	} warnings[] = {
		{LB_TROUBLE_FILE,
		 "the last start could not use the policy file, so the last good policy holds",
		 "mend the file, and reload the unit"},
		{LB_TROUBLE_LIST,
		 "the file of a list could not be used, so the last good list holds",
		 "mend the file, and reload the unit"},
		{LB_TROUBLE_OPTIONS,
		 "the last start could not use its options, so the limits hold with others",
		 "mend LBCTL_OPTIONS, and restart the unit"},
		{LB_TROUBLE_DAMAGE, "a part of the stored state was damaged, and is set aside",
		 "put back what is missing, and run `sudo lbctl save`"},
		{LB_TROUBLE_UNSTORED,
		 "the state could not be stored, so a reboot would lose what is new",
		 "mend the disk, and run `sudo lbctl save --state`"},
	};

	for (size_t i = 0; i < COUNT_OF(warnings); i++)
		if (disk_status->troubles & warnings[i].trouble)
			snapshot_warn(snapshot, "%s; see `journalctl -t lbctl`, %s",
				      warnings[i].what, warnings[i].remedy);
}

static bool read_parent(void *maps, const struct lb_policy *image, size_t index,
			struct lb_parent_state *state)
{
	return bpf_map_lookup_elem(((struct maps *)maps)->fds[MAP_PARENTS],
				   &image->parents.items[index].key, state) == 0;
}

int observe_snapshot(struct attachment *attachment, bool count_flows, struct snapshot *snapshot)
{
	AUTO_FREE struct lb_counters *per_lane = NULL;
	AUTO_FREE struct lb_policy *image = NULL;
	struct lb_profile *profiles;
	struct table_view table;
	size_t lanes;

	TRY(observe_catalog(attachment, &image));
	TRY(maps_read_counters(&attachment->maps, &per_lane, &lanes));
	snapshot_clear(snapshot);
	memcpy(snapshot->name, attachment->name, sizeof(snapshot->name));
	memcpy(snapshot->hooks, attachment->hooks, sizeof(snapshot->hooks));
	snapshot->now = kernel_clock_ns();
	snapshot->missed_clock_step =
		image_missed_clock_step(image, snapshot->now, clock_ns(CLOCK_REALTIME));
	snapshot->mode = attachment->mode;
	snapshot->flows = attachment->config.flows;
	TRY(snapshot_fill(snapshot, image, per_lane, lanes));
	TRY(MAPS_MAP(&attachment->maps, MAP_PROFILES, &profiles));
	snapshot_add_parents(snapshot, image, read_parent, &attachment->maps);
	snapshot_add_fair(snapshot, image, profiles);
	if (count_flows) {
		TRY(maps_table(&attachment->maps, false, &table));
		snapshot->active = table_count_active(&table, snapshot->now);
		count_bans(attachment, snapshot);
	}
	TRY(attachment->is_zoned ? look_at_zone(attachment, count_flows, snapshot)
				 : look_at_interface(attachment, snapshot));
	warn_of_disk_troubles(&image->catalog.disk_status, snapshot);
	return 0;
}

int observe_until_reset(struct attachment *attachment, const struct lb_policy *before,
			struct snapshot *snapshot)
{
	AUTO_FREE struct lb_counters *at_reset = allocate(1, sizeof(*at_reset));
	AUTO_SNAPSHOT struct snapshot last = {0};
	AUTO_FREE struct lb_policy *after = NULL;

	TRY(observe_image(attachment, &after));
	at_reset->interface = after->catalog.baseline;
	for (size_t i = 0; i < snapshot->limit_count; i++)
		at_reset->cells[after->limits[i].cell % LB_CELLS].counters =
			after->catalog.limits[i].baseline;
	TRY(snapshot_fill(&last, before, at_reset, 1));
	snapshot->counters = last.counters;
	for (size_t i = 0; i < snapshot->limit_count; i++)
		snapshot->limits[i].counters = last.limits[i].counters;
	return 0;
}

int disk_status_find(struct attachment *attachment, struct lb_disk_status **disk_status)
{
	struct lb_policy *in_force;

	TRY(maps_policy_in_force(&attachment->maps, &in_force));
	*disk_status = &in_force->catalog.disk_status;
	return 0;
}
