/* A command. Each is defined in the file of its name, and listed in commands.def. */
#pragma once

#include "util/args.h"
#include "util/error.h"

/* Every command takes these, and main() deals with them. */
#define OPTIONS_GLOBAL (OPTION(NETNS) | OPTION(VERBOSE) | OPTION(HELP))

struct command {
	const char *name;
	const char *summary; /* one line, in lower case, without a full stop */
	const char *usage;   /* what follows "lbctl NAME "; may have several lines */
	const char *details; /* optional lines for its help */
	const char *example; /* whole command lines */
	option_set options;  /* besides OPTIONS_GLOBAL */
	size_t min_words, max_words;

	/* 0, or an enum error, whose message main() prints. */
	int (*run)(const struct args *args);
};

#define DEFINE_COMMAND(name, task) extern const struct command command_##name;
#include "cmd/common/commands.def"
#undef DEFINE_COMMAND
