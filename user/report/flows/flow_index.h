/* Finds the flows of a list whose buckets hold some address of a prefix, without looking at all of
 * them for each prefix. */
#pragma once

#include "report/flows/flows.h"

/* Free it with AUTO_GROWING. */
struct flow_index GROWING(struct flow_index_entry);

int flow_index_make(const struct flow_list *list, const struct policy *policy,
		    struct flow_index *index);

/* Sets `chosen` for each such flow, by its place in the list. Returns whether there is one. */
int flow_index_choose(const struct flow_index *index, const struct flow_list *list,
		      const struct policy *policy, const struct prefix *prefix, bool *chosen);
