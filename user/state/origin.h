/* The record of lb_origin.h, in a live attachment. */
#pragma once

#include "state/find/attachment.h"

/* Points into the policy in force. To write there, hold the writers' lock, and do it after any
 * commit, since that carries the record over as it was when the change began. */
int origin_find(struct attachment *attachment, struct lb_origin **origin);

/* Adds a warning for each of the troubles. */
void origin_warn(const struct lb_origin *origin, struct snapshot *snapshot);
