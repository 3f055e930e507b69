#include "attach/carry.h"

#include "attach/keep.h"
#include "state/change.h"
#include "state/find/pins.h"
#include "state/find/run_dir.h"
#include "store/store.h"
#include "store/write.h"
#include "util/base.h"

#include <string.h>

static int cannot_carry(const char *what, const char *name)
{
	return fail("cannot %s %s: %s; try again, or start afresh with `sudo lbctl detach %s`",
		    what, name, error_cause(), name);
}

/* If an upgrade was killed, some new programs are counting packets already. Their map of counters
 * is kept. */
static int keep_successors_counters(const struct old_attachment *former, struct maps *maps)
{
	if (former->successor_id && maps->fds[MAP_COUNTERS] < 0)
		TRY(maps->fds[MAP_COUNTERS] =
			    program_open_map(former->successor_id, map_name(MAP_COUNTERS)));
	return 0;
}

/* Converts another build's attachment into maps of this build, so that the later steps can treat it
 * as an attachment of their own. */
static int convert(struct carry *carry, const char *name)
{
	const struct attachment *former = carry->former->source.attachment;
	const uint64_t in_place = maps_lasting_since(former->config.version);
	struct ingress on_duty = {.mode = LB_MODE_TC};
	struct hooks hooks;

	if (*carry->state.damage)
		return fail("%s", carry->state.damage_causes);
	carry->old = attachment_new(former->ifindex, name);
	carry->old->config = former->config;
	carry->old->config.version = LB_LAYOUT_VERSION;
	if (!carry->old->is_zoned) {
		TRY(hooks_inspect(former->ifindex, &hooks));
		TRY(hooks_find_on_duty(&hooks, &on_duty));
	}
	carry->old->mode = on_duty.mode;
	TRY(maps_share(&former->maps, in_place, &carry->old->maps));
	TRY(keep_successors_counters(carry->former, &carry->old->maps));
	TRY(maps_create(&carry->old->maps, former->config.flows));
	return state_write(&carry->state, carry->old, ~in_place);
}

/* The policy's lock stays taken until the turn ends, so nobody changes what has been read. Once no
 * hook runs the former programs, the policy is the one that today's have. */
static int open_other_build(int index, const char *name, struct carry *carry)
{
	TRY(old_attachment_open(index, name, false, &carry->former));
	if (!carry->former)
		return 0;

	AUTO_UNLOCK int lock = run_dir_lock_policy(index);

	TRY(lock);
	TRY(state_read(&carry->former->source, &lock, &carry->state));
	return carry->former->is_on_a_hook || !carry->former->successor_id ? convert(carry, name)
									   : 0;
}

static int read_deleted(const char *name, struct state *state)
{
	AUTO_GROWING struct indexes gone = {0};
	AUTO_OLD_ATTACHMENT struct old_attachment *former = NULL;

	TRY(pins_list_gone(name, &gone));
	if (gone.count)
		TRY(old_attachment_open_gone(gone.items[0], &former));
	if (former)
		TRY(state_read(&former->source, NULL, state));
	if (*state->damage)
		complain("warning: some of what the former %s had is lost: %s", name,
			 state->damage_causes);
	return 0;
}

/* A disk that is read-only or failing must not keep the limits from loading. */
static void read_disk(const char *name, struct state *state)
{
	if (store_has(name))
		keep_follow_renames();

	AUTO_CLOSE int lock = store_has(name) ? store_lock(name) : -1;

	store_load(name, state);
}

static int find_predecessor(int index, const char *name, struct carry *carry)
{
	if (open_other_build(index, name, carry) < 0)
		return cannot_carry("upgrade", name);
	if (!carry->old)
		TRY(attachment_open_index(index, &carry->old));
	if (carry->old)
		return carry->former ? CARRY_OTHER_BUILD : CARRY_ATTACHED;
	if (!index_is_of_zone(index) && read_deleted(name, &carry->state) < 0)
		return cannot_carry("take over from the former", name);
	if (carry->state.options.flows)
		return CARRY_DELETED;
	read_disk(name, &carry->state);
	return carry->state.options.flows || carry->state.policy ? CARRY_DISK : CARRY_NOTHING;
}

int carry_open(int index, const char *name, struct carry *carry)
{
	int source = find_predecessor(index, name, carry);

	TRY(source);
	carry->source = (enum carry_source)source;
	if (carry->old) {
		carry->config = carry->old->config;
		TRY(state_read_limits(carry->old, &carry->in_force));
		if (*carry->in_force.damage)
			complain("warning: %s", carry->in_force.damage);
	} else if (carry->state.options.flows) {
		carry->config = state_config(&carry->state.options);
	}
	carry->policy = carry->old ? carry->in_force.policy : carry->state.policy;
	for (size_t i = 0; !carry->old && index_is_of_zone(index) && i < carry->state.members.count;
	     i++) {
		const struct state_member *stored = &carry->state.members.items[i];
		struct carried_member member = {.wanted_mode = stored->wanted_mode % LB_MODES};

		memcpy(member.name, stored->name, sizeof(member.name) - 1);
		APPEND(&carry->members, member);
	}
	return 0;
}

