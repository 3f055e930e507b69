/* The readers of the released layouts. tests/released/ records what each looks like. */
#pragma once

#include "store/read.h"

/* The maps that only a former layout's reader needs. */
enum former_map {
	FORMER_POLICY,
	FORMER_PREFIXES,
	FORMER_COUNTERS,
	FORMER_SPILLS,
	FORMER_FIRST_PAGES,
	FORMER_LIST_PAGES,
	FORMER_BANS,
	FORMER_BAN_PAGES,
	FORMER_LABELS,
	FORMER_PARENTS,
	FORMER_MAPS,
};

struct old_attachment {
	struct state_source source;
	int fds[FORMER_MAPS];
	bool is_on_a_hook;     /* it still limits, and so its policy is the true one */
	uint32_t successor_id; /* a program of this build that a killed upgrade left, or 0 */
};

struct former_layout {
	struct layout_reader reader;
	struct {
		const char *name; /* NULL if it has no such map */
		uint32_t value_size;
	} maps[FORMER_MAPS];
};

extern const struct former_layout layout1, layout2;

/* The source that an earlier layout's reader gets is always part of a struct old_attachment. */
static inline const int *former_fds(const struct state_source *source)
{
	return ((const struct old_attachment *)source)->fds;
}

/* Where a layout had its counters, in each value of a per-CPU map. Since then, counters have only
 * been added behind the others. */
struct former_counters {
	size_t value_size;
	size_t cells_at, cell_size, limit_counters_size;
	size_t interface_counters_size; /* they follow the cells */
};

int old_attachment_read_counters(const struct state_source *source,
				 const struct former_counters *shape, struct lb_counters **per_lane,
				 size_t *lanes);
/* Copies the policy buffer that is in force, for the caller to free. */
int old_attachment_read_buffer(const struct state_source *source, size_t size, void **buffer);

int layout1_share_table(const struct old_attachment *former, const struct state *state,
			struct maps *maps, bool is_alone);
