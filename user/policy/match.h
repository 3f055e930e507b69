/* Which packets a limit or an allow is about. */
#pragma once

#include "policy/limit.h"
#include "util/args.h"
#include "util/text.h"

/* "ingress" or "egress". */
const char *direction_name(enum lb_direction direction);
/* The direction of the packets that a match describes. */
enum lb_direction match_hook(const struct match *match);

/* For the protocol of one packet: 1 is "icmp" and 58 "icmpv6". */
struct phrase proto_describe(uint8_t proto);

/* Reads OPTIONS_MATCH. Equal matches come out equal byte for byte. --syn sets the protocol too. */
int match_from_args(const struct args *args, struct match *match);

/* Each option that would give the match, in a fixed order. `value` is NULL for a flag. */
typedef void match_visitor(void *context, enum option_id option, const char *value);
void match_visit(const struct match *match, match_visitor *visit, void *context);

/* Appends " --from 192.0.2.0/24 --dport 53" to the string in `text`. */
void match_append_options(const struct match *match, char *text, size_t size);
/* Appends ":from=192.0.2.0/24:dport=53". */
void match_append_name(const struct match *match, char *text, size_t size);

bool match_equal(const struct match *one, const struct match *other);

/* Whether it tests nothing but, perhaps, the direction. */
bool match_is_empty(const struct match *match);
