/* The maps of each attachment, pinned for its owner. They are in a bpffs of our own, because
 * systemd closes /sys/fs/bpf to users, and elsewhere anybody can plant paths in it.
 *
 * The host cannot see what is mounted by a process with a mount namespace of its own, such as a
 * container runtime. That one makes a folder in /sys/fs/bpf, which they share, and root binds it
 * in place in whichever namespace it finds none. */
#pragma once

#include "state/hooks/hook_status.h"
#include "util/growing.h"

struct indexes GROWING(int);

/* A zone has a negative number in place of an interface's index. */
static inline bool index_is_of_zone(int ifindex)
{
	return ifindex < 0;
}

/* Mounts that bpffs if a mount would last. Returns whether there is one. */
bool pins_prepare(void);

/* Replaces an interface's pins, all at once. */
int pins_publish(int ifindex, const struct lb_about *about, struct maps *maps,
		 const struct hooks *hooks);

/* The same for a zone, which also has the two maps of its roll. */
#define PIN_ROLL "lb_roll"
#define PIN_MODES "lb_modes"
int pins_publish_zone(int zone, const struct lb_about *about, struct maps *maps, int roll,
		      int modes);

/* Pins that are not the owner's. Another user gets a descriptor to read from, at most. */
bool pins_add_roots(int ifindex, const char *name, int fd);
int pins_open_roots(int ifindex, const char *name);

/* Any user can tell. */
bool pins_exist(int ifindex);

/* Returns 1, or 0 if there are none. errno is EACCES after a failure for lack of permission. */
int pins_read_about(int ifindex, struct lb_about *about);
int pins_open_maps(int ifindex, struct maps *maps);
/* Returns the descriptor. */
int pins_open_map(int ifindex, const char *name);

/* Whether the device that they were made for was deleted, or left the namespace. */
bool pins_device_is_gone(int ifindex);
/* The same, for a device of that name unless `dev` is NULL. Also reads their record. */
bool pins_are_of_gone(int ifindex, const char *dev, struct lb_about *about);

/* Adds the indexes that have pins in this namespace. */
int pins_list(struct indexes *pinned);
/* Only those of deleted interfaces of that name, or of any name if it is NULL. */
int pins_list_gone(const char *dev, struct indexes *gone);

void pins_remove(int ifindex);

/* Removes what ended namespaces and killed commands left, and the bpffs once it is empty. */
void pins_tidy(void);
