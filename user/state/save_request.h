/* An owner cannot write the state to disk, and asks for it instead. Each stored attachment has a
 * FIFO in SAVE_REQUESTS that only its owners can open. lbctl-save.path makes and watches that
 * folder, and runs `lbctl save --refresh` when one is opened for writing and closed. */
#pragma once

#include "state/find/attachment.h"

/* As root: lets the owners ask, if there is anybody to ask. */
int save_request_allow(const struct attachment *attachment);

/* Fails if no unit has ever listened. */
int save_request_check(const struct attachment *attachment);
void save_request_send(const struct attachment *attachment);
/* Asks until the reading of usage with that serial is on disk. */
int save_request_await(struct attachment *attachment, uint64_t serial);
