/* Which zones there are, and which interfaces are in each.
 *
 * A zone has pins and a lock as an interface does, under a negative number in place of an index.
 * Its roll is a device map: the kernel takes an interface off it when that is deleted or leaves the
 * namespace, so a successor with the same index is never taken for a member. Anybody can read a
 * roll and only root can write it, so root can trust it.
 *
 * An interface that leaves the namespace keeps its XDP program and its links. If it returns with
 * those, it is off the roll and yet limited, and root knows it for a member by the program. */
#pragma once

#include "lb_state.h"
#include "state/find/pins.h"

#include <net/if.h>

int zone_index_of(const char *name);

/* Whether a zone of this namespace has that name. */
bool zone_exists(const char *name);
int zone_list(struct indexes *zones);

/* Those on the roll of any zone, sorted for indexes_have(). */
int zone_list_all_members(struct indexes *members);
/* Those on its roll and, for root, those that have returned. Sorted likewise. */
int zone_list_members(int zone, struct indexes *members);

/* For root: only those that have returned. */
int zone_list_returned(int zone, struct indexes *returned);

/* Sets *zone to the index of the interface's zone, or to 0. */
int zone_find_member(int ifindex, int *zone);

struct zone_roll {
	int members;
	int modes; /* the mode that root gave each member; only root has this map open */
};

#define ZONE_ROLL_NONE ((struct zone_roll){-1, -1})

int zone_roll_create(struct zone_roll *roll);
/* errno is ENOENT after a failure if the zone is gone. */
int zone_roll_open(int zone, struct zone_roll *roll);
void zone_roll_close(struct zone_roll *roll);
#define AUTO_ZONE_ROLL CLEANUP(zone_roll_close)

/* 1, 0, or a failure. */
int zone_roll_has(const struct zone_roll *roll, int ifindex);
int zone_roll_add(const struct zone_roll *roll, int ifindex, enum lb_mode wanted_mode);
int zone_roll_remove(const struct zone_roll *roll, int ifindex);
/* Adds the roll's interfaces to a list, and sorts that for indexes_have(). */
int zone_roll_list(const struct zone_roll *roll, struct indexes *members);

/* *wanted_mode comes in as the zone's own. */
int zone_roll_read_mode(const struct zone_roll *roll, int ifindex, enum lb_mode *wanted_mode);
/* Does nothing while the interface is on the roll. */
void zone_roll_forget_mode(const struct zone_roll *roll, int ifindex);

bool indexes_have(const struct indexes *sorted, int ifindex);
