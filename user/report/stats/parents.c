/* The tree of parents, as stats and simulate show it. */
#include "policy/value/burst.h"
#include "policy/value/units.h"
#include "report/format/grid.h"
#include "report/format/human.h"
#include "report/stats/limits.h"

#include <math.h>

enum {
	NAME,
	RATE,
	MINIMUM,
	SENDING,
	USE,
	FACTOR,
	DROPPED
};

static const struct grid_column columns[] = {
	[NAME] = {.title = "PARENT"},
	[RATE] = {.title = "RATE", .right = true},
	[MINIMUM] = {.title = "MIN", .right = true, .spare = 3},
	[SENDING] = {.title = "SENDING", .right = true, .spare = 2},
	[USE] = {.title = "USE", .right = true},
	[FACTOR] = {.title = "CHILDREN-GET", .right = true},
	[DROPPED] = {.title = "DROPPED", .right = true, .spare = 1},
};

void parents_print(const struct snapshot *snapshot, size_t width, FILE *out)
{
	AUTO_GRID struct grid *grid = grid_new(columns, COUNT_OF(columns));

	for (size_t i = 0; i < snapshot->parent_count; i++) {
		const struct parent_snapshot *entry = &snapshot->parents[i];
		const struct parent *parent = &entry->parent;

		grid_add_row(grid);
		grid_set(grid, NAME, "%*s%s", 3 * ((int)entry->depth - 1),
			 entry->depth > 1 ? "`- " : "", parent->name);
		grid_set_text(grid, RATE, rate_text(&parent->rate).text);
		if (parent->child.min.amount)
			grid_set_text(grid, MINIMUM, rate_text(&parent->child.min).text);
		grid_set_text(grid, SENDING,
			      human_rate(entry->use * rate_per_second(&parent->rate),
					 parent->rate.kind == RATE_BYTES)
				      .text);
		grid_set(grid, USE, "%.0f%%", 100 * entry->use);
		grid_set(grid, FACTOR, "%.3g%%", 100 * entry->factor);
		grid_set_count(grid, DROPPED, entry->dropped);
	}
	grid_print_apart(grid, width, out);
}

void child_add_json(json_object *object, const struct child *child)
{
	if (*child->under)
		json_add_text(object, "under", child->under);
	if (child->min.amount)
		json_add_number(object, "min_per_second", rate_per_second(&child->min));
}

void parent_add_json(json_object *object, const struct parent *parent)
{
	json_add_text(object, "name", parent->name);

	json_object *rate = json_add_object(object, "rate");

	json_add_number(rate, "per_second", rate_per_second(&parent->rate));
	json_add_text(rate, "unit", parent->rate.kind == RATE_BYTES ? "bytes" : "packets");
	child_add_json(object, &parent->child);
}

void parents_add_json(json_object *document, const struct snapshot *snapshot)
{
	json_object *array = snapshot->parent_count ? json_add_array(document, "parents") : NULL;

	for (size_t i = 0; i < snapshot->parent_count; i++) {
		const struct parent_snapshot *entry = &snapshot->parents[i];
		json_object *object = json_append_object(array);

		parent_add_json(object, &entry->parent);
		json_add_number(object, "use", round(entry->use * 1e3) / 1e3);
		json_add_number(object, "factor", round(entry->factor * 1e6) / 1e6);
		json_add_count(json_add_object(object, "dropped"), "packets", entry->dropped);
	}
}
