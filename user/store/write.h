/* The one writer of an attachment's state. */
#pragma once

#include "state/find/attachment.h"
#include "store/state.h"

/* Fills the maps of `roles`, a set of MAP_BITs, which are new and which no program uses yet. The
 * others stayed in place, and hold their part of the state already. Levels are left out.
 *
 * It does not ask whether the interface can enforce the policy, which attach plans for. The state
 * is left without its lists. */
int state_write(struct state *state, struct attachment *attachment, uint64_t roles);

/* These two are safe while packets flow. The counters replace those that were written before, and
 * the levels are added to those that are there. */
int state_write_counters(const struct state *state, struct attachment *attachment);
/* In a zone, the members have to have joined. It changes `levels`, which cannot be written
 * again. */
int state_write_levels(const struct state *state, struct levels *levels,
		       struct attachment *attachment);
