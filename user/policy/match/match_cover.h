/* Compares the sets of packets that matches accept. Named lists are taken to hold anything, so an
 * answer errs towards "they meet" and "it does not cover". */
#pragma once

#include "policy/value/prefix.h"

/* The packets from one prefix to another of the same family. */
struct ends {
	struct prefix of[2]; /* by LB_FIELD_SRC and LB_FIELD_DST */
};

/* All packets of the prefix's family that have an address of it at that end. */
struct ends ends_with(enum lb_field end, const struct prefix *prefix);
struct ends ends_of_family(enum lb_family family);

/* The prefixes of its --from or --to; without any, all of each family. */
void match_end_prefixes(const struct match *match, enum lb_field end, struct prefix_list *list);

/* Whether it accepts some packet between those ends. */
bool match_meets(const struct match *match, const struct ends *ends);

/* Whether `outer` accepts every packet that `inner` does. */
bool match_covers(const struct match *outer, const struct match *inner);
/* The same for an allow, with its replies, and for the packets between those ends alone. */
bool match_allow_covers(const struct match *allow, const struct match *inner,
			const struct ends *ends);
