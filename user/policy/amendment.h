/* What set-rate does to a customer on the command line. A line of a file says everything, but a
 * command changes what it names and keeps the rest. So each line that the command concerns is
 * completed from what the customer has now, and then set as a file would set it. */
#pragma once

#include "policy/customers.h"
#include "util/args.h"

/* Start with the first two. */
struct amendment {
	const struct args *args; /* with --for or --label */
	uint64_t wall_clock;
	struct prefix_rules plans;    /* the lasting lines that it concerns, whole */
	struct prefix_rules replaced; /* those, or for a boost, the boosts that it replaces */
	size_t done;
};

void amendment_free(struct amendment *amendment);

/* `given` is what the command itself says. It refuses a part of a customer without --force. */
int amendment_begin(struct amendment *amendment, const struct policy *policy,
		    const struct rate_request *given);

/* Makes the next line to set. Returns 1, or 0 after the last. */
int amendment_next(struct amendment *amendment, const struct policy *policy,
		   const struct rate_request *given, struct rate_request *line);
