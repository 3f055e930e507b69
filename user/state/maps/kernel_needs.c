#include "state/maps/kernel_needs.h"

#include "util/error.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/version.h>
#include <stdlib.h>
#include <sys/utsname.h>

unsigned int kernel_running(void)
{
	struct utsname system;
	char *minor;

	uname(&system);

	unsigned long major = strtoul(system.release, &minor, 10);

	return (unsigned int)KERNEL_VERSION(major, strtoul(minor + 1, NULL, 10), 0);
}

int kernel_check_bpf(void)
{
	uint32_t id;
	int error = bpf_prog_get_next_id(0, &id);

	if (error == -ENOSYS)
		return fail("this kernel has no bpf() system call; lbctl needs CONFIG_BPF_SYSCALL");
	if (error == -EPERM)
		return fail("this process may not use BPF; lbctl needs the host's own root, with "
			    "CAP_SYS_ADMIN and CAP_NET_ADMIN, which a container may lack");
	return 0;
}

int kernel_check_needs(void)
{
	const unsigned int running = kernel_running();

	TRY(kernel_check_bpf());
	if (running < KERNEL_VERSION(6, 1, 0))
		return fail("this is Linux %u.%u, and lbctl needs 6.1 or later", running >> 16,
			    running >> 8 & UINT8_MAX);
	return 0;
}
