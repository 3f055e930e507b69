/* The network namespace that a command works in. */
#pragma once

#include "util/base.h"

/* One made by `ip netns add`. Mounts stay as they are. */
int netns_enter(const char *name);

/* Unlike its inode number, a namespace's cookie is never used again. */
int netns_cookie(uint64_t *cookie);

/* False under `ip netns exec`, whose own /sys, and whatever is mounted there, ends with it. */
bool netns_mounts_last(void);
