/* A lasting condition, which is logged when it begins or changes, and not every second. */
#pragma once

#include "util/base.h"

struct notice {
	char text[1024]; /* empty while all is well */
};

__attribute__((format(printf, 2, 3))) void notice_raise(struct notice *notice, const char *format,
							...);

/* Whether it had been raised. */
bool notice_clear(struct notice *notice);
