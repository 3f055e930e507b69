/* Warnings about a policy that is valid, but does not do what it seems to. Where there is a line
 * that was probably meant, a warning ends with it. No customer is read, so the cost does not grow
 * with their number. */
#pragma once

#include "advice/own_addresses.h"
#include "policy/policy.h"
#include "util/error.h"

struct advice GROWING(char *);

/* `dev` is the interface whose addresses count as this machine's, or NULL for every interface. */
int advice_gather(const struct policy *policy, const char *dev, struct advice *advice);
/* Leaves out the warnings that `known` has too. */
void advice_print_new(const struct advice *advice, const struct advice *known);
void advice_free(struct advice *advice);
#define AUTO_ADVICE CLEANUP(advice_free)

/* Gathers and prints all. */
int advice_give(const struct policy *policy, const char *dev);

/* The rest is what the checks in this folder share. */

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
