/* Help, and finding a command by name. Both work from commands.def. */
#pragma once

#include "cmd/common/command.h"

int command_find(const char *name, const struct command **command);

void help_print_overview(FILE *out);
void help_print_command(const struct command *command);
