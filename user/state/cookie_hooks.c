#include "state/cookie_hooks.h"

#include "state/hooks/device.h"
#include "state/hooks/hook_status.h"
#include "util/base.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <errno.h>

static const char *const names[LB_DIRECTIONS] = {PROGRAM_ACCEPT, PROGRAM_LEARN};

static enum bpf_attach_type tcx_attach_type(enum lb_direction direction)
{
	return (enum bpf_attach_type)(ATTACH_TCX_INGRESS + direction);
}

/* Keeps the program with that id, if any. */
static int remove_others(int ifindex, enum lb_direction direction, uint32_t kept)
{
	uint32_t ids[MOST_TCX_PROGRAMS], count = MOST_TCX_PROGRAMS;

	/* There is no tcx, or the interface is gone. */
	if (bpf_prog_query(ifindex, tcx_attach_type(direction), 0, NULL, ids, &count) < 0)
		return 0;
	for (uint32_t i = 0; i < count; i++) {
		if (ids[i] == kept || program_is_named(ids[i], names[direction]) <= 0)
			continue;

		AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(ids[i]);

		if (fd < 0 || bpf_prog_detach2(fd, ifindex, tcx_attach_type(direction)) < 0)
			return fail("cannot remove the BPF program %s: %m", names[direction]);
	}
	return 0;
}

/* It goes first, since another tcx program may keep packets from those behind it. This one hands
 * every packet on. */
static int replace(int ifindex, enum lb_direction direction, int fd)
{
	struct bpf_prog_info info = {0};
	uint32_t size = sizeof(info);

	if (bpf_obj_get_info_by_fd(fd, &info, &size) < 0 ||
	    (bpf_prog_attach(fd, ifindex, tcx_attach_type(direction), ATTACH_FIRST) < 0 &&
	     errno != EEXIST))
		return fail("cannot attach the BPF program %s: %m", names[direction]);
	return remove_others(ifindex, direction, info.id);
}

/* Cookies are sent only for ports that the egress program has learnt. So it is attached last and
 * removed first, and no cookie is sent while nothing could take its ACK. */
int cookie_hooks_remove(int ifindex)
{
	TRY(remove_others(ifindex, LB_EGRESS, 0));
	return remove_others(ifindex, LB_INGRESS, 0);
}

/* Returns 1, 0 or a failure. */
static int are_needed(struct attachment *attachment, const struct link *link)
{
	const struct lb_proofs *proofs;

	/* An ACK that has been handed to its listener must not wait in the queue of --shape. */
	if (attachment->config.shaped || device_has_leftover_header(link))
		return false;
	TRY(MAPS_MAP(&attachment->maps, MAP_PROOFS, &proofs));
	/* Cookies that are on their way must still become connections. */
	return !config_is_for_root_only(&attachment->config) || proofs->is_wanted ||
	       kernel_clock_ns() < proofs->handshakes_until;
}

int cookie_hooks_install(struct programs *programs, const struct link *link)
{
	int fds[LB_DIRECTIONS];
	int is_loaded = are_needed(programs->attachment, link);

	if (is_loaded > 0)
		is_loaded = programs_load_for_cookies(programs, link, fds);
	TRY(is_loaded);
	if (!is_loaded)
		return cookie_hooks_remove(link->ifindex);
	TRY(replace(link->ifindex, LB_INGRESS, fds[LB_INGRESS]));
	TRY(replace(link->ifindex, LB_EGRESS, fds[LB_EGRESS]));
	return 0;
}

/* An interface that has been deleted meanwhile needs none. */
static int install_on(struct programs *programs, int ifindex)
{
	struct link link;

	TRY(link_get(ifindex, &link));
	if (link.ifindex && cookie_hooks_install(programs, &link) < 0 && link_may_exist(ifindex))
		return ERROR_FAILED;
	return 0;
}

int cookie_hooks_follow_policy(struct attachment *attachment, const struct members *members)
{
	AUTO_PROGRAMS struct programs programs = programs_of(attachment, attachment->is_zoned);

	if (!config_is_for_root_only(&attachment->config))
		return 0;
	if (!attachment->is_zoned)
		return install_on(&programs, attachment->ifindex);
	for (size_t i = 0; i < members->count; i++)
		if (!members->items[i].is_gone)
			TRY(install_on(&programs, members->items[i].ifindex));
	programs_pin(&programs);
	return 0;
}
