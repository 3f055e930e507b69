/* One line of a policy, split into words as a shell would, but with nothing expanded. */
#pragma once

#include "util/args.h"

/* Works in place, and `args` points into `line`. A line without a command gives a NULL one. */
int line_parse(char *line, struct args *args);

/* Where the backslash is that continues the line on the next one, or NULL. */
char *line_find_continuation(char *line);
