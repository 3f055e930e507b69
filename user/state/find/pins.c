#include "state/find/pins.h"

#include "netlink/link.h"
#include "netlink/netns.h"
#include "state/find/run_dir.h"
#include "state/find/xdp_pins.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define ATTACHMENTS PINS "/[0-9]*-*"
#define DRAFT PINS "/draft"
#define BARRIER "lb_barrier"
#define AUTO_GLOB CLEANUP(globfree)

/* From linux/fs.h, which clashes with sys/mount.h. musl has neither this nor renameat2(). */
#define EXCHANGE_NAMES (1U << 1)

static bool is_in_place(void)
{
	return directory_is_roots(RUN_DIR) && directory_is_roots(PINS) && directory_is_bpffs(PINS);
}

static void bind_shared_folder(void)
{
	if (!is_in_place() && geteuid() == 0 && directory_is_roots(SHARED_PINS) &&
	    directory_is_roots(PINS) && shared_bpffs_lasts())
		mount(SHARED_PINS, PINS, "none", MS_BIND, NULL);
}

static bool is_mounted(void)
{
	bind_shared_folder();
	return is_in_place();
}

bool pins_prepare(void)
{
	if (is_mounted())
		return true;
	if (!netns_mounts_last() || (mkdir(PINS, 0755) < 0 && !directory_is_roots(PINS)))
		return false;

	const struct propagation run = netns_propagation_at(RUN_DIR);
	const bool reaches_host = run.sends && !run.receives;

	if (!reaches_host && shared_bpffs_lasts() && mkdir(SHARED_PINS, 0755) == 0)
		chmod(SHARED_PINS, 0755);
	else if (!run.receives)
		mount("lbctl", PINS, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=755");
	return is_mounted();
}

static int directory_of(int ifindex, struct phrase *directory)
{
	struct phrase key;

	TRY(run_dir_key(ifindex, &key));
	*directory = phrase_of(PINS "/%s", key.text);
	return 0;
}

static int open_pin(const char *directory, const char *name)
{
	return bpf_obj_get(phrase_of("%s/%s", directory, name).text);
}

/* Without a config, the pin stays root's. */
static int pin(int fd, const char *name, const struct lb_config *config)
{
	struct phrase path = phrase_of(DRAFT "/%s", name);

	if (fd < 0 || bpf_obj_pin(fd, path.text) < 0)
		return fail("cannot pin %s: %m", name);
	return config ? run_dir_hand_over(path.text, config) : 0;
}

static int pin_record(enum bpf_map_type type, const char *name, const void *value, uint32_t size,
		      const struct lb_config *config)
{
	const uint32_t key = 0;
	AUTO_CLOSE int fd = bpf_map_create(type, name, sizeof(key), size, 1, NULL);

	if (fd < 0 || bpf_map_update_elem(fd, &key, value, BPF_ANY) < 0 || bpf_map_freeze(fd) < 0)
		return fail("cannot make the map %s: %m", name);
	return pin(fd, name, config);
}

static int fill_draft(int ifindex, const struct lb_about *about, struct maps *maps)
{
	const struct lb_config *config = &about->config;

	directory_remove(DRAFT);
	if (mkdir(DRAFT, 0700) < 0)
		return fail("cannot create " DRAFT ": %m");
	for (enum map_role role = 0; role < MAP_ROLES; role++)
		TRY(pin(maps->fds[role], map_name(role), config));
	TRY(maps_create_barrier(maps));
	TRY(pin(maps->barrier, BARRIER, config));
	TRY(pin_record(BPF_MAP_TYPE_ARRAY, "lb_about", about, sizeof(*about), config));
	/* The kernel empties a device map when the device goes. */
	return pin_record(BPF_MAP_TYPE_DEVMAP, "lb_device", &ifindex, sizeof(ifindex), config);
}

/* The link is pinned a second time here, so that the limiter keeps running if libxdp's pins are
 * removed. */
static int pin_xdp_link(const struct hooks *hooks)
{
	if (!hooks->xdp.link)
		return 0;

	AUTO_CLOSE int link = bpf_link_get_fd_by_id(hooks->xdp.link);

	return pin(link, "xdp_link", NULL);
}

static int put_draft_in_place(int ifindex)
{
	struct phrase directory;

	TRY(directory_of(ifindex, &directory));
	if (chmod(DRAFT, 0755) < 0)
		return fail("cannot open up " DRAFT ": %m");

	unsigned int how = access(directory.text, F_OK) == 0 ? EXCHANGE_NAMES : 0;

	if (syscall(SYS_renameat2, AT_FDCWD, DRAFT, AT_FDCWD, directory.text, how) < 0)
		return fail("cannot put %s in place: %m", directory.text);
	return 0;
}

int pins_publish(int ifindex, const struct lb_about *about, struct maps *maps,
		 const struct hooks *hooks)
{
	int status = fill_draft(ifindex, about, maps) ?: pin_xdp_link(hooks) ?: put_draft_in_place(ifindex);

	directory_remove(DRAFT);
	return status;
}

static int pin_roll(int roll, int modes)
{
	TRY(pin(modes, PIN_MODES, NULL));
	TRY(pin(roll, PIN_ROLL, NULL));
	return chmod(DRAFT "/" PIN_ROLL, 0644) < 0 ? fail("cannot open up " PIN_ROLL ": %m") : 0;
}

/* A zone has no device of its own. It takes the loopback, which lasts as long as the namespace. */
int pins_publish_zone(int zone, const struct lb_about *about, struct maps *maps, int roll,
		      int modes)
{
	int status = fill_draft(LOOPBACK_INDEX, about, maps) ?: pin_roll(roll, modes) ?: put_draft_in_place(zone);

	directory_remove(DRAFT);
	return status;
}

bool pins_add_roots(int ifindex, const char *name, int fd)
{
	struct phrase directory;

	return directory_of(ifindex, &directory) == 0 &&
	       bpf_obj_pin(fd, phrase_of("%s/%s", directory.text, name).text) == 0;
}

static int cannot_open(const char *directory, const char *name)
{
	int cause = errno;

	error_record("cannot open %s/%s: %m", directory, name);
	errno = cause;
	return ERROR_FAILED;
}

static bool holds_pins(const char *directory)
{
	return is_mounted() && directory_is_roots(directory);
}

bool pins_exist(int ifindex)
{
	struct phrase directory;

	return directory_of(ifindex, &directory) == 0 && holds_pins(directory.text);
}

int pins_read_about(int ifindex, struct lb_about *about)
{
	struct phrase directory;

	TRY(directory_of(ifindex, &directory));
	if (!holds_pins(directory.text))
		return 0;

	AUTO_CLOSE int fd = open_pin(directory.text, "lb_about");

	if (fd < 0)
		return errno == ENOENT ? 0 : cannot_open(directory.text, "lb_about");
	TRY(map_read_record(fd, about, sizeof(*about)));
	about->name[sizeof(about->name) - 1] = '\0';
	return 1;
}

int pins_open_map(int ifindex, const char *name)
{
	struct phrase directory;

	TRY(directory_of(ifindex, &directory));

	int fd = open_pin(directory.text, name);

	return fd < 0 ? cannot_open(directory.text, name) : fd;
}

int pins_open_roots(int ifindex, const char *name)
{
	struct bpf_obj_get_opts options = {sizeof(options),
					   .file_flags = geteuid() ? BPF_F_RDONLY : 0};
	struct phrase directory;

	TRY(directory_of(ifindex, &directory));

	int fd = bpf_obj_get_opts(phrase_of("%s/%s", directory.text, name).text, &options);

	return fd < 0 ? cannot_open(directory.text, name) : fd;
}

int pins_open_maps(int ifindex, struct maps *maps)
{
	for (enum map_role role = 0; role < MAP_ROLES; role++)
		TRY(maps->fds[role] = pins_open_map(ifindex, map_name(role)));
	/* Root makes its own copy of this map when it needs one, and so need not trust the
	 * owner's. */
	if (geteuid() != 0)
		TRY(maps->barrier = pins_open_map(ifindex, BARRIER));
	return 0;
}

static bool device_is_gone(const char *directory)
{
	const uint32_t key = 0;
	AUTO_CLOSE int fd = open_pin(directory, "lb_device");
	struct bpf_devmap_val device;

	return fd >= 0 && bpf_map_lookup_elem(fd, &key, &device) == -ENOENT;
}

bool pins_device_is_gone(int ifindex)
{
	struct phrase directory;

	return directory_of(ifindex, &directory) == 0 && device_is_gone(directory.text);
}

bool pins_are_of_gone(int ifindex, const char *dev, struct lb_about *about)
{
	return pins_device_is_gone(ifindex) && pins_read_about(ifindex, about) > 0 &&
	       (!dev || strcmp(dev, about->name) == 0);
}

static int stops_listing(const char *path __attribute__((unused)), int error)
{
	return error != ENOENT && error != EACCES;
}

int pins_list(struct indexes *pinned)
{
	AUTO_GLOB glob_t found = {0};
	uint64_t cookie;

	TRY(netns_cookie(&cookie));
	bind_shared_folder();

	int status = glob(phrase_of(PINS "/%" PRIu64 "-*", cookie).text, 0, stops_listing, &found);

	if (status != 0 && status != GLOB_NOMATCH)
		return fail("cannot list " PINS ": %m");
	for (size_t i = 0; i < found.gl_pathc; i++)
		APPEND(pinned, (int)strtol(strchr(found.gl_pathv[i], '-') + 1, NULL, 10));
	return 0;
}

int pins_list_gone(const char *dev, struct indexes *gone)
{
	AUTO_GROWING struct indexes pinned = {0};
	struct lb_about about;

	TRY(pins_list(&pinned));
	for (size_t i = 0; i < pinned.count; i++)
		if (pins_are_of_gone(pinned.items[i], dev, &about))
			APPEND(gone, pinned.items[i]);
	return 0;
}

static void remove_attachment(const char *directory)
{
	run_dir_forget(strrchr(directory, '/') + 1);
	/* Renamed first, so that a kill leaves all of its pins or none. */
	directory_remove(DRAFT);
	if (rename(directory, DRAFT) == 0)
		directory_remove(DRAFT);
}

void pins_remove(int ifindex)
{
	struct phrase directory;

	if (directory_of(ifindex, &directory) == 0)
		remove_attachment(directory.text);
}

void pins_tidy(void)
{
	AUTO_GLOB glob_t found = {0};
	AUTO_GLOB glob_t left = {0};
	uint64_t cookie;

	if (!is_mounted() || netns_cookie(&cookie) < 0)
		return;
	directory_remove(DRAFT);
	glob(ATTACHMENTS, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *directory = found.gl_pathv[i];

		/* The pins of a deleted interface of this namespace stay, for stats to report and
		 * attach to carry over. */
		if (strtoull(directory + sizeof(PINS), NULL, 10) == cookie ||
		    !device_is_gone(directory))
			continue;

		AUTO_CLOSE int control = open_pin(directory, map_name(MAP_CONTROL));

		if (!xdp_pins_release(map_id(control), false))
			continue;
		/* A zone's index is negative. Its device goes only with its namespace. */
		if (strstr(directory, "--"))
			run_dir_forget_every_clsact(strtoull(directory + sizeof(PINS), NULL, 10));
		remove_attachment(directory);
	}
	if (glob(ATTACHMENTS, GLOB_ERR, NULL, &left) != GLOB_NOMATCH)
		return;
	/* Two commands may have bound the shared folder at the same moment. */
	while (umount2(PINS, MNT_DETACH | UMOUNT_NOFOLLOW) == 0 && is_in_place())
		;
}
