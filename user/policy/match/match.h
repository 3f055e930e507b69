/* Which packets a limit or an allow is about. */
#pragma once

#include "policy/match/match_table.h"

/* "ingress" or "egress". */
const char *direction_name(enum lb_direction direction);

/* Reads OPTIONS_MATCH. Equal matches come out equal byte for byte. An option that tests the TCP or
 * ICMP header sets the protocol too. */
int match_from_args(const struct args *args, struct match *match);
/* `side` is OPT_FROM or OPT_TO. */
struct match match_of_prefix(const struct prefix *prefix, enum option_id side, uint8_t direction);
/* Takes an option out. The rest can be judged and printed, but not compiled. */
void match_drop(struct match *match, enum option_id option);

/* Each option that would give the match, in a fixed order. `value` is NULL for a flag. */
typedef void match_visitor(void *context, enum option_id option, const char *value);
void match_visit(const struct match *match, match_visitor *visit, void *context);
/* Whether the value that the visitor gets for this option is one decimal number. */
bool match_value_is_number(enum option_id option);

/* Appends " --from 192.0.2.0/24 --dport 53" to the string in `text`. */
void match_append_options(const struct match *match, char *text, size_t size);
/* Appends ":from=192.0.2.0/24:dport=53". */
void match_append_name(const struct match *match, char *text, size_t size);

bool match_equal(const struct match *one, const struct match *other);

/* Whether it tests nothing but, perhaps, the direction. */
bool match_is_empty(const struct match *match);
/* Whether it tests no more than that and match->prefixes[0], with --from or --to. */
bool match_is_one_prefix(const struct match *match);

/* The prefix that the address must lie in, if that is all that it asks of the address, or NULL. */
const struct prefix *match_lone_prefix(const struct match *match, enum lb_field address);
/* The name of the list that the row's option was given, or NULL. */
const char *match_list_of(const struct match *match, const struct match_row *row);
/* Whether it names that list, or any list if `name` is NULL. */
bool match_names_list(const struct match *match, const char *name);
/* How many of its prefixes are negated, or are one of several for an address. The datapath has room
 * for only so many of those. */
size_t match_listed_prefixes(const struct match *match);
/* Refuses more than there is room for in all the "limits", or all the "allows". */
int match_check_listed_prefixes(const char *rules, size_t count);
