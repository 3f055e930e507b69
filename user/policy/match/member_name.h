/* The names of a zone's interfaces, in `--on` and `--for`. A name is 16 bytes, as an IPv6 address
 * is, so it is kept as a prefix of a family of its own and goes wherever a prefix does. */
#pragma once

#include "policy/value/prefix.h"

#include <net/if.h>

struct prefix member_name_of(const char *name);

int member_names_parse(const char *what, const char *text, struct prefix_list *list);

/* Whether the match has no --on, or has that name in it. */
bool match_is_on(const struct match *match, const char *name);

/* Whether it is a name as member_name_of() makes them, and not what an owner wrote into a map. */
bool member_name_is_sound(const struct prefix *name);
