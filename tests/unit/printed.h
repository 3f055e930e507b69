/* What a report prints, as a string. */
#pragma once

#include <stdio.h>
#include <string.h>

static char printed_text[1 << 16];

/* `call` prints to `out`. The text is valid until the next use. */
#define PRINTED(call)                                                          \
	({                                                                     \
		FILE *out = fmemopen(printed_text, sizeof(printed_text), "w"); \
		printed_text[0] = '\0';                                        \
		call;                                                          \
		fclose(out);                                                   \
		printed_text;                                                  \
	})

#define assert_contains(text, part)                                  \
	do {                                                         \
		const char *whole_ = (text);                         \
		if (!strstr(whole_, (part)))                         \
			fail_msg("no '%s' in:\n%s", (part), whole_); \
	} while (0)
