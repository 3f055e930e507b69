#include "attach/carry.h"

#include "compile/image.h"
#include "state/bans.h"
#include "state/change.h"
#include "state/observe.h"
#include "state/zone_roll.h"

#include <string.h>

/* The flows' places depend on the size of the table, but the totals' do not. */
static int carry_totals(struct maps *from, struct maps *to)
{
	struct table_view old, new;

	TRY(maps_table(from, true, &old));
	TRY(maps_table(to, true, &new));
	memcpy(new.sets, old.sets, LB_TOTAL_SETS * sizeof(*new.sets));
	memcpy(new.records, old.records, LB_TOTAL_SETS * sizeof(*new.records));
	return 0;
}

/* Has the policy load the stored lists, except those that it loads already. */
static int read_lists(struct attachment *from, const struct lb_policy *image, struct policy *policy)
{
	CLEANUP(lists_close) struct lists live = {0};

	lists_open(&live, &image->lists, maps_pages(&from->maps));
	for (size_t slot = 0; slot < LB_LISTS; slot++) {
		CLEANUP(list_load_free) struct list_load load = {0};
		const char *name = live.stored.slots[slot].name;

		if (!*name || list_source_find(&policy->lists, name))
			continue;
		TRY(lists_read(&live, slot, &load));
		list_source_add(&policy->lists, &load);
	}
	return 0;
}

static int read_policy(struct attachment *from, bool with_pages, struct policy **read)
{
	AUTO_FREE struct lb_policy *image = NULL;
	AUTO_POLICY struct policy *policy = policy_new();

	TRY(observe_image(from, &image));
	TRY(image_open(image, maps_pages(&from->maps), policy));
	if (with_pages) {
		TRY(prefix_table_fetch_all(policy->prefixes));
		TRY(read_lists(from, image, policy));
		policy->needs_review = true;
	}
	*read = TAKE(policy);
	return 0;
}

int carry_open(int index, const char *name, struct carry *carry)
{
	if (index_is_of_zone(index))
		TRY(attachment_open_index(index, &carry->old));
	else
		TRY(upgrade_open(index, name, &carry->upgrade, &carry->old));
	if (!carry->old && !index_is_of_zone(index))
		TRY(upgrade_open_gone(name, &carry->gone));

	struct attachment *from = carry->old ?: carry->gone;

	if (!from)
		return 0;
	carry->source = carry->gone		      ? CARRY_DELETED
			: carry->upgrade.is_under_way ? CARRY_OTHER_BUILD
						      : CARRY_ATTACHED;
	carry->config = from->config;
	if (read_policy(from, carry->gone, &carry->policy) < 0)
		complain("warning: %s", error_message());
	return 0;
}

int carry_make_maps(struct carry *carry, struct attachment *next)
{
	if (carry->old)
		maps_share(&carry->old->maps,
			   carry->config.hashing.sets == next->config.hashing.sets, &next->maps);
	if (next->is_zoned)
		TRY(maps_create_members(&next->maps));
	return maps_create(&next->maps, next->config.flows);
}

int carry_before_hooks(struct carry *carry, struct attachment *next)
{
	AUTO_CHANGE struct change *change = NULL;

	if (carry->old && carry->config.hashing.sets != next->config.hashing.sets)
		TRY(carry_totals(&carry->old->maps, &next->maps));
	if (!carry->gone)
		return upgrade_before_hooks(&carry->upgrade, next);
	TRY(live_bans_copy(&carry->gone->maps, &next->maps));
	if (!carry->policy)
		return 0;
	TRY(change_begin_replacing(next, &carry->policy, &change));
	return change_commit(change);
}

int carry_after_hooks(struct carry *carry, struct attachment *next)
{
	return upgrade_after_hooks(&carry->upgrade, next);
}

int carry_after_pins(struct carry *carry, struct attachment *next)
{
	return upgrade_after_pins(&carry->upgrade, next);
}

void carry_close(struct carry *carry)
{
	attachment_close(&carry->old);
	attachment_close(&carry->gone);
	policy_free(&carry->policy);
	upgrade_close(&carry->upgrade);
	free(carry->members.items);
}
