#include "compile/parents.h"

#include "bpf/feature/parent.h"
#include "compile/host.h"
#include "policy/parents.h"
#include "policy/value/burst.h"
#include "policy/value/terms.h"
#include "policy/value/units.h"

#include <string.h>

/* The pressure doubles with each 34 ms of level, and on slow links with each 16 full frames. Any
 * faster, and single packets would shake it. A packet shakes every parent on its path, so those
 * further down take that many frames for each level. */
#define LEAST_SHIFT 17
#define FRAMES_A_HALVING 16

static uint8_t shift_for(const struct lb_terms *terms, uint8_t depth)
{
	double frame = terms_cost(terms) * (terms->unit == LB_UNIT_BYTES ? FULL_FRAME_BYTES : 1);
	uint8_t shift = LEAST_SHIFT;

	while ((double)((uint64_t)LB_PRESSURE_STEPS << shift) < FRAMES_A_HALVING * depth * frame)
		shift++;
	return shift;
}

void parents_compile(const struct policy *policy, struct lb_policy *image)
{
	struct lb_parents *compiled = &image->parents;

	image->catalog.parent_count = compiled->count = (uint32_t)policy->parents.count;
	for (size_t i = 0; i < policy->parents.count; i++) {
		const struct parent *parent = &policy->parents.items[i], *above = parent;
		struct lb_catalog_parent *listed = &image->catalog.parents[i];
		struct lb_parent *item = &compiled->items[i];
		uint64_t place = parent->key;

		*listed = (struct lb_catalog_parent){"",
						     parent_key(parent->child.under),
						     parent->rate.amount,
						     parent->child.min.amount,
						     parent->rate.kind,
						     parent->rate.spelling,
						     parent->child.min.spelling};
		memcpy(listed->name, parent->name, LB_LABEL_SIZE);
		item->key = parent->key;
		item->terms = terms_make(&parent->rate, 0);
		item->most_pressure = pressure_at_minimum(&parent->rate, &parent->child.min);
		item->depth = (uint8_t)MIN(parent_depth(policy, parent), LB_PARENT_DEPTH);
		item->shift = shift_for(&item->terms, item->depth);
		for (size_t level = item->depth; level--;
		     above = parents_find(policy, parent_key(above->child.under)))
			item->path[level] = (uint16_t)(above - policy->parents.items);
		while (compiled->places[place % LB_PARENT_PLACES])
			place++;
		compiled->places[place % LB_PARENT_PLACES] = (uint16_t)(i + 1);
	}
}

uint16_t parents_place(const struct lb_policy *image, uint64_t key)
{
	return (uint16_t)parent_find(&image->parents, key);
}

bool parents_read(const struct lb_policy *image, struct policy *policy)
{
	const struct lb_catalog_parent *listed = image->catalog.parents;
	struct parents *parents = &policy->parents;
	const struct burst usual = {0};

	parents->count = 0;
	if (image->catalog.parent_count > LB_PARENTS)
		return false;
	for (size_t i = 0; i < image->catalog.parent_count; i++) {
		struct parent parent = {
			.rate = {listed[i].rate, listed[i].rate_kind, listed[i].rate_spelling},
			.child.min = {listed[i].min, listed[i].rate_kind, listed[i].min_spelling},
		};

		memcpy(parent.name, listed[i].name, LB_LABEL_SIZE - 1);
		parent.key = parent_key(parent.name);
		if (parent.key <= (i ? parents->items[i - 1].key : 0) ||
		    name_check("parent", parent.name, "._-:/", LB_LABEL_SIZE) < 0 ||
		    !rate_has_bucket(&parent.rate) || rate_check(&parent.rate, &usual) < 0 ||
		    (listed[i].min && rate_check(&parent.child.min, &usual) < 0))
			return false;
		APPEND(parents, parent);
	}
	for (size_t i = 0; i < parents->count; i++) {
		const struct parent *above = parents_find(policy, listed[i].under);

		if (above)
			memcpy(parents->items[i].child.under, above->name, LB_LABEL_SIZE);
	}
	for (size_t i = 0; i < parents->count; i++)
		if (parent_depth(policy, &parents->items[i]) > LB_PARENT_DEPTH)
			return false;
	return true;
}
