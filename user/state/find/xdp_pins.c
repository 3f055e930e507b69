#include "state/find/xdp_pins.h"

#include "netlink/link.h"
#include "netlink/netns.h"
#include "state/find/run_dir.h"
#include "state/maps/program.h"
#include "util/error.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* Where every user of libxdp looks. */
#define LIBXDP_PINS SHARED_BPFFS "/xdp"

bool xdp_pins_prepare(void)
{
	if (!shared_bpffs_lasts())
		return false;
	mkdir(LIBXDP_PINS, 0700);
	return directory_is_roots(LIBXDP_PINS);
}

static struct phrase directory_of(int ifindex, uint32_t dispatcher)
{
	return phrase_of(LIBXDP_PINS "/dispatch-%d-%u", ifindex, dispatcher);
}

static uint32_t dispatcher_of(const char *directory)
{
	return (uint32_t)strtoul(strrchr(directory, '-') + 1, NULL, 10);
}

bool xdp_pins_hold(const struct xdp_hook *hook)
{
	struct phrase last =
		phrase_of("%s/prog%zu-link", directory_of(hook->ifindex, hook->id).text,
			  hook->count + hook->neighbours - 1);

	return hook->is_dispatcher && directory_is_roots(LIBXDP_PINS) &&
	       access(last.text, F_OK) == 0;
}

int xdp_pins_move(uint32_t dispatcher, int from, int to)
{
	if (rename(directory_of(from, dispatcher).text, directory_of(to, dispatcher).text) < 0)
		return fail("cannot move the pins of the XDP dispatcher: %m");
	return 0;
}

static bool is_neighbour(const struct xdp_hook *hook, uint32_t program)
{
	for (size_t i = 0; i < hook->neighbours; i++)
		if (hook->theirs[i] == program)
			return true;
	return false;
}

static bool is_ours(uint32_t program, const struct xdp_owners *owners)
{
	for (size_t i = 0; i < owners->count; i++)
		if (program_uses_map(program, owners->items[i]))
			return true;
	return false;
}

/* Another namespace may have the same ifindex, so a dispatcher is judged by its programs. It is
 * left over if each of them is ours, or also runs under the present dispatcher. One without any is
 * left over too. */
static bool is_left_over(const char *directory, const struct xdp_hook *hook,
			 const struct xdp_owners *owners)
{
	CLEANUP(globfree) glob_t links = {0};
	uint32_t dispatcher = dispatcher_of(directory);
	bool was_here = strcmp(directory, directory_of(hook->ifindex, dispatcher).text) == 0;
	int status = glob(phrase_of("%s/prog*-link", directory).text, GLOB_ERR, NULL, &links);

	if (dispatcher == hook->id || status != 0)
		return dispatcher != hook->id && was_here && status == GLOB_NOMATCH;
	for (size_t i = 0; i < links.gl_pathc; i++) {
		uint32_t program = program_link_pinned_at(links.gl_pathv[i]).prog_id;

		if (!is_ours(program, owners) && !(was_here && is_neighbour(hook, program)))
			return false;
	}
	return true;
}

/* libxdp holds this lock while it fills a directory. Returns a descriptor, or -1. */
static int lock_pins(void)
{
	int lock = directory_is_roots(LIBXDP_PINS) ? open(LIBXDP_PINS, O_RDONLY | O_CLOEXEC) : -1;

	if (flock(lock, LOCK_EX) < 0)
		close_descriptor(&lock);
	return lock;
}

/* libxdp_clean_references() goes by ifindex alone, and so would hit other namespaces. */
void xdp_pins_sweep(int ifindex, const struct xdp_owners *owners)
{
	CLEANUP(globfree) glob_t found = {0};
	CLEANUP(globfree) glob_t probes = {0};
	AUTO_CLOSE int lock = lock_pins();
	struct xdp_hook hook;

	if (!owners->count || lock < 0 || xdp_hook_inspect(ifindex, &hook) < 0)
		return;
	glob(LIBXDP_PINS "/dispatch-*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (is_left_over(found.gl_pathv[i], &hook, owners))
			directory_remove(found.gl_pathv[i]);
	/* libxdp's probe of the kernel makes and removes one of these under the same lock. */
	glob(LIBXDP_PINS "/prog-test-link-*", 0, NULL, &probes);
	for (size_t i = 0; i < probes.gl_pathc; i++)
		unlink(probes.gl_pathv[i]);
}

bool xdp_pins_release(uint32_t control, bool even_if_unsure)
{
	CLEANUP(globfree) glob_t links = {0};
	AUTO_CLOSE int lock = lock_pins();
	bool settled = true;

	if (lock >= 0)
		glob(LIBXDP_PINS "/dispatch-*/prog*-link", 0, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc; i++) {
		if (!program_uses_map(program_link_pinned_at(links.gl_pathv[i]).prog_id, control))
			continue;

		const char *directory = dirname(links.gl_pathv[i]);
		int runs = netns_ask_all(link_any_runs_xdp, dispatcher_of(directory));

		if (runs < 0 && !even_if_unsure)
			settled = false;
		else if (runs != 1)
			directory_remove(directory);
	}
	return settled;
}
