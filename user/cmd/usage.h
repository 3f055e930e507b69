/* Whether a command line has the shape that its command declares. */
#pragma once

#include "cmd/command.h"

/* Call it in the namespace that the command works in: it looks for interfaces among the words. */
int usage_check(const struct command *command, const struct args *args);
