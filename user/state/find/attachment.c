#include "state/find/attachment.h"

#include "netlink/link.h"
#include "state/find/link_pins.h"
#include "state/find/pins.h"
#include "state/find/zone_roll.h"
#include "state/hooks/hook_status.h"
#include "util/error.h"
#include "util/text.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

/* What open_index() returns, with a message, for an interface that is another user's. */
#define NOT_PERMITTED 1

#define MOST_LOOKS 3
#define MICROSECONDS_BETWEEN_LOOKS 5000

struct attachment *attachment_new(int ifindex, const char *name)
{
	struct attachment *attachment = allocate(1, sizeof(*attachment));

	attachment->ifindex = ifindex;
	/* A zone has no hooks of its own, so nothing about them stands in the way of a change. */
	if (index_is_of_zone(ifindex)) {
		attachment->is_zoned = true;
		attachment->mode = LB_MODE_TC;
		attachment->hooks[LB_INGRESS] = attachment->hooks[LB_EGRESS] = HOOK_ATTACHED;
	}
	snprintf(attachment->name, sizeof(attachment->name), "%s", name);
	maps_init(&attachment->maps);
	return attachment;
}

void attachment_assume_hooks(struct attachment *attachment, enum lb_mode mode)
{
	attachment->planned = true;
	attachment->mode = mode;
	attachment->hooks[LB_INGRESS] = attachment->hooks[LB_EGRESS] = HOOK_ATTACHED;
}

void attachment_close(struct attachment **list)
{
	while (*list) {
		struct attachment *first = *list;

		*list = first->next;
		maps_close(&first->maps);
		free(first);
	}
}

static int check_version(const struct attachment *attachment, bool is_of_this_build)
{
	const struct lb_config *config = &attachment->config;

	if (config->magic == LB_MAGIC && config->version == LB_LAYOUT_VERSION && is_of_this_build)
		return 0;
	if (config->magic == LB_MAGIC && config->version <= LB_LAYOUT_VERSION)
		return fail(
			"%s was attached by another version of lbctl, whose limits still hold; `sudo "
			"lbctl attach %s` upgrades it, and keeps everything",
			attachment->name, attachment->name);
	return fail("%s has state of layout version %u, and this lbctl knows version %d; use the "
		    "lbctl that attached it, or start afresh with `sudo lbctl detach %s`",
		    attachment->name, config->version, LB_LAYOUT_VERSION, attachment->name);
}

static int check_maps(struct attachment *attachment)
{
	if (maps_check(&attachment->maps, ~NO_MAPS, attachment->config.flows) < 0)
		return fail("cannot use the state of %s: %s; start afresh with `sudo lbctl detach "
			    "%s`",
			    attachment->name, error_message(), attachment->name);
	attachment->counters_id = map_id(attachment->maps.fds[MAP_COUNTERS]);
	return 0;
}

static int open_from_pins(struct attachment *attachment, const struct lb_about *about)
{
	attachment->config = about->config;
	TRY(check_version(attachment, about->build == program_build()));
	if (pins_open_maps(attachment->ifindex, &attachment->maps) < 0)
		return fail("%s; as root, run `lbctl %s %s`", error_message(),
			    geteuid() ? "attach" : "detach", attachment->name);
	return check_maps(attachment);
}

static int open_from_programs(struct attachment *attachment, const struct hooks *hooks)
{
	struct ingress on_duty;

	TRY(program_read_state(hooks_any_program(hooks), &attachment->config, &attachment->maps));

	/* After an upgrade that was killed, a change would reach only some of the programs. */
	int are_ours = hooks_are_of_this_build(hooks);

	TRY(are_ours);
	TRY(check_version(attachment, are_ours));
	TRY(check_maps(attachment));
	TRY(hooks_find_on_duty(hooks, &on_duty));
	attachment->mode = on_duty.mode;
	attachment->hooks[LB_INGRESS] = on_duty.id ? HOOK_ATTACHED : HOOK_MISSING;
	attachment->hooks[LB_EGRESS] = hooks_egress_program(hooks) ? HOOK_ATTACHED : HOOK_MISSING;
	return 0;
}

static enum hook_state compare_ids(uint32_t running, uint32_t recorded)
{
	if (!running)
		return HOOK_MISSING;
	return running == recorded ? HOOK_ATTACHED : HOOK_UNVERIFIED;
}

