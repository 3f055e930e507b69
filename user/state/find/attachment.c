#include "state/find/attachment.h"

#include "netlink/link.h"
#include "policy/match/match.h"
#include "state/find/link_pins.h"
#include "state/find/pins.h"
#include "state/hooks/hook_status.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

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

int attachment_need_hook(const struct attachment *attachment, enum lb_direction direction)
{
	if (!attachment->device_gone && attachment->hooks[direction] != HOOK_MISSING)
		return 0;
	return fail("the %s hook of %s is gone; run `sudo lbctl attach %s`",
		    direction_name(direction), attachment->name, attachment->name);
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

/* The owner cannot look into programs, and so compares their ids with those that attach recorded. A
 * dispatcher gets a new id whenever another program joins or leaves it. */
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
	return ATTACHMENT_NOT_PERMITTED;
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
		return ATTACHMENT_NOT_PERMITTED;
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
	return ATTACHMENT_NOT_PERMITTED;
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

/* An attach may be replacing programs and pins at this moment. So after a failure, or if a hook
 * seems to be missing, it looks again. */
int attachment_try_open(int ifindex, const char *name, struct attachment **opened)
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

	int status = attachment_try_open(ifindex, link.name, attachment);

	return status == ATTACHMENT_NOT_PERMITTED ? ERROR_FAILED : status;
}

/* A user cannot see a link, or whose an XDP program is, and has to go by pins and ids. */
bool attachment_may_remain(int ifindex, uint32_t xdp_id)
{
	struct hooks hooks;

	if (index_is_of_zone(ifindex))
		return pins_exist(ifindex);
	if (!link_may_exist(ifindex))
		return false;
	if (hooks_inspect(ifindex, &hooks) < 0 || hooks_any_program(&hooks))
		return true;
	return geteuid() != 0 && ((xdp_id && hooks.xdp.id == xdp_id) ||
				  (pins_exist(ifindex) && !pins_device_is_gone(ifindex)));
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

	int status = attachment_try_open(listed->ifindex, listed->name, opened);

	return status == ATTACHMENT_NOT_PERMITTED ? ERROR_FAILED : status;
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
