/* detach, and the clearing up after deleted interfaces. It can be killed at any step, and the next
 * attach or detach finishes or undoes that. */
#pragma once

#include "attach/keep.h"
#include "attach/target.h"
#include "state/find/attachment.h"

/* Detaches a lone interface or a whole zone, takes a member out of its zone, or forgets a deleted
 * interface. It works whatever the layout, and whatever the owner has written. Returns whether the
 * word named a zone. */
int detach_named(const char *word, struct keep keep);
int detach_zone(const char *name, struct keep keep);
/* Fails as detach_named() would if there is nothing of that name. */
int detach_check(const char *word);
/* 1 if there is something of that name to detach, and 0 if not. */
int detach_finds(const char *word, bool is_zone);

/* Forgets the deleted members of every zone, and unless `only_members`, the deleted lone interfaces
 * too. Returns how many there were. */
int detach_gone(bool only_members, struct keep keep);

/* The rest is for a caller that has its turn (state/find/run_dir.h). */

int detach_locked(int index, struct keep keep);
/* Those of that name, or all if it is NULL. Returns how many there were. `keep` is NULL if a
 * successor has their state. */
int detach_gone_alone(const char *dev, const struct keep *keep);
/* Has the policy follow deleted and renamed members, and frees all that the deleted ones held.
 * Returns how many those were. */
int detach_gone_members(struct attachment *zone);
/* At the end of each turn: removes what ended namespaces and killed commands left. */
void detach_tidy(void);
