/* The one reader of an attachment's state. It trusts nothing in the maps, which an owner can write.
 * What it finds damaged it leaves out, and notes in state->damage. A failure is the kernel's. */
#pragma once

#include "lb_bans.h"
#include "state/find/attachment.h"
#include "state/maps/page_maps.h"
#include "store/state.h"

/* A private copy of all that a change of policy or of bans switches. */
struct stored_copy {
	struct lb_policy *image; /* only its stored part is filled in */
	struct lb_ban_trees bans;
	struct page_store prefix_pages, list_pages,
		ban_pages; /* the last two only if they differ */
};

struct state_source;

/* The maps that differ from one layout to the next. Each gives its result in today's form. */
struct layout_reader {
	/* The writers' lock is held, so it only copies. */
	int (*copy)(const struct state_source *source, struct stored_copy *copy);
	/* One lb_counters for each lane, for the caller to free. */
	int (*counters)(const struct state_source *source, struct lb_counters **per_lane,
			size_t *lanes);
	/* NULL if it had no labels. */
	int (*usage)(const struct state_source *source, struct usage_book *book);
	/* The map whose values begin as lb_parent_state does, or NULL if it had no parents. */
	int (*parents)(const struct state_source *source);
};

struct state_source {
	/* Of another layout's maps, it has those that can stay in place. */
	struct attachment *attachment;
	const struct layout_reader *reader;
};

#define MAPS_OF_STORED_POLICY \
	(MAP_BIT(POLICY) | MAP_BIT(FIRST_PAGES) | MAP_BIT(PAGES) | MAP_BIT(BANS))

/* For an attachment of today's layout, whichever build made it. */
struct state_source state_source_of(struct attachment *attachment);

/* All of it. *lock is the writers' lock, which it closes as soon as the pages are copied. `lock` is
 * NULL if there can be no writer. */
int state_read(const struct state_source *source, int *lock, struct state *state);
/* Only the policy and the members, from an attachment of this build. It takes no lock. The policy's
 * customers are read from the maps when they are needed. */
int state_read_limits(struct attachment *attachment, struct state *state);

/* These read again what packets change. The first two need the state's limits. Levels are
 * those of the buckets that were not yet empty at `since`, by the datapath's clock. */
int state_read_levels(struct attachment *attachment, uint64_t since, struct state *state);
int state_read_counters(const struct state_source *source, struct state *state);
int state_read_usage(const struct state_source *source, struct state *state);
