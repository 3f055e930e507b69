#include "kernel/netns.h"

#include "util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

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

bool netns_mounts_last(void)
{
	struct stat ours, inits;

	return stat("/sys", &ours) < 0 || stat("/proc/1/root/sys", &inits) < 0 ||
	       ours.st_dev == inits.st_dev;
}
