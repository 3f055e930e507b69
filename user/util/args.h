/* Every option of every command. Command lines and the lines of a policy file both come here. */
#pragma once

#include "rows/match.h"
#include "util/base.h"

enum option_id {
#define DEFINE_OPTION(id, name, value_name, help) OPT_##id,
#include "util/options.def"
#undef DEFINE_OPTION
	OPTION_IDS,
};

/* A bit for each option: OPTION(DEV) | OPTION(JSON). */
typedef unsigned __int128 option_set;

_Static_assert(OPTION_IDS <= 8 * sizeof(option_set), "a set has a bit for each option");

#define OPTION_BIT(id) ((option_set)1 << (id))
#define OPTION(name) OPTION_BIT(OPT_##name)

/* Every option from the first row of rows/match.h to --egress. */
#define OPT_FIRST_MATCH OPT_PROTO
#define OPTIONS_MATCH (2 * OPTION(EGRESS) - OPTION_BIT(OPT_FIRST_MATCH))

/* All that describe one limit. */
#define OPTIONS_LIMIT                                                                         \
	(OPTIONS_MATCH | OPTION(BURST) | OPTION(NAME) | OPTION(DRY_RUN) | OPTION(EXPIRE) |    \
	 OPTION(UNTIL) | OPTION(BAN) | OPTION(COUNT_DROPPED) | OPTION(DELAY) | OPTION(DROP) | \
	 OPTION(SHARED) | OPTION(UNDER) | OPTION(MIN) | OPTION(OVERHEAD) | OPTION(MIN_FRAME))

#define OPTIONS_SET_RATE (OPTIONS_LIMIT | OPTION(FOR) | OPTION(EACH) | OPTION(LABEL))

struct option_spec {
	const char *name;
	const char *value_name; /* NULL for a flag */
	const char *help;
};

extern const struct option_spec option_specs[OPTION_IDS];

#define ARGS_LINE_WORDS 8
#define ARGS_ANY_NUMBER SIZE_MAX

/* The strings are those of the argv that was parsed. */
struct args {
	const char *value[OPTION_IDS]; /* NULL if it was not given; "" for a flag that was */
	option_set given;
	const char *command; /* the first word that is no option; may be NULL */
	const char **words;  /* the others */
	size_t word_count;
	const char *fault; /* why a command line was refused, if its command runs all the same */
	const char *line_words[ARGS_LINE_WORDS]; /* where line_parse() keeps them */
};

/* Skips argv[0], and refuses options that are unknown, shortened or repeated. It moves the words to
 * the front of argv. After a refusal, which is that of the first fault, `args` has all that could
 * be read. */
int args_parse_command_line(int argc, char **argv, struct args *args);
/* The same for one line of a policy, which it splits into words as a shell would, but with nothing
 * expanded. `args` points into `line`. A line without a command gives a NULL one. */
int line_parse(char *line, struct args *args);
/* Where the backslash is that continues the line on the next one, or NULL. */
char *line_find_continuation(char *line);

/* Refuses options outside `accepted`, and words past `max_words`. */
int args_check(const struct args *args, option_set accepted, size_t max_words);

/* The name of the first of `options` that was given, or NULL. */
const char *args_first_of(const struct args *args, option_set options);

static inline bool args_name_customer(const struct args *args)
{
	return args->value[OPT_FOR] || args->value[OPT_LABEL];
}

/* Refuses if both were given. */
int args_exclude(const struct args *args, enum option_id one, enum option_id other);

/* Refuses if `option` was given without `needed`. */
int args_require(const struct args *args, enum option_id option, enum option_id needed);

/* Appends " --name value" to the string in `text`. `value` is NULL for a flag. */
void args_append(char *text, size_t size, enum option_id option, const char *value);
