#include "attach/hooks/tcx_hook.h"

#include "netlink/netns.h"
#include "policy/match/match.h"
#include "state/find/link_pins.h"
#include "state/maps/program.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

/* Followed by the direction and the link's id. */
#define ROOTS_PIN SHARED_BPFFS "/lbctl-"

bool tcx_hook_is_safe_to_show(void)
{
	AUTO_CLOSE int fd =
		open("/proc/sys/kernel/unprivileged_bpf_disabled", O_RDONLY | O_CLOEXEC);
	char disabled;

	return fd >= 0 && read(fd, &disabled, 1) == 1 && disabled != '0';
}

static bool bpffs_is_the_hosts(void)
{
	const struct propagation mount = netns_propagation_at(SHARED_BPFFS);

	return mount.sends || mount.receives;
}

static bool pin_for_root(const struct tcx_hook *hook, int link)
{
	const struct phrase path = phrase_of(ROOTS_PIN "%s-%u", direction_name(hook->direction),
					     program_link_of(link).id);

	return shared_bpffs_lasts() && bpf_obj_pin(link, path.text) == 0;
}

static bool pin_for_owner(const struct tcx_hook *hook, const struct lb_config *config, int link)
{
	return link_pins_put(hook->ifindex, hook->direction, link,
			     tcx_hook_is_safe_to_show() ? config : NULL);
}

bool tcx_hook_try_attach(const struct tcx_hook *hook, const struct lb_config *config,
			 int program_fd)
{
	struct bpf_link_create_opts options = {sizeof(options), .flags = ATTACH_FIRST};

	if (!hook->has_neighbours &&
	    (!shared_bpffs_lasts() || !bpffs_is_the_hosts() || !tcx_hook_is_safe_to_show()))
		return false;

	AUTO_CLOSE int link = bpf_link_create(program_fd, hook->ifindex, hook->front, &options);
	const bool is_held = link >= 0 && pin_for_root(hook, link);

	if (link < 0 || (!is_held && !hook->has_neighbours))
		return false;
	return pin_for_owner(hook, config, link) || is_held;
}

static int open_link(uint32_t id)
{
	int link = bpf_link_get_fd_by_id(id);

	return link < 0 ? fail("cannot open the link of the tc program: %m") : link;
}

int tcx_hook_replace(const struct tcx_hook *hook, const struct lb_config *config, int program_fd)
{
	AUTO_CLOSE int link = open_link(hook->link_id);

	TRY(link);
	if (bpf_link_update(link, program_fd, NULL) < 0)
		return fail("cannot replace the %s program: %m", direction_name(hook->direction));
	/* A pin may have been removed, or the owner be another. */
	(void)pin_for_root(hook, link);
	(void)pin_for_owner(hook, config, link);
	return 0;
}

static int detach(int ifindex, enum lb_direction direction, bool spares_first)
{
	for (;;) {
		struct tcx_hook hook;

		TRY(tcx_hook_inspect(ifindex, direction, &hook));

		const uint32_t id = spares_first ? hook.further_link_id : hook.link_id;

		if (!id)
			return 0;

		AUTO_CLOSE int link = open_link(id);

		TRY(link);
		if (bpf_link_detach(link) < 0)
			return fail("cannot remove the %s program: %m", direction_name(direction));
	}
}

int tcx_hook_detach(int ifindex, enum lb_direction direction)
{
	return detach(ifindex, direction, false);
}

int tcx_hook_detach_all_but_first(int ifindex, enum lb_direction direction)
{
	return detach(ifindex, direction, true);
}

static void unpin_detached(const char *pattern)
{
	CLEANUP(globfree) glob_t pins = {0};

	glob(pattern, 0, NULL, &pins);
	for (size_t i = 0; i < pins.gl_pathc; i++) {
		struct stat status;

		/* Other users may be able to plant names in /sys/fs/bpf. */
		if (lstat(pins.gl_pathv[i], &status) < 0 || S_ISLNK(status.st_mode))
			continue;

		struct bpf_link_info link = program_link_pinned_at(pins.gl_pathv[i]);

		if (tcx_link_is_detached(&link))
			unlink(pins.gl_pathv[i]);
	}
}

void tcx_hook_tidy(void)
{
	unpin_detached(ROOTS_PIN "*gress-*");
	unpin_detached(LINK_PINS "/*");
	rmdir(LINK_PINS);
}
