/* Finds what another build of lbctl left in the kernel, and opens it for the state's reader. No
 * other folder knows a former layout, and each needs nothing here but its reader. */
#pragma once

#include "upgrade/layouts.h"

/* Looks in the programs on the hooks, and then in the pins. *former is NULL if there is nothing, or
 * only what a later layout made. What this build made counts only with `or_ours`. */
int old_attachment_open(int index, const char *name, bool or_ours, struct old_attachment **former);
/* The pins that a deleted interface left under that index, whichever build made them. */
int old_attachment_open_gone(int ifindex, struct old_attachment **former);
void old_attachment_close(struct old_attachment **former);
#define AUTO_OLD_ATTACHMENT CLEANUP(old_attachment_close)

/* Readies a flow table that stays in place for today's programs, which use `maps`. Call it before
 * the first of them is attached, and again with `is_alone` once the last former one has gone. */
int old_attachment_share_table(const struct old_attachment *former, const struct state *state,
			       struct maps *maps, bool is_alone);
