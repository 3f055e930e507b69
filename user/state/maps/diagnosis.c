#include "state/maps/diagnosis.h"

#include "util/base.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/version.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <xdp/libxdp.h>

/* libbpf has no other way to hand over a netlink error's text. */
#define KERNEL_SAYS "Kernel error message: "
/* Nor does libxdp tell a refused program from a refused attachment, but libbpf logs the first. */
#define OUR_PROGRAM "prog 'lbctl_"
#define VERIFIER_SAYS "BEGIN PROG LOAD LOG"

static bool is_verbose, was_refused;
static char kernel_said[256], missing_helper[64];

/* The verifier's words for it differ between releases. Every helper that lbctl calls is older than
 * Linux 6.1, so one that the kernel has no name for is a fault of the build. */
static void note_missing_helper(const char *log)
{
	static const char *const leads[] = {"unknown func ", "cannot use helper ", "invalid func "};

	for (size_t i = 0; i < COUNT_OF(leads); i++) {
		const char *lead = strstr(log, leads[i]);

		if (lead && !strstr(lead, "unknown#"))
			sscanf(lead + strlen(leads[i]), "%63[a-z0-9_#]", missing_helper);
	}
}

const char *library_log_missing_helper(void)
{
	return *missing_helper ? missing_helper : NULL;
}

__attribute__((format(printf, 2, 0))) static int on_message(bool is_debug, const char *format,
							    va_list arguments)
{
	char *message;

	if (is_debug || vasprintf(&message, format, arguments) < 0)
		return 0;

	const char *quote = strstr(message, KERNEL_SAYS);

	if (quote)
		sscanf(quote + strlen(KERNEL_SAYS), "%255[^\n]", kernel_said);
	if (strstr(message, OUR_PROGRAM) && strstr(message, VERIFIER_SAYS))
		was_refused = true;
	if (was_refused)
		note_missing_helper(message);
	if (is_verbose)
		complain_verbatim(message);
	free(message);
	return 0;
}

static int on_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return on_message(level == LIBBPF_DEBUG, format, arguments);
}

static int on_libxdp(enum libxdp_print_level level, const char *format, va_list arguments)
{
	return on_message(level == LIBXDP_DEBUG, format, arguments);
}

void library_log_set_up(bool verbose)
{
	is_verbose = verbose;
	libbpf_set_print(on_libbpf);
	libxdp_set_print(on_libxdp);
}

const char *library_log_reason(int error)
{
	static char reason[sizeof(kernel_said)];

	snprintf(reason, sizeof(reason), "%s", kernel_said[0] ? kernel_said : strerror(-error));
	kernel_said[0] = '\0';
	return reason;
}

bool library_log_take_refusal(void)
{
	bool result = was_refused;

	was_refused = false;
	return result;
}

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
