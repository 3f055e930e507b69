/* Reads a live attachment without taking its lock. */
#pragma once

#include "state/find/attachment.h"

/* A private copy of the policy buffer in force, for the caller to free. */
int observe_image(struct attachment *attachment, struct lb_policy **image);
/* The same with only what image_read() and a snapshot need, which is a small part. */
int observe_catalog(struct attachment *attachment, struct lb_policy **image);

/* The maps that a snapshot needs when it does not count flows, or the use of parents. */
#define MAPS_OBSERVED (MAP_BIT(CONTROL) | MAP_BIT(POLICY) | MAP_BIT(PROFILES) | MAP_BIT(COUNTERS))

/* Replaces what `snapshot` held. snapshot->active and manual_bans take a pass over their tables,
 * and stay 0 without `count_flows`. So do the hooks of a zone's members. The members themselves are
 * left out unless MAP_MEMBERS is open. */
int observe_snapshot(struct attachment *attachment, bool count_flows, struct snapshot *snapshot);

/* Moves the counters of a snapshot of `before` on to the moment of the reset that replaced that
 * image, so that no packet falls between the two. The caller still holds the writers' lock. */
int observe_until_reset(struct attachment *attachment, const struct lb_policy *before,
			struct snapshot *snapshot);

/* Points at the record of lb_disk_status.h in the policy in force. To write there, hold the
 * writers' lock, and do it after any commit, since a commit copies the record as it was when the
 * change began. */
int disk_status_find(struct attachment *attachment, struct lb_disk_status **disk_status);
