/* Allocation that cannot fail, cleanup attributes, and the clocks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* -1, 0 or 1, as qsort() wants it. */
#define ORDER(one, other) (((one) > (other)) - ((one) < (other)))

static inline int compare_uint64(const void *one, const void *other)
{
	return ORDER(*(const uint64_t *)one, *(const uint64_t *)other);
}

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)
#define SECONDS_PER_DAY UINT64_C(86400)

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_descriptor)

/* Moves a pointer out of a variable that has a cleanup attribute. */
#define TAKE(pointer)                                   \
	({                                              \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL;                       \
		taken_;                                 \
	})

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_descriptor(int *descriptor)
{
	if (*descriptor >= 0)
		close(*descriptor);
	*descriptor = -1;
}

static inline int take_descriptor(int *descriptor)
{
	int taken = *descriptor;

	*descriptor = -1;
	return taken;
}

/* Both end the program when memory runs out. allocate() zeroes. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
/* The same for what a library has allocated. */
void *allocated(void *memory) __attribute__((returns_nonnull));
/* Zeroed too, for a structure that starts on a cache line. */
void *allocate_aligned(size_t size) __attribute__((returns_nonnull));

/* From the kernel, for keys that nobody may guess. At most 256 bytes. */
void random_fill(void *bytes, size_t size);

/* For a command that builds one large thing after another. malloc would keep the memory of the
 * first, and the peaks would add up. */
void allocate_frugally(void);
/* Returns freed memory to the kernel. */
void allocate_give_back(void);

/* Nanoseconds. Times that the datapath shares come from kernel_clock_ns() instead. */
uint64_t clock_ns(clockid_t clock);

/* CLOCK_MONOTONIC as the kernel itself reads it, in nanoseconds. In a time namespace a
 * process sees that clock shifted, so every time that is stored in a map, or compared with
 * one, comes from here. */
uint64_t kernel_clock_ns(void);
