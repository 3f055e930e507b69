#include "kernel/xdp_hook.h"

#include "kernel/library_log.h"
#include "kernel/netns.h"
#include "kernel/run_dir.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <linux/if_link.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <xdp/libxdp.h>

/* Where every user of libxdp looks. */
#define SHARED_BPFFS "/sys/fs/bpf"
#define LIBXDP_PINS SHARED_BPFFS "/xdp"

/* Behind filters such as xdp-filter (10), so that what they drop is not charged, and ahead of
 * AF_XDP's redirect (20) and the default (50). */
#define RUN_PRIORITY 15

static void note_program(struct xdp_hook *hook, uint32_t id, uint32_t link)
{
	if (hook->count < XDP_MOST_OF_OURS && program_is_named(id, PROGRAM_XDP)) {
		hook->ours[hook->count++] = id;
		hook->link = link;
	} else {
		hook->neighbours++;
	}
}

/* The kernel's links say what really runs, whatever has become of libxdp's pins. */
static void note_dispatched(struct xdp_hook *hook)
{
	for (uint32_t id = 0; bpf_link_get_next_id(id, &id) == 0;) {
		AUTO_CLOSE int fd = bpf_link_get_fd_by_id(id);
		struct bpf_link_info info = {0};
		uint32_t size = sizeof(info);

		if (fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 &&
		    info.type == BPF_LINK_TYPE_TRACING && !info.tracing.attach_type &&
		    info.tracing.target_obj_id == hook->id)
			note_program(hook, info.prog_id, id);
	}
}

int xdp_hook_inspect(int ifindex, struct xdp_hook *hook)
{
	struct bpf_xdp_query_opts query = {.sz = sizeof(query)};

	if (bpf_xdp_query(ifindex, 0, &query) < 0)
		return fail("cannot look at the XDP hook: %m");
	*hook = (struct xdp_hook){
		.ifindex = ifindex,
		.id = query.drv_prog_id ? query.drv_prog_id : query.skb_prog_id,
		.mode = query.drv_prog_id ? LB_MODE_XDP : LB_MODE_XDP_GENERIC,
	};
	if (!hook->id || geteuid() != 0)
		return 0;
	hook->is_dispatcher = program_is_named(hook->id, "xdp_dispatcher");
	if (hook->is_dispatcher)
		note_dispatched(hook);
	else
		note_program(hook, hook->id, 0);
	return 0;
}

static bool has_shared_bpffs(void)
{
	struct statfs status;

	return statfs(SHARED_BPFFS, &status) == 0 && (uint32_t)status.f_type == BPF_FS_MAGIC;
}

/* A dispatcher's programs stop when their pins go, so those must last, and be root's alone. */
static bool prepare_libxdp_pins(void)
{
	if (!netns_mounts_last())
		return false;
	if (!has_shared_bpffs() &&
	    mount("bpf", SHARED_BPFFS, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700") < 0)
		return false;
	mkdir(LIBXDP_PINS, 0700);
	return directory_is_roots(LIBXDP_PINS);
}

static bool libxdp_can_manage(const struct xdp_hook *hook)
{
	return hook->is_dispatcher && directory_is_roots(LIBXDP_PINS) &&
	       access(phrase_of(LIBXDP_PINS "/dispatch-%d-%u/prog%zu-link", hook->ifindex, hook->id,
				hook->count + hook->neighbours - 1)
			      .text,
		      F_OK) == 0;
}

bool xdp_hook_is_replaceable(const struct xdp_hook *hook)
{
	return hook->id && !hook->neighbours && !libxdp_can_manage(hook);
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

static int attach_through_libxdp(int ifindex, enum lb_mode mode, struct program *program)
{
	struct xdp_program *ours = xdp_program__from_bpf_obj(program->object, "xdp.frags");
	int error = (int)libxdp_get_error(ours);

	if (!error) {
		xdp_program__set_run_prio(ours, RUN_PRIORITY);
		xdp_program__set_xdp_frags_support(ours, true);
		error = xdp_program__attach(ours, ifindex, libxdp_mode(mode), 0);
		xdp_program__close(ours);
	}
	return error < 0 ? fail("%s", library_log_reason(error)) : 0;
}

int xdp_hook_attach(const struct xdp_hook *hook, enum lb_mode mode, struct program *program)
{
	if (hook->id && hook->mode != mode)
		return fail("another program is attached in %s mode", mode_name(hook->mode));
	if (hook->neighbours && !libxdp_can_manage(hook))
		return fail("another XDP program is attached, without a dispatcher to share");
	if (hook->id ? !xdp_hook_is_replaceable(hook) : prepare_libxdp_pins())
		return attach_through_libxdp(hook->ifindex, mode, program);

	int fd = program_load(program);

	return fd < 0 ? fd : swap(hook, mode, fd);
}

static int detach_through_libxdp(const struct xdp_hook *hook, uint32_t program_id)
{
	struct xdp_program *ours = xdp_program__from_id(program_id);
	int error = (int)libxdp_get_error(ours);

	if (!error) {
		error = xdp_program__detach(ours, hook->ifindex, libxdp_mode(hook->mode), 0);
		xdp_program__close(ours);
	}
	return error < 0 ? fail("%s", library_log_reason(error)) : 0;
}

int xdp_hook_detach(int ifindex, uint32_t program_id)
{
	struct xdp_hook hook;
	int status;

	TRY(xdp_hook_inspect(ifindex, &hook));
	if (!hook.count)
		return 0;
	if (libxdp_can_manage(&hook))
		status = detach_through_libxdp(&hook, program_id);
	else if (hook.neighbours)
		status = fail("it shares a dispatcher whose pins are not in " LIBXDP_PINS " here; "
			      "use --netns in place of `ip netns exec`");
	else
		status = swap(&hook, hook.mode, -1);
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

/* libxdp_clean_references() goes by ifindex alone, and so would hit other namespaces. */
void xdp_hook_sweep(int ifindex, const struct maps *maps)
{
	CLEANUP(globfree) glob_t found = {0};
	uint32_t control = map_id(maps->fds[MAP_CONTROL]);
	struct xdp_hook hook;

	if (!control || !directory_is_roots(LIBXDP_PINS) || xdp_hook_inspect(ifindex, &hook) < 0)
		return;

	struct phrase running = phrase_of(LIBXDP_PINS "/dispatch-%d-%u", ifindex, hook.id);

	glob(LIBXDP_PINS "/dispatch-*/prog*-link", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO_CLOSE int link = bpf_obj_get(found.gl_pathv[i]);
		struct bpf_link_info info = {0};
		uint32_t size = sizeof(info);

		if (link < 0 || bpf_obj_get_info_by_fd(link, &info, &size) < 0)
			continue;

		AUTO_CLOSE int program = bpf_prog_get_fd_by_id(info.prog_id);
		const char *directory = dirname(found.gl_pathv[i]);

		if (program_uses_map(program, control) && strcmp(directory, running.text) != 0)
			directory_remove(directory);
	}
}
