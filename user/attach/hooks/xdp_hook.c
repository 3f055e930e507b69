#include "attach/hooks/xdp_hook.h"

#include "attach/hooks/xdp_dispatcher.h"
#include "state/find/xdp_pins.h"
#include "state/maps/library_log.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/if_link.h>
#include <xdp/libxdp.h>

/* Behind filters such as xdp-filter (10), so that what they drop is not charged, and ahead of
 * AF_XDP's redirect (20) and the default (50). */
#define RUN_PRIORITY 15

int xdp_hook_check(int ifindex)
{
	struct xdp_hook hook;

	TRY(xdp_hook_inspect(ifindex, &hook));
	if (hook.count && hook.neighbours && !xdp_pins_hold(&hook))
		return fail(
			"lbctl shares an XDP dispatcher whose pins cannot be seen from here; use "
			"--netns in place of `ip netns exec`");
	if (hook.count && hook.neighbours && xdp_dispatcher_is_too_new(&hook))
		return fail(
			"lbctl shares an XDP dispatcher that a newer libxdp has made; upgrade the libxdp "
			"that lbctl uses, or unload the other programs first");
	return 0;
}

bool xdp_hook_is_replaceable(const struct xdp_hook *hook)
{
	return hook->id && !hook->neighbours &&
	       (!xdp_pins_hold(hook) || xdp_dispatcher_is_too_new(hook));
}

/* Swaps what the interface runs for a descriptor, or for nothing if that is -1. */
static int swap(const struct xdp_hook *hook, enum lb_mode mode, int fd)
{
	AUTO_CLOSE int old = hook->id ? bpf_prog_get_fd_by_id(hook->id) : -1;
	struct bpf_xdp_attach_opts options = {sizeof(options), .old_prog_fd = MAX(old, 0)};
	uint32_t flags = (mode == LB_MODE_XDP ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE) |
			 (old < 0 ? XDP_FLAGS_UPDATE_IF_NOEXIST : 0);
	int error = bpf_xdp_attach(hook->ifindex, fd, flags, &options);

	return error < 0 ? fail("%s", library_log_reason(error)) : 0;
}

static enum xdp_attach_mode libxdp_mode(enum lb_mode mode)
{
	return mode == LB_MODE_XDP ? XDP_MODE_NATIVE : XDP_MODE_SKB;
}

bool xdp_hook_needs_libxdp(const struct xdp_hook *hook)
{
	return hook->id ? !xdp_hook_is_replaceable(hook) : xdp_pins_prepare();
}

int xdp_hook_attach_through_libxdp(const struct xdp_hook *hook, enum lb_mode mode,
				   struct program *program)
{
	if (hook->id && hook->mode != mode)
		return fail("another program is attached in %s mode", mode_name(hook->mode));
	if (hook->neighbours && !xdp_pins_hold(hook))
		return fail("another XDP program is attached, without a dispatcher to share");
	if (xdp_dispatcher_is_too_new(hook))
		return fail("a newer libxdp than lbctl's has made the XDP dispatcher");

	struct xdp_program *ours = xdp_program__from_bpf_obj(program->object, "xdp.frags");
	int error = (int)libxdp_get_error(ours), status = 0;

	if (!error) {
		xdp_program__set_run_prio(ours, RUN_PRIORITY);
		xdp_program__set_xdp_frags_support(ours, true);
		error = xdp_program__attach(ours, hook->ifindex, libxdp_mode(mode), 0);
		/* That is what libxdp says of an older dispatcher. A newcomer leaves one as it is.
		 */
		if (error == -EBUSY && hook->count && (status = xdp_dispatcher_renew(hook)) == 0)
			error = xdp_program__attach(ours, hook->ifindex, libxdp_mode(mode), 0);
		xdp_program__close(ours);
	}
	TRY(status);
	TRY(program_check_verified(program, error));
	if (error == -EBUSY && hook->is_dispatcher && !hook->count)
		return fail(
			"an older libxdp than lbctl's has made the XDP dispatcher, which takes no "
			"more programs until its own are unloaded and loaded again");
	return error < 0 ? fail("%s", library_log_reason(error)) : 0;
}

int xdp_hook_attach(const struct xdp_hook *hook, enum lb_mode mode, int program_fd)
{
	if (hook->id && !xdp_hook_is_replaceable(hook))
		return fail("another XDP program is attached, and a zone's shares no dispatcher");
	return swap(hook, mode, program_fd);
}

static int detach_through_libxdp(const struct xdp_hook *hook, uint32_t program_id)
{
	struct xdp_program *ours = xdp_program__from_id(program_id);
	int error = (int)libxdp_get_error(ours), status = 0;

	if (!error) {
		error = xdp_program__detach(ours, hook->ifindex, libxdp_mode(hook->mode), 0);
		if (error == -EBUSY && (status = xdp_dispatcher_renew(hook)) == 0)
			error = xdp_program__detach(ours, hook->ifindex, libxdp_mode(hook->mode),
						    0);
		xdp_program__close(ours);
	}
	TRY(status);
	return error < 0 ? fail("%s", library_log_reason(error)) : 0;
}

int xdp_hook_detach(int ifindex, uint32_t program_id)
{
	struct xdp_hook hook;

	TRY(xdp_hook_inspect(ifindex, &hook));
	if (!hook.count)
		return 0;

	int status = xdp_hook_is_replaceable(&hook) ? swap(&hook, hook.mode, -1)
						    : detach_through_libxdp(&hook, program_id);

	return status < 0 ? fail("cannot remove the XDP program: %s", error_message()) : 0;
}

int xdp_hook_remove_if_empty(int ifindex)
{
	struct xdp_hook hook;

	TRY(xdp_hook_inspect(ifindex, &hook));
	if (hook.is_dispatcher && !hook.count && !hook.neighbours && swap(&hook, hook.mode, -1) < 0)
		return fail("cannot remove the empty XDP dispatcher: %s", error_message());
	return 0;
}
