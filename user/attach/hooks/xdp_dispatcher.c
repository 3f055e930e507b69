#include "attach/hooks/xdp_dispatcher.h"

#include "netlink/link.h"
#include "state/find/xdp_pins.h"
#include "state/maps/library_log.h"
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

bool xdp_dispatcher_is_too_new(const struct xdp_hook *hook)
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

int xdp_dispatcher_renew(const struct xdp_hook *hook)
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
