#include "util/process.h"

#include "util/text.h"

#include <signal.h>
#include <string.h>

static volatile sig_atomic_t requested;

static void request(int signal_number)
{
	requested = signal_number;
}

void stop_catch_signals(void)
{
	static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
	/* A second signal kills, in case the command is stuck on a full pipe. */
	const struct sigaction action = {.sa_handler = request,
					 .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
	struct sigaction before;

	for (size_t i = 0; i < COUNT_OF(signals); i++) {
		sigaction(signals[i], &action, &before);
		if (signals[i] == SIGHUP && before.sa_handler == SIG_IGN) /* nohup */
			sigaction(SIGHUP, &before, NULL);
	}
}

bool stop_requested(void)
{
	return requested;
}

void stop_nap(uint64_t nanoseconds)
{
	const struct timespec length = {(time_t)(nanoseconds / NS_PER_SECOND),
					(long)(nanoseconds % NS_PER_SECOND)};

	nanosleep(&length, NULL);
}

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
