#include "upgrade/upgrade.h"

#include "state/change.h"
#include "state/observe.h"
#include "state/pins.h"
#include "state/run_dir.h"
#include "upgrade/convert.h"
#include "upgrade/layout1.h"
#include "util/error.h"

#include <bpf/bpf.h>

static int convert(const struct former *former, struct attachment *attachment)
{
	attachment->config = former->config;
	attachment->config.version = LB_LAYOUT_VERSION;
	maps_share(&former->kept, true, &attachment->maps);
	TRY(maps_create(&attachment->maps, attachment->config.flows));
	TRY(maps_check(&attachment->maps, attachment->config.flows));
	return convert_policy(former, &attachment->maps);
}

static int open_former(int ifindex, const char *name, const struct former *former,
		       const struct hooks *hooks, struct attachment **opened)
{
	AUTO_ATTACHMENT struct attachment *attachment = attachment_new(ifindex, name);
	struct ingress on_duty;

	TRY(convert(former, attachment));
	TRY(hooks_find_on_duty(hooks, &on_duty));
	attachment->mode = on_duty.mode;
	*opened = TAKE(attachment);
	return 0;
}

static int cannot_upgrade(const char *name)
{
	return fail("cannot upgrade %s: %s; try again, or start afresh with `sudo lbctl detach %s`",
		    name, error_message(), name);
}

/* The former policy is the true one until a program of today's is on a hook. */
int upgrade_open(int ifindex, const char *name, struct upgrade *upgrade, struct attachment **opened)
{
	struct lb_config first = {.version = LAYOUT1_VERSION};
	AUTO_FREE struct lb_policy *image = NULL;
	struct hooks hooks;

	TRY(hooks_inspect(ifindex, &hooks));
	if (hooks_any_program(&hooks))
		TRY(program_read_state(hooks_any_program(&hooks), &first, NULL));
	if (former_open(ifindex, &upgrade->former) < 0)
		return cannot_upgrade(name);
	if (upgrade->former.found) {
		upgrade->is_under_way = true;
		upgrade->lock = run_dir_lock_policy(ifindex);
		TRY(upgrade->lock);
	}
	if (upgrade->former.found && first.version == LAYOUT1_VERSION)
		return open_former(ifindex, name, &upgrade->former, &hooks, opened) < 0
			       ? cannot_upgrade(name)
			       : 0;
	TRY(attachment_open_index(ifindex, opened));
	if (*opened && observe_image(*opened, &image) == 0 && image->catalog.upgrading)
		upgrade->is_under_way = true;
	return 0;
}

int upgrade_open_gone(const char *dev, struct attachment **opened)
{
	CLEANUP(former_close) struct former former = FORMER_NONE;
	AUTO_ATTACHMENT struct attachment *gone = attachment_new(0, dev);

	TRY(attachment_open_gone(dev, opened));
	/* What cannot be read is left for detach. */
	if (!*opened && former_open_gone(dev, &former) == 0 && former.found &&
	    convert(&former, gone) == 0)
		*opened = TAKE(gone);
	return 0;
}

static int catch_up(const struct former *former, struct attachment *next, bool is_alone)
{
	AUTO_FREE struct lb_policy *image = NULL;

	if (former->found) {
		TRY(convert_counters(former, &next->maps));
		TRY(convert_spills(former, &next->maps));
	}
	TRY(observe_image(next, &image));
	return convert_bans(&next->maps, image, is_alone);
}

int upgrade_before_hooks(struct upgrade *upgrade, struct attachment *next)
{
	if (!upgrade->is_under_way)
		return 0;
	TRY(catch_up(&upgrade->former, next, false));
	/* With the former release, root goes by the egress program and refuses today's. The owner
	 * goes by the pins, and could change the policy of one direction only. */
	return pins_shut_owner_out(next->ifindex);
}

int upgrade_after_hooks(struct upgrade *upgrade, struct attachment *next)
{
	if (!upgrade->is_under_way)
		return 0;
	TRY(maps_wait_for_packets(&next->maps));
	return catch_up(&upgrade->former, next, true);
}

/* A former writer may have opened its maps already, and be waiting for the lock. It must fail, and
 * not report a change that no program reads. One that has mapped the policy finds it damaged, and
 * one that has not can no longer map it. */
static void stop_former_writers(const struct former *former)
{
	AUTO_FREE struct layout1_policy *both = allocate(2, sizeof(*both));
	const uint32_t key = 0;

	both[0].limit_count = both[1].limit_count = UINT32_MAX;
	bpf_map_update_elem(former->policy, &key, both, BPF_ANY);
	bpf_map_freeze(former->policy);
}

int upgrade_after_pins(struct upgrade *upgrade, struct attachment *next)
{
	AUTO_POLICY struct policy *unused = policy_new();
	AUTO_CHANGE struct change *change = NULL;
	struct lb_policy *buffers;

	if (!upgrade->is_under_way)
		return 0;
	if (upgrade->former.found)
		stop_former_writers(&upgrade->former);
	upgrade_close(upgrade);
	/* Layout 1 converted a level to a changed rate only at the bucket's next packet. */
	TRY(change_begin_replacing(next, &unused, &change));
	TRY(change_settle(change));
	TRY(MAPS_MAP(&next->maps, MAP_POLICY, &buffers));
	buffers[0].catalog.upgrading = buffers[1].catalog.upgrading = upgrade->is_under_way = false;
	return 0;
}

void upgrade_close(struct upgrade *upgrade)
{
	former_close(&upgrade->former);
	run_dir_unlock(&upgrade->lock);
}
