#include "attach/hooks/xdp_hook.h"

#include "netlink/link.h"
#include "state/find/xdp_pins.h"
#include "state/maps/diagnosis.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_link.h>
#include <sched.h>
#include <xdp/libxdp.h>

static void close_dispatcher(struct xdp_multiprog **dispatcher)
{
	if (!libxdp_get_error(*dispatcher))
		xdp_multiprog__close(*dispatcher);
}

/* libxdp changes only a dispatcher of its own version. It cannot read a newer one, and refuses to
 * touch an older one, which is what is left on an interface after libxdp was upgraded. */
static bool xdp_dispatcher_is_too_new(const struct xdp_hook *hook)
{
	if (!hook->is_dispatcher)
		return false;

	CLEANUP(close_dispatcher)
	struct xdp_multiprog *dispatcher = xdp_multiprog__get_from_ifindex(hook->ifindex);

	return libxdp_get_error(dispatcher) == -EOPNOTSUPP;
}

/* Returns the new dispatcher's id. The programs keep their priorities and their maps, and go on
 * running under the old one too. */
static int build_on_loopback(struct xdp_multiprog *old, uint32_t *id)
{
	struct xdp_program *programs[XDP_DISPATCHER_SLOTS], *each = NULL;
	struct link loopback;
	size_t count = 0;

	while (count < COUNT_OF(programs) && (each = xdp_multiprog__next_prog(each, old)))
		programs[count++] = each;

	int error = xdp_program__attach_multi(programs, count, LOOPBACK_INDEX, XDP_MODE_SKB, 0);

	if (error < 0)
		return fail("%s", library_log_reason(error));
	TRY(link_get(LOOPBACK_INDEX, &loopback));
	*id = link_xdp_id(&loopback);
	return 0;
}

/* libxdp builds a dispatcher only for a free hook, so it gets one in a namespace that ends at once.
 * The new dispatcher's pins keep it alive. */
static int build_elsewhere(struct xdp_multiprog *old, uint32_t *id)
{
	AUTO_CLOSE int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);

	if (home < 0 || unshare(CLONE_NEWNET) < 0)
		return fail("cannot make a network namespace to build it in: %m");

	int status = build_on_loopback(old, id);

	if (setns(home, CLONE_NEWNET) < 0)
		err(EXIT_FAILURE, "cannot return to the network namespace");
	return status;
}

static int renew(const struct xdp_hook *hook)
{
	CLEANUP(close_dispatcher)
	struct xdp_multiprog *old = xdp_multiprog__get_from_ifindex(hook->ifindex);
	AUTO_CLOSE int outgoing = bpf_prog_get_fd_by_id(hook->id);
	struct bpf_xdp_attach_opts options = {sizeof(options), .old_prog_fd = outgoing};
	uint32_t id = 0;

	if (libxdp_get_error(old) || outgoing < 0)
		return fail("it cannot be read");
	TRY(build_elsewhere(old, &id));
	TRY(xdp_pins_move(id, LOOPBACK_INDEX, hook->ifindex));

	AUTO_CLOSE int incoming = bpf_prog_get_fd_by_id(id);
	int error = incoming < 0 ? incoming
				 : bpf_xdp_attach(hook->ifindex, incoming,
						  hook->mode == LB_MODE_XDP ? XDP_FLAGS_DRV_MODE
									    : XDP_FLAGS_SKB_MODE,
						  &options);

	return error < 0 ? fail("%s", library_log_reason(error)) : 0;
}

/* Puts all the programs of an older dispatcher under one of today's version, in one step. The older
 * one's pins are left for xdp_pins_sweep(). */
static int xdp_dispatcher_renew(const struct xdp_hook *hook)
{
	if (renew(hook) < 0)
		return fail(
			"an older libxdp made the XDP dispatcher, and renewing it failed (%s); unload "
			"all its programs with `xdp-loader unload --all DEV`, and load them again",
			error_message());
	if (hook->neighbours)
		complain(
			"note: an older libxdp made the XDP dispatcher, so it was renewed. The other "
			"programs in it run on, and their tools need today's libxdp to unload them");
	return 0;
}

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
		/* libxdp gives this error for a dispatcher of an older version. If lbctl is not in
		 * that dispatcher yet, it leaves it alone.                  */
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