/* The owner sees only ids. A dispatcher gets a new one whenever a neighbour comes or goes. */
static void compare_with_record(struct attachment *attachment, const struct hooks *hooks,
				const struct lb_about *about)
{
	uint32_t on_tc = hooks_tc_program(hooks, LB_INGRESS)
				 ?: link_pins_program(attachment->ifindex, LB_INGRESS);
	enum hook_state ingress =
		compare_ids(on_tc ? on_tc : hooks->xdp.id, about->program_ids[LB_INGRESS]);
	enum hook_state egress = compare_ids(
		hooks_egress_program(hooks) ?: link_pins_program(attachment->ifindex, LB_EGRESS),
		about->program_ids[LB_EGRESS]);

	/* attach renews egress first and the record last, so in between a new id may be ours. */
	if (ingress == HOOK_UNVERIFIED && !on_tc && !about->under_dispatcher &&
	    egress != HOOK_UNVERIFIED)
		ingress = HOOK_MISSING;
	if (ingress != HOOK_MISSING)
		attachment->mode = on_tc ? LB_MODE_TC : hooks->xdp.mode;
	attachment->hooks[LB_INGRESS] = ingress;
	attachment->hooks[LB_EGRESS] = egress;
}

static int not_permitted(const char *name, bool has_pins)
{
	if (has_pins)
		error_record(
			"permission denied: %s belongs to another user; use sudo, or have root "
			"run `lbctl attach %s --owner USER`",
			name, name);
	else
		error_record("permission denied: only root can manage %s, as it has no pins here; "
			     "use sudo, or have root run `lbctl attach %s` again",
			     name, name);
	return NOT_PERMITTED;
}

/* Its members' hooks are not looked at, since there may be thousands. */
static int open_zone(int zone, const char *name, struct attachment **opened)
{
	struct lb_about about;
	int found = pins_read_about(zone, &about);

	*opened = NULL;
	if (found < 0 && errno == EACCES) {
		error_record(
			"permission denied: %s belongs to another user; use sudo, or have root "
			"run `lbctl attach --zone ZONE --owner USER`",
			name);
		return NOT_PERMITTED;
	}
	if (found <= 0)
		return found;

	AUTO_ATTACHMENT struct attachment *attachment = attachment_new(zone, about.name);

	TRY(open_from_pins(attachment, &about));
	*opened = TAKE(attachment);
	return 0;
}

static int is_stray_member(const char *name)
{
	error_record("%s runs the programs of a zone that has no pins here; its limits hold, and "
		     "`sudo lbctl detach %s` frees it",
		     name, name);
	return NOT_PERMITTED;
}

/* Root goes by the attached programs, and needs the pins only when those are gone. */
static int open_once(int ifindex, const char *name, struct attachment **opened)
{
	AUTO_ATTACHMENT struct attachment *attachment = attachment_new(ifindex, name);
	struct lb_about about;
	struct hooks hooks;

	*opened = NULL;
	TRY(hooks_inspect(ifindex, &hooks));
	if (geteuid() == 0 && hooks_any_program(&hooks)) {
		TRY(open_from_programs(attachment, &hooks));
		if (maps_are_of_zone(&attachment->maps))
			return is_stray_member(name);
	} else {
		int found = pins_read_about(ifindex, &about);

		if (found < 0)
			return errno == EACCES ? not_permitted(name, true) : found;
		if (!found || pins_device_is_gone(ifindex))
			return hooks_any_program(&hooks) ? not_permitted(name, false) : 0;
		TRY(open_from_pins(attachment, &about));
		if (geteuid() != 0)
			compare_with_record(attachment, &hooks, &about);
	}
	if (attachment->hooks[LB_INGRESS] != HOOK_MISSING && attachment->mode != LB_MODE_TC)
		attachment->xdp_id = hooks.xdp.id;
	for (enum lb_direction direction = 0; direction < LB_DIRECTIONS; direction++)
		attachment->preceded[direction] = hooks_are_preceded(&hooks, direction);
	*opened = TAKE(attachment);
	return 0;
}

static bool is_sound(const struct attachment *attachment)
{
	return attachment->hooks[LB_INGRESS] == HOOK_ATTACHED &&
	       attachment->hooks[LB_EGRESS] == HOOK_ATTACHED;
}