static bool has_other_table(const struct carry *carry, const struct attachment *next)
{
	return carry->old && carry->old->config.hashing.sets != next->config.hashing.sets;
}

int carry_make_maps(struct carry *carry, struct attachment *next)
{
	if (carry->old)
		TRY(maps_share(&carry->old->maps,
			       has_other_table(carry, next) ? ~MAPS_OF_TABLE : ~NO_MAPS,
			       &next->maps));
	if (next->is_zoned)
		TRY(maps_create_members(&next->maps));
	return maps_create(&next->maps, next->config.flows);
}

/* Pours into the new table what the old one's buckets have gained since the last call. */
static int pour_old_table(struct carry *carry, struct attachment *next, uint64_t until)
{
	AUTO_STATE struct state now = {0};
	AUTO_GROWING struct levels gained = {0};

	TRY(state_read_limits(carry->old, &now));
	TRY(state_read_levels(carry->old, carry->poured_at ?: until, &now));
	carry->poured_at = until;
	levels_subtract(&now.levels, &carry->poured, until + state_clock_offset(&now), &gained);
	free(carry->poured.items);
	carry->poured = now.levels;
	now.levels = (struct levels){0};
	return state_write_levels(&now, &gained, next);
}

/* A zone's members join after this, so their levels wait for carry_after_hooks(). */
static int restore(struct state *state, struct attachment *next)
{
	AUTO_GROWING struct levels unbound = {0};
	size_t waiting = 0;

	TRY(state_write(state, next, ~NO_MAPS));
	for (size_t i = 0; i < state->levels.count; i++)
		if (next->is_zoned && state->levels.items[i].key.family & LB_KEY_OF_MEMBER)
			state->levels.items[waiting++] = state->levels.items[i];
		else
			APPEND(&unbound, state->levels.items[i]);
	state->levels.count = waiting;
	return state_write_levels(state, &unbound, next);
}

int carry_before_hooks(struct carry *carry, struct attachment *next)
{
	if (carry->former)
		TRY(old_attachment_share_table(carry->former, &carry->state, &carry->old->maps,
					       false));
	if (has_other_table(carry, next))
		return pour_old_table(carry, next, kernel_clock_ns());
	return !carry->old && (carry->source || carry->state.stored_at)
		       ? restore(&carry->state, next)
		       : 0;
}

/* The former programs counted in maps of their own, until the last of them left its hook. */
static int catch_up_with_former(struct carry *carry)
{
	const struct state_source *source = &carry->former->source;

	TRY(old_attachment_share_table(carry->former, &carry->state, &carry->old->maps, true));
	if (maps_lasting_since(source->attachment->config.version) & MAP_BIT(COUNTERS))
		return 0;
	TRY(state_read_counters(source, &carry->state));
	return state_write_counters(&carry->state, carry->old);
}

int carry_after_hooks(struct carry *carry, struct attachment *next)
{
	const uint64_t handed_over = kernel_clock_ns();

	if (!carry->old)
		return state_write_levels(&carry->state, &carry->state.levels, next);
	if (carry->former || has_other_table(carry, next))
		TRY(maps_wait_for_packets(&next->maps));
	if (carry->former)
		TRY(catch_up_with_former(carry));
	return has_other_table(carry, next) ? pour_old_table(carry, next, handed_over) : 0;
}

/* A level may not have been converted to its limit's rate yet. Layout 1 left that to the bucket's
 * next packet, a killed change leaves it to the next, and a change during the attach swept only the
 * old table. */
static int settle(struct attachment *next)
{
	AUTO_POLICY struct policy *unused = policy_new();
	AUTO_CHANGE struct change *change = NULL;

	TRY(change_begin_replacing(next, &unused, &change));
	return change_settle(change);
}

int carry_after_pins(struct carry *carry, struct attachment *next)
{
	if (carry->former || has_other_table(carry, next))
		return settle(next);
	if (carry->source != CARRY_NOTHING || !carry->state.stored_at || *carry->state.damage)
		return 0;

	/* The disk had only unread usage. That is in the maps now, and must not be loaded a second
	 * time. */
	AUTO_CLOSE int lock = store_lock(next->name);

	if (lock < 0 || store_forget(next->name) < 0)
		complain("warning: %s", error_message());
	return 0;
}

void carry_close(struct carry *carry)
{
	attachment_close(&carry->old);
	old_attachment_close(&carry->former);
	state_free(&carry->state);
	state_free(&carry->in_force);
	free(carry->poured.items);
	free(carry->members.items);
}
