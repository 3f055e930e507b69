/* The maps that have an entry for each parent, and for each labelled customer. */
#pragma once

#include "compile/parents.h"
#include "compile/snapshot.h"
#include "lb_usage.h"
#include "state/maps.h"

parent_state_reader usage_read_parent;

struct label_usage {
	uint64_t key;
	struct lb_label_entry stored;
	struct lb_usage counted; /* since the label was first used */
};

struct label_usages GROWING(struct label_usage);

/* By limit, and then by label. */
int usage_read(const struct maps *maps, struct label_usages *labels);
/* With the writers' lock held: starts each from what was read, and closes those of customers who
 * have left the policy. */
int usage_reset(const struct maps *maps, const struct policy *policy,
		const struct label_usages *labels);
