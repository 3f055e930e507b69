/* A command. Each is defined in the file of its name, and listed in commands.def. */
#pragma once

#include "policy/value/prefix.h"
#include "report/format/json.h"
#include "state/change.h"
#include "util/args.h"
#include "util/error.h"

/* Every command takes these, and main() deals with them. */
#define OPTIONS_GLOBAL (OPTION(NETNS) | OPTION(VERBOSE) | OPTION(HELP))

struct command {
	const char *name;
	const char *summary;	   /* one line, in lower case, without a full stop */
	const char *usage;	   /* what follows "lbctl NAME "; may have several lines */
	const char *details;	   /* optional lines for its help */
	const char *example;	   /* whole command lines */
	option_set options;	   /* besides OPTIONS_GLOBAL */
	option_set common_options; /* those of them that its help lists first */
	/* For an option that has another meaning here than util/options.def gives. */
	const char *option_help[OPTION_IDS];
	size_t min_words, max_words;
	/* If one of these is given, it runs even with a faulty command line: see args.fault. */
	option_set lenient_options;

	/* 0, or an enum error, whose message main() prints. */
	int (*run)(const struct args *args);
};

#define DEFINE_COMMAND(name, task) extern const struct command command_##name;
#include "cmd/common/commands.def"
#undef DEFINE_COMMAND

/* Whether a command line has the shape that its command declares. Call it in the namespace that the
 * command works in: it looks for interfaces among the words. */
int synopsis_check(const struct command *command, const struct args *args);

/* For a word that the command has no use for: refuses it, with the remedy, if it
 * is an interface. */
int synopsis_check_word(const struct command *command, const struct args *args, const char *word);

/* Refuses with the fault and the first line of the usage. */
int synopsis_refuse(const struct command *command, const char *fault);

/* The PREFIX... of ban and unban. A word may hold several, with commas between. They come out
 * sorted, and without repeats. */
int prefix_words_parse(const struct command *command, const struct args *args, bool takes_macs,
		       struct prefixes *prefixes);

/* The only one, or "3 prefixes". */
struct phrase prefix_words_text(const struct prefixes *prefixes);

/* The attachment that --dev picks, with its policy read under the writers' lock. Start with {0}.
 * End the change before printing, so that a slow reader holds up no other command. */
struct opened {
	struct attachment *attachment;
	struct change *change;
};

int command_open(const struct args *args, struct opened *opened);
void command_close(struct opened *opened);
#define AUTO_OPENED CLEANUP(command_close)

/* Takes a document that json_outcome() began, and prints it under --json. Otherwise it says
 * "unchanged" if that is so. Returns whether the caller is still to say what has changed. */
bool command_report(const struct args *args, json_object *outcome);

/* These three are in cmd/help.c, and work from commands.def. */

int command_find(const char *name, const struct command **command);

void help_print_overview(FILE *out);
void help_print_command(const struct command *command);
