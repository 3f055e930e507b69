/* Help, and finding a command by name. Both work from the table that main() hands over. */
#pragma once

#include "cmd/command.h"

/* The table ends with NULL. */
void commands_register(const struct command *const *table);
int command_find(const char *name, const struct command **command);

void help_print_overview(FILE *out);
void help_print_command(const struct command *command);
