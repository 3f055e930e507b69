#include "util/environment.h"

#include "util/text.h"

#include <string.h>

#define MOST_ANCESTORS 32

/* What follows `key` in the first record of /proc/PID/FILE that begins with it. */
static char *find_record(long pid, const char *name, int delimiter, const char *key)
{
	FILE *file = fopen(phrase_of("/proc/%ld/%s", pid, name).text, "re");
	AUTO_FREE char *record = NULL;
	char *value = NULL;
	size_t size = 0;

	if (!file)
		return NULL;
	while (!value && getdelim(&record, &size, delimiter, file) > 0)
		if (strncmp(record, key, strlen(key)) == 0)
			value = strdup(record + strlen(key));
	fclose(file);
	return value;
}

static long parent_of(long pid)
{
	AUTO_FREE char *parent = find_record(pid, "status", '\n', "PPid:");

	return parent ? strtol(parent, NULL, 10) : 0;
}

char *environment_before_sudo(const char *name)
{
	const char *own = getenv(name);
	long pid = getenv("SUDO_UID") ? getppid() : 0;
	char *value = own ? strdup(own) : NULL;

	for (int i = 0; !value && pid > 0 && i < MOST_ANCESTORS; i++, pid = parent_of(pid))
		value = find_record(pid, "environ", '\0', phrase_of("%s=", name).text);
	return value;
}
