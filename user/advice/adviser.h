/* What the checks in this folder share. */
#pragma once

#include "advice/own_addresses.h"
#include "policy/policy.h"
#include "util/error.h"

struct advice GROWING(char *);

struct adviser {
	const struct policy *policy;
	struct own_addresses own;
	struct place place;
	struct advice *advice;
};

/* A statement by value, so that it can go into a printf. */
struct statement {
	char text[LB_STATEMENT_SIZE];
};

__attribute__((format(printf, 2, 3))) void advise(struct adviser *adviser, const char *format, ...);
/* `meant` is a changed copy of `limit`. */
void advise_instead(struct adviser *adviser, const struct limit *limit, const char *fault,
		    struct limit meant);

/* The limit by itself: options and prefixes that have no effect, and matches that mislead. */
void check_line(struct adviser *adviser, const struct limit *limit);
/* Whether its key can have more than one value. */
void check_key(struct adviser *adviser, const struct limit *limit);
/* Whether the allows leave the limit any packets. */
int check_allows(struct adviser *adviser, const struct limit *limit);
/* Whether the other limits let it fill. */
void check_shadows(struct adviser *adviser, const struct limit *limit);

/* LB_FIELD_SRC or LB_FIELD_DST: where this machine's address is in the packets that it matches. */
enum lb_field local_end(const struct limit *limit);
