/* What set-rate does to a customer on the command line. A line of a file says everything, but a
 * command changes what it names and keeps the rest. So each line that the command concerns is
 * completed from what the customer has now, and then set as a file would set it. */
#pragma once

#include "policy/customers.h"
#include "util/args.h"

/* Set `args` and `wall_clock`, and leave the rest zero. */
struct amendment {
	const struct args *args; /* with --for or --label */
	uint64_t wall_clock;
	struct prefix_rules plans;    /* the lasting lines that it concerns, whole */
	struct prefix_rules replaced; /* those, or for a boost, the boosts that it replaces */
	size_t done;
};

void amendment_free(struct amendment *amendment);

/* `given` is what the command itself says. Without --force, it refuses a part of a customer,
 * and a further line for a label. */
int amendment_begin(struct amendment *amendment, const struct policy *policy,
		    const struct rate_request *given);

/* Makes the next line to set. Returns 1, or 0 after the last. */
int amendment_next(struct amendment *amendment, const struct policy *policy,
		   const struct rate_request *given, struct rate_request *line);

/* After the last. A rate of 0/s ends the customer's boosts. A boost that covered all of a
 * customer's addresses also covers those that the command adds. */
int amendment_update_boosts(struct amendment *amendment, struct policy *policy,
			    const struct rate_request *given);
