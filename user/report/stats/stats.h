/* Interfaces with their hooks, tables, queues and limits. */
#pragma once

#include "compile/snapshot.h"
#include "report/format/json.h"

void stats_print(const struct snapshot *snapshots, size_t count, FILE *out);

/* Adds the array "interfaces". */
void stats_add_json(json_object *document, const struct snapshot *snapshots, size_t count);

/* What stands above one interface's limits: its hooks, warnings and counts. */
void stats_print_heading(const struct snapshot *snapshot, bool with_bar, FILE *out);
