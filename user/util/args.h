/* Every option of every command. Command lines and the lines of a policy file both come here. */
#pragma once

#include "util/base.h"

/* In the order in which help lists them. */
enum option_id {
	OPT_MODE,
	OPT_FLOWS,
	OPT_OWNER,
	OPT_GROUP,
	OPT_CONFIG,
	OPT_SHAPE,
	OPT_QUEUE,
	OPT_HORIZON,

	OPT_ARRIVALS,
	OPT_SIZE,
	OPT_PCAP,
	OPT_LOCAL,
	OPT_MTU,
	OPT_SUGGEST,
	OPT_SVG,

	OPT_FROM,
	OPT_TO,
	OPT_PROTO,
	OPT_SPORT,
	OPT_DPORT,
	OPT_SYN,
	OPT_FRAGMENTS,
	OPT_VLAN,
	OPT_DSCP,
	OPT_INGRESS,
	OPT_EGRESS,

	OPT_BURST,
	OPT_NAME,
	OPT_FOR,
	OPT_EACH,
	OPT_DRY_RUN,
	OPT_EXPIRE,
	OPT_UNTIL,
	OPT_BAN,
	OPT_DELAY,
	OPT_DROP,
	OPT_SHARED,

	OPT_CHECK,
	OPT_NO_SSH_GUARD,

	OPT_TOP,
	OPT_WATCH,
	OPT_INTERVAL,
	OPT_COUNT,
	OPT_RESET,
	OPT_WRITE,
	OPT_LISTEN,

	OPT_REDIS,
	OPT_NODE,
	OPT_PASSWORD_FILE,

	OPT_JSON,
	OPT_DEV,
	OPT_NETNS,
	OPT_VERBOSE,
	OPT_HELP,
	OPT_VERSION,

	OPTION_IDS,
};

/* A set of options is a uint64_t: OPTION(DEV) | OPTION(JSON). */
#define OPTION_BIT(id) (UINT64_C(1) << (id))
#define OPTION(name) OPTION_BIT(OPT_##name)

#define OPTIONS_MATCH                                                                              \
	(OPTION(FROM) | OPTION(TO) | OPTION(PROTO) | OPTION(SPORT) | OPTION(DPORT) | OPTION(SYN) | \
	 OPTION(FRAGMENTS) | OPTION(VLAN) | OPTION(DSCP) | OPTION(INGRESS) | OPTION(EGRESS))

/* All that describe one limit. */
#define OPTIONS_LIMIT                                                                      \
	(OPTIONS_MATCH | OPTION(BURST) | OPTION(NAME) | OPTION(DRY_RUN) | OPTION(EXPIRE) | \
	 OPTION(UNTIL) | OPTION(BAN) | OPTION(DELAY) | OPTION(DROP) | OPTION(SHARED))

#define OPTIONS_SET_RATE (OPTIONS_LIMIT | OPTION(FOR) | OPTION(EACH))

struct option_spec {
	const char *name;
	const char *value_name; /* NULL for a flag */
	const char *help;
};

extern const struct option_spec option_specs[OPTION_IDS];

#define ARGS_MAX_WORDS 8

/* The strings are those of the argv that was parsed. */
struct args {
	const char *value[OPTION_IDS]; /* NULL if it was not given; "" for a flag that was */
	uint64_t given;
	const char *command;		   /* the first word that is no option; may be NULL */
	const char *words[ARGS_MAX_WORDS]; /* the others */
	size_t word_count;
};

/* Skips argv[0]. Refuses options that are unknown, shortened or repeated. */
int args_parse(int argc, char *const *argv, struct args *args);

/* Refuses options outside `accepted`, and words past `max_words`. */
int args_check(const struct args *args, uint64_t accepted, size_t max_words);

/* The name of the first of `options` that was given, or NULL. */
const char *args_first_of(const struct args *args, uint64_t options);

/* Refuses if both were given. */
int args_exclude(const struct args *args, enum option_id one, enum option_id other);

/* Refuses if `option` was given without `needed`. */
int args_require(const struct args *args, enum option_id option, enum option_id needed);

/* Appends " --name value" to the string in `text`. `value` is NULL for a flag. */
void args_append(char *text, size_t size, enum option_id option, const char *value);
