/* The tree of parents, as stats and simulate show it. */
#include "policy/parents.h"
#include "policy/value/burst.h"
#include "policy/value/units.h"
#include "report/format/human.h"
#include "report/format/sheet.h"
#include "report/stats/limits.h"

#include <math.h>

static struct phrase use_text(double use)
{
	return phrase_of("%.0f%%", 100 * use);
}

static struct phrase factor_text(double factor)
{
	return phrase_of("%.3g%%", 100 * factor);
}

enum {
	NAME,
	RATE,
	UNIT,
	UNDER,
	MINIMUM,
	SENDING,
	USE,
	FACTOR,
	DROPPED
};

static const struct field fields[] = {
	[NAME] = {.title = "PARENT", .key = "name"},
	[RATE] = {"RATE", "per_second", "rate", .right = true},
	[UNIT] = {.key = "unit", "rate"},
	[UNDER] = {.key = "under"},
	[MINIMUM] = {"MIN", "min_per_second", .right = true, .spare = 3},
	[SENDING] = {"SENDING", .right = true, .spare = 2},
	[USE] = {"USE", "use", .right = true, .parts = 1000, .show = use_text},
	[FACTOR] = {"CHILDREN-GET", "factor", .right = true, .parts = 1000000, .show = factor_text},
	[DROPPED] = {"DROPPED", "packets", "dropped", .right = true, .spare = 1},
};

static void set_rate(struct sheet *sheet, size_t field, const struct rate *rate)
{
	sheet_number(sheet, field, rate_per_second(rate));
	sheet_show(sheet, field, "%s", rate_text(rate).text);
}

static void add_parent(struct sheet *sheet, const struct parent *parent)
{
	sheet_add_row(sheet);
	sheet_text(sheet, NAME, parent->name);
	set_rate(sheet, RATE, &parent->rate);
	sheet_text(sheet, UNIT, rate_unit_word(&parent->rate));
	sheet_text(sheet, UNDER, *parent->child.under ? parent->child.under : NULL);
	if (parent->child.min.amount)
		set_rate(sheet, MINIMUM, &parent->child.min);
}

static void add_all(struct sheet *sheet, const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->parent_count; i++) {
		const struct parent_snapshot *entry = &snapshot->parents[i];
		const struct parent *parent = &entry->parent;
		const double sending = entry->use * rate_per_second(&parent->rate);

		add_parent(sheet, parent);
		if (entry->depth > 1)
			sheet_show(sheet, NAME, "%*s%s", 3 * ((int)entry->depth - 1), "`- ",
				   parent->name);
		sheet_text(sheet, SENDING,
			   human_rate(sending, parent->rate.kind == RATE_BYTES).text);
		sheet_number(sheet, USE, entry->use);
		sheet_number(sheet, FACTOR, entry->factor);
		sheet_count(sheet, DROPPED, entry->dropped);
	}
}

void parents_print(const struct snapshot *snapshot, size_t width, FILE *out)
{
	SHEET(sheet, fields);

	add_all(sheet, snapshot);
	sheet_end_apart(sheet, width, out);
}

void child_add_json(json_object *object, const struct child *child)
{
	json_add_text_if_any(object, "under", child->under);
	if (child->min.amount)
		json_add_number(object, "min_per_second", rate_per_second(&child->min));
}

void parents_add_json(json_object *document, const struct snapshot *snapshot)
{
	SHEET(sheet, fields);

	if (!snapshot->parent_count)
		return;
	sheet_as_array(sheet);
	add_all(sheet, snapshot);
	json_object_object_add(document, "parents", sheet_take_array(sheet));
}

json_object *parents_json(const struct policy *policy)
{
	AUTO_FREE size_t *order = parents_in_order(policy);
	SHEET(sheet, fields);

	sheet_as_array(sheet);
	for (size_t i = 0; i < policy->parents.count; i++)
		add_parent(sheet, &policy->parents.items[order[i]]);
	return sheet_take_array(sheet);
}
