#include "state/find/run_dir.h"

#include "netlink/netns.h"
#include "util/error.h"
#include "util/growing.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define RUN_DIR_MODE 0711
#define LOCK_PATIENCE_SECONDS 60
#define LOCK_POLL_MICROSECONDS 1000

struct kept_lock {
	int ifindex, fd;
};

/* The policies' locks in this process's turn. */
static struct {
	bool is_on;
	int awaited; /* the index whose lock was found taken last, or 0 */
	struct kept_locks GROWING(struct kept_lock) kept;
} this_turn;

int run_dir_key(int ifindex, struct phrase *key)
{
	uint64_t cookie;

	TRY(netns_cookie(&cookie));
	*key = phrase_of("%" PRIu64 "-%d", cookie, ifindex);
	return 0;
}

static int path_of(int ifindex, const char *suffix, struct phrase *path)
{
	struct phrase key;

	TRY(run_dir_key(ifindex, &key));
	*path = phrase_of(RUN_DIR "/%s.%s", key.text, suffix);
	return 0;
}

static bool is_roots_directory(const struct stat *status)
{
	return S_ISDIR(status->st_mode) && status->st_uid == 0 &&
	       !(status->st_mode & (S_IWGRP | S_IWOTH));
}

bool directory_is_roots(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && is_roots_directory(&status);
}

bool directory_is_bpffs(const char *path)
{
	struct statfs status;

	return statfs(path, &status) == 0 && (uint32_t)status.f_type == BPF_FS_MAGIC;
}

bool shared_bpffs_lasts(void)
{
	return netns_mounts_last() && directory_is_bpffs(SHARED_BPFFS);
}

/* Makes RUN_DIR. The last detach may remove it again at any moment, so the caller must expect
 * ENOENT. */
static int prepare(void)
{
	struct stat status;

	if (geteuid() == 0 && mkdir(RUN_DIR, RUN_DIR_MODE) < 0 && errno != EEXIST)
		return fail("cannot create " RUN_DIR ": %m");
	if (lstat(RUN_DIR, &status) == 0 && !is_roots_directory(&status))
		return fail(RUN_DIR " is not a directory that only root can write; remove it");
	if (geteuid() == 0 && chmod(RUN_DIR, RUN_DIR_MODE) < 0 && errno != ENOENT)
		return fail("cannot set the mode of " RUN_DIR ": %m");
	return 0;
}

static bool is_still_linked(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_nlink > 0;
}

/* A FIFO, because its owner could fill /run through a regular file. */
static int create_lock(const char *path)
{
	if (mkfifo(path, 0600) < 0 && errno != EEXIST && errno != ENOENT)
		return fail("cannot create %s: %m", path);
	return 0;
}

/* *lock is -1 if another process has it. The path is opened afresh each time, since whoever
 * held the lock may have removed it. */
static int try_lock(const char *path, int *lock)
{
	TRY(prepare());
	if (geteuid() == 0 && strcmp(path, RUN_DIR) != 0)
		TRY(create_lock(path));
	*lock = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (*lock < 0 && (errno != ENOENT || geteuid() != 0))
		return fail("cannot open the lock %s: %m; run `sudo lbctl attach` again", path);
	if (*lock >= 0 && (flock(*lock, LOCK_EX | LOCK_NB) < 0 || !is_still_linked(*lock)))
		close_descriptor(lock);
	if (*lock >= 0)
		complaints_hold();
	return 0;
}

void run_dir_unlock(int *lock)
{
	if (*lock < 0)
		return;
	close_descriptor(lock);
	complaints_release();
}

static unsigned patience_seconds = LOCK_PATIENCE_SECONDS;

void run_dir_set_patience(unsigned seconds)
{
	patience_seconds = seconds;
}

static uint64_t deadline_from_now(void)
{
	return clock_ns(CLOCK_MONOTONIC) + patience_seconds * NS_PER_SECOND;
}

/* Sleeps before the next try, or fails if there is no time for one. */
static int pause_or_give_up(const char *path, uint64_t deadline)
{
	if (clock_ns(CLOCK_MONOTONIC) >= deadline)
		return fail(
			"another %s has held the lock %s for %u s; `lslocks` shows which process",
			strcmp(path, RUN_DIR) ? "change of policy" : "attach or detach", path,
			patience_seconds);
	usleep(LOCK_POLL_MICROSECONDS);
	return 0;
}

static int lock_path(const char *path)
{
	for (const uint64_t deadline = deadline_from_now();;) {
		int lock = -1;

		TRY(try_lock(path, &lock));
		if (lock >= 0)
			return lock;
		TRY(pause_or_give_up(path, deadline));
	}
}

/* It makes no lock, since the attachment may be detached meanwhile. */
static int wait_until_free(int ifindex, uint64_t deadline)
{
	struct phrase path;

	TRY(path_of(ifindex, "lock", &path));
	for (;;) {
		TRY(pause_or_give_up(path.text, deadline));

		AUTO_CLOSE int lock =
			open(path.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

		if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) == 0)
			return 0;
	}
}

/* Returns whether the work is to run again. */
static bool end_turn(struct turn *turn)
{
	const int awaited = turn->status < 0 ? this_turn.awaited : 0;

	while (this_turn.kept.count)
		run_dir_unlock(&this_turn.kept.items[--this_turn.kept.count].fd);
	this_turn.is_on = false;
	if (awaited) /* The work runs again, and repeats its warnings. */
		complaints_discard();
	run_dir_unlock(&turn->lock);
	return awaited && (turn->status = wait_until_free(awaited, turn->deadline)) == 0;
}

