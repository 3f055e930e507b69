#include "upgrade/old_attachment.h"

#include "state/find/pins.h"
#include "state/find/zone_roll.h"

#include <string.h>

/* A program, or if `program` is 0, the pins under an index. */
struct holder {
	uint32_t program;
	int index;
};

static int open_map(struct holder holder, const char *name, int *fd)
{
	*fd = holder.program ? program_open_map(holder.program, name)
			     : pins_open_map(holder.index, name);
	return *fd < 0 ? ERROR_FAILED : 0;
}

static bool is_readable(const struct lb_config *config)
{
	return config->magic == LB_MAGIC && config->version && config->version <= LB_LAYOUT_VERSION;
}

static int open_layouts_maps(struct holder holder, const struct former_layout *layout,
			     struct old_attachment *former)
{
	former->source.reader = &layout->reader;
	for (enum former_map map = 0; map < FORMER_MAPS; map++) {
		if (!layout->maps[map].name)
			continue;
		TRY(open_map(holder, layout->maps[map].name, &former->fds[map]));
		if (map_value_size(former->fds[map]) != layout->maps[map].value_size)
			return fail("its map %s has another shape than its layout gives it",
				    layout->maps[map].name);
	}
	return 0;
}

static int open_maps(struct holder holder, const char *name, const struct lb_config *config,
		     struct old_attachment **opened)
{
	static const struct former_layout *const layouts[] = {[1] = &layout1, [2] = &layout2};
	AUTO_OLD_ATTACHMENT struct old_attachment *former = allocate(1, sizeof(*former));
	struct attachment *attachment = attachment_new(holder.index, name);
	const bool is_todays = config->version >= COUNT_OF(layouts);
	const uint64_t lasting = maps_lasting_since(config->version);
	const uint64_t needed =
		lasting | MAP_BIT(CONTROL) | (is_todays ? MAPS_OF_STORED_POLICY : NO_MAPS);

	memset(former->fds, -1, sizeof(former->fds));
	former->source = state_source_of(attachment);
	attachment->config = *config;
	for (enum map_role role = 0; role < MAP_ROLES; role++)
		if (needed >> role & 1)
			TRY(open_map(holder, map_name(role), &attachment->maps.fds[role]));
	TRY(maps_check(&attachment->maps, lasting, config->flows));
	if (!is_todays)
		TRY(open_layouts_maps(holder, layouts[config->version], former));
	*opened = TAKE(former);
	return 0;
}

/* Ids of programs on hooks, or 0 where there is none. */
struct findings {
	uint32_t ours, other;
};

static int look_at_hooks(int ifindex, struct findings *findings)
{
	uint32_t ids[MOST_PROGRAMS];
	struct hooks hooks;

	TRY(hooks_inspect(ifindex, &hooks));
	for (size_t left = hooks_list_programs(&hooks, ids); left--;) {
		int is_ours = program_is_of_this_build(ids[left]);
		uint32_t *first = is_ours ? &findings->ours : &findings->other;

		TRY(is_ours);
		*first = *first ?: ids[left];
	}
	return 0;
}

/* A zone goes by its pins, which an upgrade replaces last. */
static int look_at_members(int zone, struct findings *findings)
{
	AUTO_GROWING struct indexes members = {0};

	TRY(zone_list_members(zone, &members));
	for (size_t i = 0; i < members.count && !findings->ours; i++)
		TRY(look_at_hooks(members.items[i], findings));
	return 0;
}

static int open_from_pins(int index, const char *name, bool or_ours, struct old_attachment **former)
{
	struct lb_about about;
	int has_pins = pins_read_about(index, &about);

	if (has_pins <= 0 || !is_readable(&about.config) ||
	    (!or_ours && about.config.version == LB_LAYOUT_VERSION &&
	     about.build == program_build()) ||
	    pins_device_is_gone(index))
		return MIN(has_pins, 0);
	return open_maps((struct holder){.index = index}, name, &about.config, former);
}

int old_attachment_open(int index, const char *name, bool or_ours, struct old_attachment **former)
{
	struct findings findings = {0};
	struct lb_config config = {0};

	*former = NULL;
	if (!index_is_of_zone(index))
		TRY(look_at_hooks(index, &findings));

	const uint32_t program = findings.other ?: or_ours ? findings.ours : 0;

	if (program)
		TRY(program_read_state(program, &config, NULL));
	if (!program)
		TRY(open_from_pins(index, name, or_ours, former));
	else if (is_readable(&config))
		TRY(open_maps((struct holder){program, index}, name, &config, former));
	if (!*former)
		return 0;
	if (index_is_of_zone(index) && !or_ours)
		TRY(look_at_members(index, &findings));
	(*former)->is_on_a_hook = findings.other || index_is_of_zone(index);
	(*former)->successor_id = findings.ours;
	return 0;
}

int old_attachment_open_gone(int ifindex, struct old_attachment **former)
{
	struct lb_about about;
	int has_pins = pins_read_about(ifindex, &about);

	*former = NULL;
	if (has_pins <= 0 || !is_readable(&about.config))
		return MIN(has_pins, 0);
	TRY(open_maps((struct holder){.index = ifindex}, about.name, &about.config, former));
	(*former)->source.attachment->device_gone = true;
	return 0;
}

void old_attachment_close(struct old_attachment **former)
{
	if (!*former)
		return;
	attachment_close(&(*former)->source.attachment);
	for (enum former_map map = 0; map < FORMER_MAPS; map++)
		close_descriptor(&(*former)->fds[map]);
	free(TAKE(*former));
}

int old_attachment_share_table(const struct old_attachment *former, const struct state *state,
			       struct maps *maps, bool is_alone)
{
	return former->source.reader == &layout1.reader
		       ? layout1_share_table(former, state, maps, is_alone)
		       : 0;
}
