/* The live bans that `lbctl ban` makes. To change them: take the writers' lock, open, edit the
 * table, and commit. */
#pragma once

#include "compile/addresses/ban_table.h"
#include "state/maps/page_maps.h"

/* Start with {0}. */
struct live_bans {
	struct ban_table table;
	struct page_store pages;
	volatile struct lb_control *control;
	struct lb_bans *shared;
	uint64_t generation;
};

/* If it fails on damage, the table is open and empty, and a commit mends the damage. */
int live_bans_open(struct maps *maps, struct live_bans *bans);
void live_bans_close(struct live_bans *bans);
#define AUTO_LIVE_BANS CLEANUP(live_bans_close)

/* The bans hold from the next packet, or none of them does. */
int live_bans_commit(struct live_bans *bans);

/* Without the lock. Replaces the contents of `found` with the bans in force, in order: those that
 * cover `prefix`, or all of them if that is NULL. `holders` may be NULL. */
int live_bans_read(struct maps *maps, const struct prefix *prefix, uint64_t now, struct bans *found,
		   struct lb_holders *holders);
