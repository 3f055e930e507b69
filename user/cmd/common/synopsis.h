/* Whether a command line has the shape that its command declares. */
#pragma once

#include "cmd/common/command.h"

/* Call it in the namespace that the command works in: it looks for interfaces among the words. */
int synopsis_check(const struct command *command, const struct args *args);

/* For a word that the command has no use for: refuses it, with the remedy, if it
 * is an interface. */
int synopsis_check_word(const struct command *command, const struct args *args, const char *word);

/* Refuses with the fault and the first line of the usage. */
int synopsis_refuse(const struct command *command, const char *fault);
