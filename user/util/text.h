/* Building text in a fixed buffer, and showing text that came from outside. */
#pragma once

#include "util/base.h"

#include <limits.h>
#include <locale.h>

/* A short value as text. Returned by value, so `rate_text(&rate).text` can go into a printf. */
struct phrase {
	char text[96];
};

__attribute__((format(printf, 1, 2))) struct phrase phrase_of(const char *format, ...);

struct path {
	char text[PATH_MAX];
};

__attribute__((format(printf, 1, 2))) struct path path_printf(const char *format, ...);

/* "1 limit", "2 limits". */
struct phrase text_count(size_t count, const char *one, const char *several);

/* Whether a path, which may be NULL, is "-". */
bool is_standard_stream(const char *path);

/* Adds to the string in `text`, and cuts what does not fit in `size` bytes. */
__attribute__((format(printf, 3, 4))) void text_append(char *text, size_t size, const char *format,
						       ...);

/* Writes the number in decimal, and returns the end as stpcpy() does. For what is printed a million
 * times, where printf would take most of the time. */
char *text_put_count(char *text, uint64_t count);

/* A copy, for the caller to free, with \xNN for each byte that a terminal would not simply show. */
char *text_harmless(const char *text);
/* For uselocale(), while text is made for a format that is UTF-8 whatever the user's locale is. */
locale_t text_utf8_locale(void);

/* The index of `word` among `choices`, in any letter case, or -1. NULL choices are skipped. */
int text_choice(const char *word, const char *const *choices, size_t count);

/* Cuts the next item off a comma-separated list, without the spaces around it. `*list` becomes NULL
 * after the last. An item that is too long is cut short. */
struct phrase text_next_item(const char **list);

/* FNV-1a. It is part of stored names, so it never changes. Chain calls through `hash`. */
#define TEXT_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t text_hash(uint64_t hash, const void *bytes, size_t size);