/* An attach may be replacing programs and pins this moment, so bad news gets another look. */
static int open_index(int ifindex, const char *name, struct attachment **opened)
{
	for (int looks = 1;; looks++) {
		int status =
			(index_is_of_zone(ifindex) ? open_zone : open_once)(ifindex, name, opened);

		if (looks == MOST_LOOKS || (status >= 0 && (!*opened || is_sound(*opened))))
			return status;
		attachment_close(opened);
		usleep(MICROSECONDS_BETWEEN_LOOKS);
	}
}

int attachment_open_index(int ifindex, struct attachment **attachment)
{
	struct link link = {.name = "the zone"};

	if (!index_is_of_zone(ifindex))
		TRY(link_get(ifindex, &link));

	int status = open_index(ifindex, link.name, attachment);

	return status == NOT_PERMITTED ? ERROR_FAILED : status;
}

/* A user cannot see a link, or whose an XDP program is, and has to go by pins and ids. */
bool attachment_may_remain(int ifindex, uint32_t xdp_id)
{
	struct hooks hooks;
	struct link link;

	if (index_is_of_zone(ifindex))
		return pins_exist(ifindex);
	if (link_get(ifindex, &link) == 0 && !link.ifindex)
		return false;
	if (hooks_inspect(ifindex, &hooks) < 0 || hooks_any_program(&hooks))
		return true;
	return geteuid() != 0 && ((xdp_id && hooks.xdp.id == xdp_id) ||
				  (pins_exist(ifindex) && !pins_device_is_gone(ifindex)));
}

static void insert(struct attachment **list, struct attachment *attachment, uint64_t roles)
{
	maps_keep_only(&attachment->maps, roles);
	while (*list && strverscmp((*list)->name, attachment->name) <= 0)
		list = &(*list)->next;
	attachment->next = *list;
	*list = attachment;
}

static bool is_listed(const struct attachment *list, const char *name)
{
	while (list && strcmp(list->name, name) != 0)
		list = list->next;
	return list;
}

/* Those of that name, or all of them. What cannot be read is left for detach. */
static int add_gone(const char *dev, uint64_t roles, struct attachment **list)
{
	AUTO_FREE int *ifindexes = NULL;
	size_t count;

	TRY(pins_list(&ifindexes, &count));
	for (size_t i = 0; i < count; i++) {
		struct lb_about about;

		if (!pins_are_of_gone(ifindexes[i], dev, &about) || is_listed(*list, about.name))
			continue;

		AUTO_ATTACHMENT struct attachment *gone = attachment_new(ifindexes[i], about.name);

		gone->device_gone = true;
		if (open_from_pins(gone, &about) == 0)
			insert(list, TAKE(gone), roles);
	}
	return 0;
}

static int reopen_gone(const struct attachment *listed, struct attachment **opened)
{
	AUTO_ATTACHMENT struct attachment *gone = attachment_new(listed->ifindex, listed->name);
	struct lb_about about;

	if (!pins_are_of_gone(listed->ifindex, listed->name, &about))
		return 0;
	gone->device_gone = true;
	TRY(open_from_pins(gone, &about));
	*opened = TAKE(gone);
	return 0;
}

int attachment_reopen(const struct attachment *listed, struct attachment **opened)
{
	*opened = NULL;
	if (listed->device_gone)
		return reopen_gone(listed, opened);

	int status = open_index(listed->ifindex, listed->name, opened);

	return status == NOT_PERMITTED ? ERROR_FAILED : status;
}

int attachment_reopen_counters(struct attachment *listed)
{
	AUTO_CLOSE int fd = geteuid() == 0 ? bpf_map_get_fd_by_id(listed->counters_id)
					   : pins_open_map(listed->ifindex, map_name(MAP_COUNTERS));

	if (fd < 0 || map_id(fd) != listed->counters_id)
		return fail("cannot open the counters of %s any more", listed->name);
	listed->maps.fds[MAP_COUNTERS] = take_descriptor(&fd);
	return 0;
}

static int open_gone(const char *dev, struct attachment **attachment)
{
	AUTO_ATTACHMENT struct attachment *gone = NULL;

	*attachment = NULL;
	TRY(add_gone(dev, NO_MAPS, &gone));
	return gone ? attachment_reopen(gone, attachment) : 0;
}

