/* The network namespace that a command works in. */
#pragma once

#include "util/base.h"

#include <limits.h>

/* One made by `ip netns add`. Mounts stay as they are. */
int netns_enter(const char *name);

/* Unlike its inode number, a namespace's cookie is never used again. */
int netns_cookie(uint64_t *cookie);

/* The number by which this namespace knows the one that `netns` is a descriptor of, or -1. */
int netns_id(int netns, int32_t *id);

/* Asks in this namespace, and then in each that has a name or a process, until the answer is 1.
 * Returns that, or 0, or -1 if some could not be asked. */
int netns_ask_all(int (*question)(uint32_t), uint32_t argument);

/* False under `ip netns exec`, whose own /sys, and whatever is mounted there, ends with it. */
bool netns_mounts_last(void);

/* systemd makes the host's mounts shared. A container's are neither shared nor fed from the
 * host's. */
struct propagation {
	bool sends;    /* what is mounted below it to other mount namespaces */
	bool receives; /* from a master, which does not see what is mounted here */
};

struct propagation netns_propagation_at(const char *path);

/* A name for this namespace that holds after a reboot: empty for that of process 1, or else what
 * `ip netns` calls it. One that is neither gets a name which no other will ever have. */
void netns_lasting_name(char name[NAME_MAX + 1]);
