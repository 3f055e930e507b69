/* One limit or allow: as a line of a policy file and back, and what follows from that line. */
#pragma once

#include "policy/value/limit.h"
#include "util/args.h"

/* "set-rate ..." and "allow ...", without a newline. Parsing the text gives the same value. */
void limit_format(const struct limit *limit, char text[LB_STATEMENT_SIZE]);
void allow_format(const struct match *match, char text[LB_STATEMENT_SIZE]);

/* Whether their statements are the same. */
bool limit_equal(const struct limit *one, const struct limit *other);

/* The text is untrusted: it need not end within LB_STATEMENT_SIZE bytes. */
int limit_parse(const char *text, struct limit *limit);
int allow_parse(const char *text, struct match *match);

/* Reads the words SCOPE RATE, and OPTIONS_LIMIT. --expire counts from `wall_clock`, which is
 * CLOCK_REALTIME. A limit's direction is never MATCH_INGRESS: that is the same as unstated. */
int limit_from_args(const struct args *args, uint64_t wall_clock, struct limit *limit);

/* Reads --expire or --until, as CLOCK_REALTIME nanoseconds. Without them it
 * leaves `until` alone. */
int expiry_from_args(const struct args *args, uint64_t wall_clock, uint64_t *until);

/* Whether its name is the one that it would have without --name. */
bool limit_has_canonical_name(const struct limit *limit);
void limit_canonical_name(const struct limit *limit, char name[LIMIT_NAME_SIZE]);

/* Whether it also covers the frames that are exempt from other limits, such as those that are not
 * IP. It still leaves them alone for a customer whose rate is in packets. */
bool limit_covers_every_frame(const struct limit *limit);

/* Whether it has one of the names that the CNI plugin gives its limits. */
bool limit_is_of_containers(const struct limit *limit);

const char *drop_policy_name(enum drop_policy drop);

/* Whether it asks sources to prove that they are real. Those on ingress do that have --drop fair
 * and can match a SYN or a DNS query, or have --ban and match only SYNs. A dry run sends nothing,
 * and takes every source for real. */
bool limit_asks_for_proof(const struct limit *limit);

/* Whether lbctl has an answer for some of the packets that it accepts. */
bool match_can_be_answered(const struct match *match);
