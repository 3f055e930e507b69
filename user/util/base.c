#include "util/base.h"

#include <err.h>
#include <malloc.h>
#include <string.h>
#include <sys/stat.h>

void *allocated(void *memory)
{
	if (!memory)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

void *allocate(size_t count, size_t size)
{
	return allocated(calloc(MAX(count, 1), size));
}

void *allocate_aligned(size_t size)
{
	const size_t line = 64;

	return memset(allocated(aligned_alloc(line, roundup(size, line))), 0, size);
}

void *reallocate(void *old, size_t count, size_t size)
{
	return allocated(reallocarray(old, MAX(count, 1), size));
}

void random_fill(void *bytes, size_t size)
{
	if (getentropy(bytes, size) < 0)
		err(EXIT_FAILURE, "cannot get random numbers");
}

/* musl has neither of these calls, and does both by itself. */
void allocate_frugally(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, 256 << 10);
#endif
}

void allocate_give_back(void)
{
#ifdef __GLIBC__
	malloc_trim(0);
#endif
}

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* The kernel gives the machine's own time namespace this fixed inode number. */
#define INITIAL_TIME_NAMESPACE 0xEFFFFFFAU
#define OFFSETS "/proc/self/timens_offsets"

/* The offsets in /proc are those of this process's children. After `unshare --time` without a
 * fork, Linux 6.1 leaves the process itself outside, where they do not apply. */
static bool in_time_namespace(void)
{
	struct stat own;

	return stat("/proc/self/ns/time", &own) == 0 && own.st_ino != INITIAL_TIME_NAMESPACE;
}

/* The first line reads "monotonic SECONDS NANOSECONDS", and only the seconds can be negative. */
static int64_t read_offset(void)
{
	FILE *file = fopen(OFFSETS, "re");
	char line[128], *rest;

	if (!file || !fgets(line, sizeof(line), file))
		err(EXIT_FAILURE, "cannot read this time namespace's offset from " OFFSETS);
	fclose(file);

	int64_t seconds = strtoll(line + strcspn(line, " "), &rest, 10);

	return seconds * (int64_t)NS_PER_SECOND + strtoll(rest, NULL, 10);
}

uint64_t kernel_clock_ns(void)
{
	/* A namespace's offset cannot change once a process is in it. */
	static int64_t offset;
	static bool known;

	if (!known) {
		offset = in_time_namespace() ? read_offset() : 0;
		known = true;
	}
	return clock_ns(CLOCK_MONOTONIC) - (uint64_t)offset;
}
