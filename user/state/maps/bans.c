#include "state/maps/bans.h"

#include "util/error.h"

#define READ_TRIES 100

int live_bans_open(struct maps *maps, struct live_bans *bans)
{
	TRY(MAPS_MAP(maps, MAP_CONTROL, &bans->control));
	TRY(MAPS_MAP(maps, MAP_BANS, &bans->shared));
	bans->generation = __atomic_load_n(&bans->shared->generation, __ATOMIC_ACQUIRE);
	bans->pages = maps_pages(maps);

	const struct lb_ban_trees copy = bans->shared->buffers[bans->generation & 1];

	return ban_table_open(&bans->table, &copy, bans->pages);
}

void live_bans_close(struct live_bans *bans)
{
	ban_table_close(&bans->table);
}

int live_bans_commit(struct live_bans *bans)
{
	struct lb_bans *shared = bans->shared;
	const struct lb_ban_trees before = shared->buffers[bans->generation & 1];
	struct lb_ban_trees next;

	if (bans->control->bans_unsettled)
		TRY(address_trees_free_pages(bans->pages, LB_SHELF_BANS, NULL, before.trees));
	bans->control->bans_unsettled = true;
	TRY(ban_table_store(&bans->table, &next));
	shared->buffers[++bans->generation & 1] = next;
	bans->control->has_bans |= next.count > 0;
	__atomic_store_n(&shared->generation, bans->generation, __ATOMIC_SEQ_CST);
	bans->control->has_bans = next.count > 0;
	/* The bans hold from here on. If tidying up fails, the next writer does it. */
	bans->control->bans_unsettled =
		address_trees_free_pages(bans->pages, LB_SHELF_BANS, before.trees, next.trees) < 0;
	return 0;
}

int live_bans_read(struct maps *maps, const struct prefix *prefix, uint64_t now, struct bans *found,
		   struct lb_holders *holders)
{
	for (int tries = 0; tries < READ_TRIES; tries++) {
		AUTO_LIVE_BANS struct live_bans bans = {0};
		int status = live_bans_open(maps, &bans);

		found->count = 0;
		if (holders)
			*holders = bans.table.holders;
		if (status == 0)
			status = prefix ? ban_table_covering(&bans.table, prefix, now, found)
					: ban_table_list(&bans.table, now, found);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (!bans.shared || bans.shared->generation == bans.generation)
			return status;
	}
	return fail("the bans keep changing; try again");
}
