#include "netlink/netns.h"

#include "netlink/netlink.h"
#include "util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/net_namespace.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* musl 1.2 lacks it. It is the same on amd64 and arm64. */
#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

int netns_enter(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/run/netns/%s", name);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (!name[0] || strchr(name, '/') || (fd < 0 && errno == ENOENT))
		return refuse("there is no network namespace '%s'; `ip netns` lists them", name);
	if (fd < 0 || setns(fd, CLONE_NEWNET) < 0)
		return fail("cannot enter the network namespace '%s': %m%s", name,
			    geteuid() ? "; --netns needs root" : "");
	return 0;
}

int netns_cookie(uint64_t *cookie)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(*cookie);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, cookie, &size) < 0)
		return fail("cannot identify the network namespace: %m; lbctl needs Linux 6.1");
	return 0;
}

static int on_id(const struct nlmsghdr *message, void *id)
{
	netlink_read(netlink_find(message, sizeof(struct rtgenmsg), NETNSA_NSID), id,
		     sizeof(int32_t));
	return MNL_CB_OK;
}

int netns_id(int netns, int32_t *id)
{
	const struct rtgenmsg fixed = {AF_UNSPEC};
	union netlink_request request;
	struct nlmsghdr *message = netlink_start(&request, RTM_GETNSID, 0, &fixed, sizeof(fixed));

	mnl_attr_put_u32(message, NETNSA_FD, (uint32_t)netns);
	*id = -1;
	if (netlink_exchange(message, on_id, id) < 0)
		return fail("cannot identify a network namespace: %s", error_message());
	return 0;
}

static bool is_among(ino_t inode, const ino_t *inodes, size_t count)
{
	while (count && inodes[count - 1] != inode)
		count--;
	return count;
}

/* It stays in the last namespace that it entered. */
static int ask_elsewhere(int (*question)(uint32_t), uint32_t argument)
{
	CLEANUP(globfree) glob_t paths = {0};
	size_t count = 0;
	int verdict = 0;

	glob("/run/netns/*", 0, NULL, &paths);
	glob("/proc/[0-9]*/ns/net", paths.gl_pathc ? GLOB_APPEND : 0, NULL, &paths);

	AUTO_FREE ino_t *asked = allocate(paths.gl_pathc, sizeof(*asked));

	for (size_t i = 0; i < paths.gl_pathc && verdict != 1; i++) {
		AUTO_CLOSE int fd = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);
		struct stat status = {0};

		if (fd < 0 ? errno == ENOENT || errno == ESRCH
			   : fstat(fd, &status) == 0 && is_among(status.st_ino, asked, count))
			continue;
		asked[count++] = status.st_ino;

		int answer = setns(fd, CLONE_NEWNET) < 0 ? -1 : question(argument);

		verdict = answer ? answer : verdict;
	}
	return verdict;
}

int netns_ask_all(int (*question)(uint32_t), uint32_t argument)
{
	int status;

	if (question(argument) == 1)
		return 1;

	pid_t child = fork();

	if (child == 0)
		_exit(ask_elsewhere(question, argument));
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
		return -1;
	return (int8_t)WEXITSTATUS(status);
}

bool netns_mounts_last(void)
{
	struct stat ours, inits;

	return stat("/sys", &ours) < 0 || stat("/proc/1/root/sys", &inits) < 0 ||
	       ours.st_dev == inits.st_dev;
}

/* The mount that holds the path is the one with the longest mount point, and of those the last. */
struct propagation netns_propagation_at(const char *path)
{
	FILE *mounts = fopen("/proc/self/mountinfo", "re");
	struct propagation found = {0};
	AUTO_FREE char *line = NULL;
	size_t size = 0, longest = 0;

	if (!mounts)
		return found;
	while (getline(&line, &size, mounts) > 0) {
		char point[64], tags[2][8] = {"", ""};

		if (sscanf(line, "%*s %*s %*s %*s %63s %*s %7[^0-9 ]%*[0-9] %7s", point, tags[0],
			   tags[1]) < 2)
			continue;

		const size_t length = strcmp(point, "/") == 0 ? 0 : strlen(point);

		if (length < longest || strncmp(point, path, length) != 0 ||
		    (path[length] && path[length] != '/'))
			continue;
		longest = length;
		found.sends = strcmp(tags[0], "shared:") == 0;
		found.receives = strcmp(tags[0], "master:") == 0 || strcmp(tags[1], "master:") == 0;
	}
	fclose(mounts);
	return found;
}

static bool is_same_file(const char *one, const char *other)
{
	struct stat first, second;

	return stat(one, &first) == 0 && stat(other, &second) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* Looking at process 1's namespace itself would take CAP_SYS_PTRACE, which the units do not have.
 * Each namespace has files of its own under net/. */
void netns_lasting_name(char name[NAME_MAX + 1])
{
	CLEANUP(globfree) glob_t named = {0};
	char boot[sizeof("01234567-89ab-cdef-0123-456789abcdef")] = "";
	uint64_t cookie = 0;

	*name = '\0';
	if (is_same_file("/proc/1/net/dev", "/proc/thread-self/net/dev"))
		return;
	glob("/run/netns/*", 0, NULL, &named);
	for (size_t i = 0; i < named.gl_pathc && !*name; i++)
		if (is_same_file(named.gl_pathv[i], "/proc/thread-self/ns/net"))
			snprintf(name, NAME_MAX + 1, "%s", strrchr(named.gl_pathv[i], '/') + 1);
	if (*name)
		return;

	AUTO_CLOSE int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);

	if (read(fd, boot, sizeof(boot) - 1) < 0 || netns_cookie(&cookie) < 0)
		*boot = '\0';
	snprintf(name, NAME_MAX + 1, "%s-%llu", boot, (unsigned long long)cookie);
}
