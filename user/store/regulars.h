/* The regulars of --drop fair, from the maps into a state and back. The maps stamp a regular with
 * an age of the kernel's clock, which means nothing after a reboot. */
#pragma once

#include "state/maps/maps.h"
#include "store/state.h"

/* The state has its limits already. */
int regulars_read(struct maps *maps, struct state *state);
/* Into new maps, in which the state's policy is in force. */
int regulars_write(struct maps *maps, const struct state *state);
