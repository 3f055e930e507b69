#include "fleet/node.h"

#include "util/error.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"
#define NAMESPACE_PATH "/proc/self/ns/net"
#define BOOT_ID_DIGITS 13

static int find_instance(struct node *node)
{
	AUTO_CLOSE int file = open(BOOT_ID_PATH, O_RDONLY | O_CLOEXEC);
	char boot[BOOT_ID_DIGITS + 1] = "";
	struct stat namespace;

	if (file < 0 || read(file, boot, BOOT_ID_DIGITS) < 0)
		return fail("cannot read " BOOT_ID_PATH ", which tells hosts apart: %m");
	if (stat(NAMESPACE_PATH, &namespace) < 0)
		return fail("cannot read " NAMESPACE_PATH ", which tells hosts apart: %m");
	snprintf(node->instance, sizeof(node->instance), "%s-%lx", boot,
		 (unsigned long)namespace.st_ino);
	return 0;
}

int node_identify(const char *name, struct node *node)
{
	struct utsname system;

	if (name && (!*name || strlen(name) > NODE_LONGEST_NAME))
		return refuse("--node: a name has 1 to %d bytes", NODE_LONGEST_NAME);
	uname(&system);
	snprintf(node->name, sizeof(node->name), "%s", name ? name : system.nodename);
	return find_instance(node);
}
