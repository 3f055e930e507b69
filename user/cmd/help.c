#include "cmd/common/command.h"

#include "util/text.h"

#include <string.h>

/* A misspelt command is taken for the first that begins with the same three letters. */
#define TELLING_LETTERS 3

static const struct {
	const struct command *command;
	const char *task; /* the title of the group that it begins, or NULL */
} commands[] = {
#define DEFINE_COMMAND(name, task) {&command_##name, task},
#include "cmd/common/commands.def"
#undef DEFINE_COMMAND
};

/* Help lists an option that is in none of these first, as one of the command's own. */
static const struct {
	const char *title;
	option_set options;
} option_groups[] = {
	{"Traffic to read",
	 OPTION(ARRIVALS) | OPTION(SIZE) | OPTION(PCAP) | OPTION(LOCAL) | OPTION(MTU)},
	{"Which packets", OPTIONS_MATCH},
	{"Trials and bans",
	 OPTION(DRY_RUN) | OPTION(EXPIRE) | OPTION(UNTIL) | OPTION(BAN) | OPTION(COUNT_DROPPED)},
	{"Shaping", OPTION(SHAPE) | OPTION(QUEUE) | OPTION(HORIZON) | OPTION(DELAY) | OPTION(DROP) |
			    OPTION(OVERHEAD) | OPTION(MIN_FRAME)},
	{"Customers", OPTION(FOR) | OPTION(EACH) | OPTION(LABEL)},
	{"Sharing a rate", OPTION(UNDER) | OPTION(MIN) | OPTION(SHARED)},
	{"General options",
	 OPTIONS_GLOBAL | OPTION(NO_SSH_GUARD) | OPTION(JSON) | OPTION(DEV) | OPTION(VERSION)},
};

int command_find(const char *name, const struct command **command)
{
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strcasecmp(commands[i].command->name, name) == 0) {
			*command = commands[i].command;
			return 0;
		}
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strncasecmp(commands[i].command->name, name, TELLING_LETTERS) == 0)
			return refuse("unknown command '%.80s'; did you mean %s?", name,
				      commands[i].command->name);
	return refuse("unknown command '%.80s'; 'lbctl help' lists the commands", name);
}

/* The caller has begun the first line. */
static void print_lines(const char *text, int indent)
{
	for (const char *end; (end = strchr(text, '\n')) && end[1]; text = end + 1)
		printf("%.*s\n%*s", (int)(end - text), text, indent, "");
	printf("%.*s\n", (int)strcspn(text, "\n"), text);
}

static void print_group(FILE *out, const struct command *command, const char *title,
			option_set options)
{
	if (options)
		fprintf(out, "\n%s:\n", title);
	for (int id = 0; id < OPTION_IDS; id++) {
		const struct option_spec *spec = &option_specs[id];

		if (options & OPTION_BIT(id))
			fprintf(out, "  %-22s %s\n",
				phrase_of("--%s %s", spec->name, spec->value_name ?: "").text,
				command->option_help[id] ?: spec->help);
	}
}

static void print_options(FILE *out, const struct command *command, option_set options)
{
	option_set own = options;

	for (size_t i = 0; i < COUNT_OF(option_groups); i++)
		own &= ~option_groups[i].options;
	print_group(out, command, "Options", own);
	for (size_t i = 0; i < COUNT_OF(option_groups); i++)
		print_group(out, command, option_groups[i].title,
			    options & option_groups[i].options);
}

void help_print_overview(FILE *out)
{
	fputs("Usage: lbctl COMMAND [ARGUMENT...] [OPTION...]\n\n"
	      "Limits the rate of packets on an interface, with a leaky bucket for each flow.\n",
	      out);
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (commands[i].task)
			fprintf(out, "\n%s:\n", commands[i].task);
		fprintf(out, "  %-13s %s\n", commands[i].command->name,
			commands[i].command->summary);
	}
	print_options(out, &command_help, OPTIONS_GLOBAL | OPTION(DEV) | OPTION(VERSION));
	fputs("\nExample:\n"
	      "  sudo lbctl attach eth0\n"
	      "  lbctl set-rate flow 5/s\n"
	      "  lbctl stats\n\n"
	      "'lbctl help COMMAND' tells more.\n",
	      out);
}

void help_print_command(const struct command *command)
{
	printf("lbctl %s: %s\n\n", command->name, command->summary);
	print_lines(command->usage, printf("Usage: lbctl %s ", command->name));
	if (command->details) {
		putchar('\n');
		print_lines(command->details, 0);
	}
	fputs("\nExample:\n  ", stdout);
	print_lines(command->example, 2);
	print_group(stdout, command, "Common options", command->common_options);
	print_options(stdout, command,
		      (command->options | OPTIONS_GLOBAL) & ~command->common_options);
}

static int run(const struct args *args)
{
	const struct command *command;

	if (!args->word_count) {
		help_print_overview(stdout);
		return 0;
	}
	TRY(command_find(args->words[0], &command));
	help_print_command(command);
	return 0;
}

const struct command command_help = {
	.name = "help",
	.summary = "list the commands, or explain one",
	.usage = "[COMMAND]",
	.example = "lbctl help set-rate",
	.max_words = 1,
	.run = run,
};