bool run_dir_take_turn(struct turn *turn)
{
	if (this_turn.is_on && !end_turn(turn))
		return false;
	turn->status = turn->lock = lock_path(RUN_DIR);
	if (turn->lock < 0)
		return false;
	turn->deadline = turn->deadline ?: deadline_from_now();
	this_turn.awaited = 0;
	return this_turn.is_on = true;
}

/* Returns a descriptor that lasts until the end of the turn. */
static int keep_lock(int ifindex, const char *path)
{
	int lock = -1;

	for (size_t i = 0; i < this_turn.kept.count; i++)
		if (this_turn.kept.items[i].ifindex == ifindex &&
		    is_still_linked(this_turn.kept.items[i].fd))
			return this_turn.kept.items[i].fd;
	TRY(try_lock(path, &lock));
	this_turn.awaited = lock < 0 ? ifindex : 0;
	if (lock < 0)
		return fail("another change of policy holds the lock %s", path);
	APPEND(&this_turn.kept, (struct kept_lock){ifindex, lock});
	return lock;
}

/* Where the bpffs is mounted in another mount namespace only, removing its mount point from here
 * would unmount it there. Every attachment has a lock, so it waits until those are gone. */
void run_dir_tidy(void)
{
	CLEANUP(globfree) glob_t locks = {0};

	if (glob(RUN_DIR "/*.lock", GLOB_ERR, NULL, &locks) != GLOB_NOMATCH)
		return;
	if (rmdir(PINS) == 0 && directory_is_roots(SHARED_PINS))
		directory_remove(SHARED_PINS);
	rmdir(RUN_DIR);
}

int run_dir_lock_policy(int ifindex)
{
	struct phrase path;

	TRY(path_of(ifindex, "lock", &path));
	if (!this_turn.is_on)
		return lock_path(path.text);

	int lock = keep_lock(ifindex, path.text);

	TRY(lock);
	lock = fcntl(lock, F_DUPFD_CLOEXEC, 0);
	if (lock < 0)
		return fail("cannot keep the lock %s open: %m", path.text);
	complaints_hold();
	return lock;
}

int run_dir_try_policy_lock(int ifindex, int *lock)
{
	struct phrase path;

	TRY(path_of(ifindex, "lock", &path));
	return try_lock(path.text, lock);
}

static uid_t id_or_root(uint32_t id)
{
	return id == LB_NOBODY ? 0 : id;
}

int run_dir_hand_over(const char *path, const struct lb_config *config)
{
	gid_t group = id_or_root(config->group);

	if (lchown(path, id_or_root(config->owner), group) < 0 ||
	    chmod(path, group ? 0660 : 0600) < 0)
		return fail("cannot hand over %s: %m", path);
	return 0;
}

bool run_dir_is_handed_over(const char *path, const struct lb_config *config)
{
	struct stat status;

	return lstat(path, &status) == 0 && status.st_uid == id_or_root(config->owner) &&
	       status.st_gid == id_or_root(config->group);
}

int run_dir_share_fifo(const char *path, const struct lb_config *config)
{
	struct stat status;

	/* A former owner may still have the old file open. */
	if (lstat(path, &status) == 0 &&
	    (!S_ISFIFO(status.st_mode) || (status.st_uid && status.st_uid != config->owner) ||
	     (status.st_gid && status.st_gid != config->group)))
		unlink(path);
	TRY(create_lock(path));
	return run_dir_hand_over(path, config);
}

int run_dir_share_policy_lock(int ifindex, const struct lb_config *config)
{
	struct phrase path;

	TRY(path_of(ifindex, "lock", &path));
	return run_dir_share_fifo(path.text, config);
}

int run_dir_note_clsact(int ifindex)
{
	struct phrase path;

	TRY(path_of(ifindex, "clsact", &path));
	if (mknod(path.text, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
		return fail("cannot create %s: %m", path.text);
	return 0;
}

bool run_dir_made_clsact(int ifindex)
{
	struct phrase path;

	return path_of(ifindex, "clsact", &path) == 0 && access(path.text, F_OK) == 0;
}

void run_dir_forget_clsact(int ifindex)
{
	struct phrase path;

	if (path_of(ifindex, "clsact", &path) == 0)
		unlink(path.text);
}

void run_dir_forget_every_clsact(uint64_t cookie)
{
	CLEANUP(globfree) glob_t notes = {0};

	glob(phrase_of(RUN_DIR "/%" PRIu64 "-*.clsact", cookie).text, 0, NULL, &notes);
	for (size_t i = 0; i < notes.gl_pathc; i++)
		unlink(notes.gl_pathv[i]);
}

void run_dir_forget(const char *key)
{
	unlink(phrase_of(RUN_DIR "/%s.lock", key).text);
	unlink(phrase_of(RUN_DIR "/%s.clsact", key).text);
	unlink(phrase_of(SAVE_REQUESTS "/%s", key).text);
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
			int type __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
	remove(path);
	return 0;
}

/* FTW_MOUNT would leave the files on an overlay, where they have another device than their folder.
 */
void directory_remove(const char *path)
{
	nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
