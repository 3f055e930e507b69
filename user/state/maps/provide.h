/* Makes the map entries that the datapath needs for each parent and each labelled customer. */
#pragma once

#include "compile/parents.h"
#include "state/maps/maps.h"

/* Refuses a policy whose new labels would not fit beside those that have counters. */
int provide_check_room(const struct maps *maps, const struct policy *policy);
/* Before a switch: adds the entries that the next policy needs, and keeps those that are there. */
int provide_entries(const struct maps *maps, const struct policy *policy,
		    const struct lb_policy *live);
/* After it: removes the parents that are gone. */
int provide_free_parents(const struct maps *maps, const struct lb_policy *live);

/* Readies the map of proofs for an image, and gives it the addresses that this host has now. */
int provide_proofs(struct maps *maps, const struct lb_policy *image);
/* Only gives it the addresses. `top` needs them to tell unsolicited packets, whatever the policy
 * is. */
int provide_own_addresses(struct maps *maps);
