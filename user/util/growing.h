/* Arrays that grow: `struct numbers GROWING(int);` declares one, and {0} is an empty one. */
#pragma once

#include "util/base.h"

#define GROWING(type)                    \
	{                                \
		__typeof__(type) *items; \
		size_t count, capacity;  \
	}

/* The pointer to the items comes first, so this frees them. */
#define AUTO_GROWING CLEANUP(free_pointer)

#define APPEND(array, ...)                                                          \
	do {                                                                        \
		__typeof__(array) array_ = (array);                                 \
                                                                                    \
		if (array_->count == array_->capacity) {                            \
			array_->capacity = 2 * array_->capacity + 16;               \
			array_->items = reallocate(array_->items, array_->capacity, \
						   sizeof(*array_->items));         \
		}                                                                   \
		array_->items[array_->count] = (__VA_ARGS__);                       \
		array_->count++;                                                    \
	} while (0)

#define SORT(array, compare)                                                                     \
	do {                                                                                     \
		if ((array)->count)                                                              \
			qsort((array)->items, (array)->count, sizeof(*(array)->items), compare); \
	} while (0)

/* The item of a sorted array that compares equal to `*key`, or NULL. */
#define FIND(array, key, compare)                                                                 \
	((array)->count                                                                           \
		 ? bsearch(key, (array)->items, (array)->count, sizeof(*(array)->items), compare) \
		 : NULL)

/* Of items that compare equal, one stays. */
#define SORT_DISTINCT(array, compare)                                                            \
	do {                                                                                     \
		size_t kept_ = 0;                                                                \
                                                                                                 \
		SORT(array, compare);                                                            \
		for (size_t at_ = 0; at_ < (array)->count; at_++)                                \
			if (!kept_ || compare(&(array)->items[kept_ - 1], &(array)->items[at_])) \
				(array)->items[kept_++] = (array)->items[at_];                   \
		(array)->count = kept_;                                                          \
	} while (0)
