#include "kernel/xdp_pins.h"

#include "kernel/netns.h"
#include "kernel/run_dir.h"

#include <bpf/bpf.h>
#include <glob.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>

/* Where every user of libxdp looks. */
#define SHARED_BPFFS "/sys/fs/bpf"
#define LIBXDP_PINS SHARED_BPFFS "/xdp"

bool xdp_pins_prepare(void)
{
	if (!netns_mounts_last())
		return false;
	if (!directory_is_bpffs(SHARED_BPFFS) &&
	    mount("bpf", SHARED_BPFFS, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700") < 0)
		return false;
	mkdir(LIBXDP_PINS, 0700);
	return directory_is_roots(LIBXDP_PINS);
}

static struct phrase directory_of(int ifindex, uint32_t dispatcher)
{
	return phrase_of(LIBXDP_PINS "/dispatch-%d-%u", ifindex, dispatcher);
}

bool xdp_pins_hold(const struct xdp_hook *hook)
{
	struct phrase last =
		phrase_of("%s/prog%zu-link", directory_of(hook->ifindex, hook->id).text,
			  hook->count + hook->neighbours - 1);

	return hook->is_dispatcher && directory_is_roots(LIBXDP_PINS) &&
	       access(last.text, F_OK) == 0;
}

/* 0 if it cannot be read. */
static uint32_t program_of_link(const char *path)
{
	AUTO_CLOSE int link = bpf_obj_get(path);
	struct bpf_link_info info = {0};
	uint32_t size = sizeof(info);

	return link >= 0 && bpf_obj_get_info_by_fd(link, &info, &size) == 0 ? info.prog_id : 0;
}

static bool is_neighbour(const struct xdp_hook *hook, uint32_t program)
{
	for (size_t i = 0; i < hook->neighbours; i++)
		if (hook->theirs[i] == program)
			return true;
	return false;
}

/* Another namespace may have the same ifindex, so the programs tell whose a dispatcher is: all
 * must be ours, or neighbours that run under the present one. One without links runs nothing. */
static bool is_left_over(const char *directory, const struct xdp_hook *hook, uint32_t control)
{
	CLEANUP(globfree) glob_t links = {0};
	uint32_t dispatcher = (uint32_t)strtoul(strrchr(directory, '-') + 1, NULL, 10);
	bool was_here = strcmp(directory, directory_of(hook->ifindex, dispatcher).text) == 0;
	int status = glob(phrase_of("%s/prog*-link", directory).text, GLOB_ERR, NULL, &links);

	if (dispatcher == hook->id || status != 0)
		return dispatcher != hook->id && was_here && status == GLOB_NOMATCH;
	for (size_t i = 0; i < links.gl_pathc; i++) {
		uint32_t program = program_of_link(links.gl_pathv[i]);

		if (!program_uses_map(program, control) &&
		    !(was_here && is_neighbour(hook, program)))
			return false;
	}
	return true;
}

/* libxdp_clean_references() goes by ifindex alone, and so would hit other namespaces. */
void xdp_pins_sweep(int ifindex, const struct maps *maps)
{
	CLEANUP(globfree) glob_t found = {0};
	CLEANUP(globfree) glob_t probes = {0};
	uint32_t control = map_id(maps->fds[MAP_CONTROL]);
	struct xdp_hook hook;

	if (!control || !directory_is_roots(LIBXDP_PINS))
		return;

	/* libxdp holds this lock while it fills a directory. */
	AUTO_CLOSE int lock = open(LIBXDP_PINS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (flock(lock, LOCK_EX) < 0 || xdp_hook_inspect(ifindex, &hook) < 0)
		return;
	glob(LIBXDP_PINS "/dispatch-*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (is_left_over(found.gl_pathv[i], &hook, control))
			directory_remove(found.gl_pathv[i]);
	/* libxdp's probe of the kernel makes and removes one of these under the same lock. */
	glob(LIBXDP_PINS "/prog-test-link-*", 0, NULL, &probes);
	for (size_t i = 0; i < probes.gl_pathc; i++)
		unlink(probes.gl_pathv[i]);
}
