#include "store/state.h"

#include "util/base.h"
#include "util/error.h"

#include <string.h>

void state_free(struct state *state)
{
	policy_free(&state->policy);
	list_source_free(&state->lists);
	free(state->limits.items);
	free(state->parents.items);
	free(state->members.items);
	free(state->bans.items);
	free(state->holders.items);
	free(state->regulars.items);
	free(state->levels.items);
	usage_book_free(&state->usage);
	*state = (struct state){0};
}

void state_note_damage(struct state *state)
{
	text_append(state->damage, sizeof(state->damage), "%s%s", *state->damage ? "; " : "",
		    error_message());
	text_append(state->damage_causes, sizeof(state->damage_causes), "%s%s",
		    *state->damage_causes ? "; " : "", error_cause());
}

struct state_limit *state_find_limit(const struct state *state, const char *name)
{
	for (size_t i = 0; i < state->limits.count; i++)
		if (strncmp(state->limits.items[i].name, name, LIMIT_NAME_SIZE) == 0)
			return &state->limits.items[i];
	return NULL;
}

struct state_options state_options_of(const struct lb_config *config)
{
	struct state_options options = {
		.horizon = config->horizon,
		.flows = config->flows,
		.owner = config->owner,
		.group = config->group,
		.queue = config->queue,
		.wanted_mode = config->wanted_mode,
		.shaped = config->shaped,
	};

	memcpy(options.hash_keys, config->hashing.keys, sizeof(options.hash_keys));
	return options;
}

struct lb_config state_config(const struct state_options *options)
{
	struct lb_config config = {
		.magic = LB_MAGIC,
		.version = LB_LAYOUT_VERSION,
		.shaped = !!options->shaped,
		.wanted_mode = (uint8_t)(options->wanted_mode % LB_MODES),
		.flows = MIN(options->flows, TABLE_MAX_FLOWS),
		.owner = options->owner,
		.group = options->group,
		.queue = options->queue,
		.horizon = options->horizon,
	};

	memcpy(config.hashing.keys, options->hash_keys, sizeof(config.hashing.keys));
	table_set_size(&config.hashing, config.flows);
	return config;
}

/* The offset is rounded, so that a ban has the same time in every save and is not written again. A
 * machine without a battery for its clock boots in the past. It is then taken to have been down for
 * no time at all, or its bans would last for years. */
uint64_t state_clock_offset(const struct state *state)
{
	static uint64_t of_this_boot;
	uint64_t now = kernel_clock_ns();

	if (!of_this_boot)
		of_this_boot =
			(clock_ns(CLOCK_REALTIME) - now + NS_PER_MS / 2) / NS_PER_MS * NS_PER_MS;
	return state->stored_at > now + of_this_boot ? state->stored_at - now : of_this_boot;
}
