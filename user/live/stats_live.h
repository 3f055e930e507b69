/* stats --watch: each limit's rates over the last interval. */
#pragma once

#include "report/flows/trend.h"

void stats_live_note(struct trends *trends, const struct snapshot *snapshots, size_t count);

/* With GRID_ANY_WIDTH it is plain: no bars and no history. */
void stats_live_print(const struct trends *trends, const struct snapshot *snapshots, size_t count,
		      size_t width, FILE *out);