/* Without the pins, a user cannot tell our XDP program from another, or see the egress link. */
static int not_attached(const char *where, const char *dev)
{
	return fail("lbctl is not attached to %s%s; run `sudo lbctl attach %s`", where,
		    geteuid() ? ", or only root can see that it is" : "", dev);
}

static int open_named(const char *dev, struct attachment **list)
{
	int zone = zone_exists(dev) ? zone_index_of(dev) : 0;
	struct link link;

	TRY(link_get_named(dev, &link));
	if (!zone && link.ifindex)
		TRY(zone_find_member(link.ifindex, &zone));
	if (zone && open_index(zone, dev, list) != 0)
		return ERROR_FAILED;
	if (!zone && link.ifindex)
		TRY(attachment_open_index(link.ifindex, list));
	if (!*list)
		TRY(open_gone(dev, list));
	if (*list)
		return 0;
	if (!link.ifindex)
		return link_refuse_unknown(dev);
	return not_attached(dev, dev);
}

struct candidate {
	int ifindex;
	char name[IF_NAMESIZE];
};

struct candidates GROWING(struct candidate);

/* The zones, and then the interfaces that are in none. */
static int list_candidates(struct candidates *candidates)
{
	AUTO_INTERFACES struct if_nameindex *interfaces = if_nameindex();
	AUTO_GROWING struct indexes zones = {0};
	AUTO_GROWING struct indexes members = {0};

	if (!interfaces)
		return fail("cannot list the network interfaces: %m");
	TRY(zone_list(&zones));
	for (size_t i = 0; i < zones.count; i++)
		APPEND(candidates, (struct candidate){zones.items[i], "the zone"});
	TRY(zone_list_all_members(&members));
	for (const struct if_nameindex *each = interfaces; each->if_index; each++) {
		struct candidate candidate = {.ifindex = (int)each->if_index};

		snprintf(candidate.name, sizeof(candidate.name), "%s", each->if_name);
		if (!indexes_have(&members, candidate.ifindex))
			APPEND(candidates, candidate);
	}
	return 0;
}

static int open_every(uint64_t roles, struct attachment **list)
{
	AUTO_GROWING struct candidates candidates = {0};
	AUTO_FREE char *refusal = NULL;

	TRY(list_candidates(&candidates));
	for (size_t i = 0; i < candidates.count; i++) {
		struct attachment *attachment;
		int status = open_index(candidates.items[i].ifindex, candidates.items[i].name,
					&attachment);

		TRY(status);
		if (status == NOT_PERMITTED && !refusal)
			refusal = strdup(error_message());
		if (attachment)
			insert(list, attachment, roles);
	}
	TRY(add_gone(NULL, roles, list));
	if (*list)
		return 0;
	if (refusal)
		return fail("%s", refusal);
	return not_attached("any interface", "DEV");
}

int attachment_list(const char *dev, uint64_t roles, struct attachment **list)
{
	AUTO_ATTACHMENT struct attachment *found = NULL;

	TRY(dev ? open_named(dev, &found) : open_every(roles, &found));
	if (dev)
		maps_keep_only(&found->maps, roles);
	*list = TAKE(found);
	return 0;
}

/* An interface that is gone does not make the choice ambiguous. */
static void drop_gone_unless_alone(struct attachment **list)
{
	for (struct attachment **place = list; *place && (*list)->next;) {
		if (!(*place)->device_gone) {
			place = &(*place)->next;
			continue;
		}

		AUTO_ATTACHMENT struct attachment *gone = *place;

		*place = TAKE(gone->next);
	}
}

int attachment_open_one(const char *dev, struct attachment **attachment)
{
	AUTO_ATTACHMENT struct attachment *list = NULL;
	char names[256] = "";

	*attachment = NULL;
	if (dev)
		return open_named(dev, attachment);
	TRY(open_every(NO_MAPS, &list));
	drop_gone_unless_alone(&list);
	if (!list->next) {
		TRY(attachment_reopen(list, attachment));
		return *attachment ? 0 : not_attached(list->name, list->name);
	}
	for (const struct attachment *each = list; each; each = each->next)
		text_append(names, sizeof(names), "%s%s", each == list ? "" : ", ", each->name);
	return refuse("lbctl is attached to several interfaces (%s); pick one with --dev", names);
}

struct attachment *attachment_take_first(struct attachment **list)
{
	struct attachment *first = *list;

	*list = TAKE(first->next);
	return first;
}
