#include "util/base.h"

#include <err.h>
#include <malloc.h>
#include <string.h>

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
