#include "util/args.h"

#include "util/error.h"
#include "util/text.h"
#include "util/text_file.h"

#include <getopt.h>
#include <string.h>

/* Words come back in their place, and getopt prints nothing. */
#define GETOPT_STYLE "-:"
#define GETOPT_WORD 1
#define GETOPT_FIRST_ID 256

const struct option_spec option_specs[OPTION_IDS] = {
#define DEFINE_OPTION(id, name, value_name, help) {name, value_name, help},
#include "util/options.def"
#undef DEFINE_OPTION
};

static const struct option *getopt_table(void)
{
	static struct option table[OPTION_IDS + 1];

	if (table[0].name)
		return table;
	for (int id = 0; id < OPTION_IDS; id++)
		table[id] = (struct option){
			.name = option_specs[id].name,
			.has_arg = option_specs[id].value_name ? required_argument : no_argument,
			.val = GETOPT_FIRST_ID + id,
		};
	return table;
}

/* What other tools call our options. */
static const struct {
	const char *name;
	enum option_id id;
} foreign_names[] = {
	{"i", OPT_DEV},		 {"interface", OPT_DEV},  {"device", OPT_DEV},	{"n", OPT_NETNS},
	{"j", OPT_JSON},	 {"src", OPT_FROM},	  {"source", OPT_FROM}, {"dst", OPT_TO},
	{"destination", OPT_TO}, {"protocol", OPT_PROTO}, {"port", OPT_DPORT},
};

/* The option that an unknown one may stand for, or NULL. */
static const char *guess_option(const char *token)
{
	const char *name = token + strspn(token, "-");
	size_t length = strcspn(name, "=");

	for (size_t i = 0; i < COUNT_OF(foreign_names); i++)
		if (strlen(foreign_names[i].name) == length &&
		    strncasecmp(name, foreign_names[i].name, length) == 0)
			return option_specs[foreign_names[i].id].name;
	for (int id = 0; length > 1 && id < OPTION_IDS; id++)
		if (strncasecmp(name, option_specs[id].name, length) == 0)
			return option_specs[id].name;
	return NULL;
}

static int refuse_unknown(const char *token)
{
	const char *guess = guess_option(token);

	if (guess)
		return refuse("unknown option '%.80s'; did you mean --%s?", token, guess);
	return refuse("unknown option '%.80s'; --help lists the options", token);
}

/* getopt takes any abbreviation, and a script that used one would break on the next new option. */
static bool is_spelled_out(const char *token, const char *name)
{
	size_t length = strlen(name);

	return strncmp(token + 2, name, length) == 0 && strchr("=", token[2 + length]);
}

static int add_option(struct args *args, int id, const char *value)
{
	const struct option_spec *spec = &option_specs[id];

	if (spec->value_name && (!value || !*value || strncmp(value, "--", 2) == 0))
		return refuse("--%s needs a value: --%s %s", spec->name, spec->name,
			      spec->value_name);
	if (args->value[id])
		return refuse("--%s is given twice; give it once", spec->name);
	args->value[id] = spec->value_name ? value : "";
	args->given |= OPTION_BIT(id);
	return 0;
}

static int add_word(struct args *args, const char *word)
{
	if (!args->command)
		args->command = word;
	else if (args->words != args->line_words || args->word_count < ARGS_LINE_WORDS)
		args->words[args->word_count++] = word;
	else
		return refuse("unexpected '%.80s': too many arguments", word);
	return 0;
}

static int add_token(struct args *args, int code, const char *token)
{
	int id = (code < GETOPT_FIRST_ID ? optopt : code) - GETOPT_FIRST_ID;

	if (code == GETOPT_WORD)
		return add_word(args, token);
	if (strcmp(token, "-h") == 0)
		return add_option(args, OPT_HELP, NULL);
	if (id < 0 || !is_spelled_out(token, option_specs[id].name))
		return refuse_unknown(token);
	if (code == '?')
		return refuse("--%s takes no value", option_specs[id].name);
	return add_option(args, id, code == ':' ? NULL : optarg);
}

static bool ends_in_comma(const char *token)
{
	return *token && token[strlen(token) - 1] == ',';
}

/* Reads the option or word at argv[next], and leaves optind after it. */
static int parse_next(int argc, char *const *argv, int next, struct args *args)
{
	int code = getopt_long(argc, argv, GETOPT_STYLE, getopt_table(), NULL);

	if (code == -1) {
		while (optind < argc)
			TRY(add_word(args, argv[optind++]));
		return 0;
	}
	if (code == GETOPT_WORD && next > 1 && ends_in_comma(argv[next - 1]))
		return refuse(
			"'%.80s %.80s' has a space after its comma; write lists without spaces",
			argv[next - 1], argv[next]);
	return add_token(args, code, argv[next]);
}

static int parse(int argc, char *const *argv, const char **words, struct args *args)
{
	AUTO_FREE char *first_fault = NULL;

	*args = (struct args){.words = words};
	optind = 0;
	for (int next = 1; next < argc; next = optind)
		if (parse_next(argc, argv, next, args) < 0 && !first_fault)
			first_fault = error_save();
	return first_fault ? refuse("%s", first_fault) : 0;
}

/* A word never moves to a place that is still to be read, since the command comes before it. */
int args_parse_command_line(int argc, char **argv, struct args *args)
{
	return parse(argc, argv, (const char **)argv + 1, args);
}

const char *args_first_of(const struct args *args, option_set options)
{
	for (int id = 0; (args->given & options) && id < OPTION_IDS; id++)
		if (args->given & options & OPTION_BIT(id))
			return option_specs[id].name;
	return NULL;
}

int args_check(const struct args *args, option_set accepted, size_t max_words)
{
	const char *stray = args_first_of(args, ~accepted);

	if (stray)
		return refuse("%s does not take --%s; see 'lbctl help %s'", args->command, stray,
			      args->command);
	if (args->word_count > max_words)
		return refuse("unexpected '%.80s'; see 'lbctl help %s'", args->words[max_words],
			      args->command);
	return 0;
}

int args_exclude(const struct args *args, enum option_id one, enum option_id other)
{
	if (args->value[one] && args->value[other])
		return refuse("--%s and --%s do not go together; give one of them",
			      option_specs[one].name, option_specs[other].name);
	return 0;
}

int args_require(const struct args *args, enum option_id option, enum option_id needed)
{
	if (args->value[option] && !args->value[needed])
		return refuse("--%s needs --%s", option_specs[option].name,
			      option_specs[needed].name);
	return 0;
}

void args_append(char *text, size_t size, enum option_id option, const char *value)
{
	text_append(text, size, " --%s%s%s", option_specs[option].name, value ? " " : "",
		    value ?: "");
}

#define MOST_WORDS (2 * OPTION_IDS)

/* Unquotes the word at `*cursor` where it lies, and moves on to the next. */
static int take_word(char **cursor)
{
	char *from = *cursor, *to = *cursor;
	char quote = 0;

	for (; *from && (quote || text_skip_blanks(from) == from); from++) {
		if (*from == quote)
			quote = 0;
		else if (!quote && (*from == '"' || *from == '\''))
			quote = *from;
		else if (*from == '\\' && quote != '\'' && !*++from)
			return refuse("the line ends in a backslash, and nothing follows it");
		else
			*to++ = *from;
	}
	if (quote)
		return refuse("a %c quote is not closed", quote);
	*cursor = text_skip_blanks(from);
	*to = '\0';
	return 0;
}

int line_parse(char *line, struct args *args)
{
	char *words[MOST_WORDS + 1] = {line};
	int count = 1;

	for (char *cursor = text_skip_blanks(line); *cursor && *cursor != '#';) {
		char *word = cursor;

		if (count == MOST_WORDS)
			return refuse("too many words for one command");
		TRY(take_word(&cursor));
		if (count > 1 || (strcasecmp(word, "sudo") != 0 && strcasecmp(word, "lbctl") != 0))
			words[count++] = word;
	}
	return parse(count, words, args->line_words, args);
}

char *line_find_continuation(char *line)
{
	bool begins_word = true;
	char quote = 0;

	if (!strchr(line, '\\'))
		return NULL;
	for (char *next = line; *next && (quote || !begins_word || *next != '#'); next++) {
		begins_word = text_skip_blanks(next) != next;
		if (*next == quote)
			quote = 0;
		else if (!quote && (*next == '"' || *next == '\''))
			quote = *next;
		else if (*next == '\\' && quote != '\'' && !*text_skip_blanks(++next))
			return next - 1;
	}
	return NULL;
}
