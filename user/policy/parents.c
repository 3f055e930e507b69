#include "policy/parents.h"

#include "policy/value/units.h"
#include "util/error.h"

#include <string.h>

#define LONGEST_PARENT_NAME 64

uint64_t parent_key(const char *name)
{
	return *name ? text_hash(TEXT_HASH_START, name, strlen(name)) | UINT64_C(1) << 63 : 0;
}

/* Where the parent with that key is, or would go. */
static size_t place_of(const struct parents *parents, uint64_t key)
{
	size_t low = 0, high = parents->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (parents->items[middle].key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct parent *parents_find(const struct policy *policy, uint64_t key)
{
	const struct parents *parents = &policy->parents;
	size_t place = place_of(parents, key);

	return place < parents->count && parents->items[place].key == key ? &parents->items[place]
									  : NULL;
}

static const struct parent *parent_above(const struct policy *policy, const struct parent *parent)
{
	return parents_find(policy, parent_key(parent->child.under));
}

size_t parent_depth(const struct policy *policy, const struct parent *parent)
{
	size_t depth = 0;

	for (; parent && depth <= LB_PARENT_DEPTH; parent = parent_above(policy, parent))
		depth++;
	return depth;
}

static int read_name(const char *what, const char *text, char name[LB_LABEL_SIZE])
{
	if (!*text)
		return refuse("%s: a parent needs a name", what);
	TRY(name_check(what, text, "._-:/", LONGEST_PARENT_NAME));
	*stpncpy(name, text, LB_LABEL_SIZE - 1) = '\0';
	return 0;
}

int child_from_args(const struct args *args, const struct rate *rate, struct child *child)
{
	*child = (struct child){0};
	if (args->value[OPT_UNDER])
		TRY(read_name("--under", args->value[OPT_UNDER], child->under));
	if (!args->value[OPT_MIN])
		return 0;
	TRY(rate_parse(args->value[OPT_MIN], &child->min));
	/* A customer who is suspended keeps their minimum for the next plan. */
	if (rate->kind == RATE_BLOCK && args_name_customer(args) && rate_has_bucket(&child->min))
		return 0;
	if (!rate_has_bucket(rate) || child->min.kind != rate->kind ||
	    child->min.amount > rate->amount)
		return refuse("--min %s must be in the unit of the rate, %s, and no more than that",
			      rate_text(&child->min).text, rate_text(rate).text);
	return 0;
}

void child_append(const struct child *child, char *text, size_t size)
{
	if (*child->under)
		args_append(text, size, OPT_UNDER, child->under);
	if (child->min.amount)
		args_append(text, size, OPT_MIN, rate_text(&child->min).text);
}

int child_check(const struct policy *policy, const struct child *child, const struct rate *rate)
{
	const struct parent *parent = parents_find(policy, parent_key(child->under));

	if (!parent)
		return *child->under
			       ? refuse("there is no parent named '%s'; first make it with set-parent",
					child->under)
			       : 0;
	if (rate_has_bucket(rate) && rate->kind != parent->rate.kind)
		return refuse(
			"%s is in another unit than the %s of its parent '%s'; use packets or bytes for both",
			rate_text(rate).text, rate_text(&parent->rate).text, parent->name);
	return 0;
}

int parent_from_args(const struct args *args, struct parent *parent)
{
	*parent = (struct parent){0};
	if (args->word_count < 2)
		return refuse("a parent needs a name and a rate, such as: uplink 1gbit");
	TRY(read_name("set-parent", args->words[0], parent->name));
	TRY(rate_parse(args->words[1], &parent->rate));
	if (!rate_has_bucket(&parent->rate))
		return refuse("%s cannot be shared out; give the parent the rate of its link",
			      rate_text(&parent->rate).text);
	parent->key = parent_key(parent->name);
	TRY(args_require(args, OPT_MIN, OPT_UNDER));
	return child_from_args(args, &parent->rate, &parent->child);
}

void parent_format(const struct parent *parent, char text[LB_STATEMENT_SIZE])
{
	snprintf(text, LB_STATEMENT_SIZE, "set-parent %s %s", parent->name,
		 rate_text(&parent->rate).text);
	child_append(&parent->child, text, LB_STATEMENT_SIZE);
}

int policy_set_parent(struct policy *policy, const struct parent *parent)
{
	const struct parent *above = parent_above(policy, parent);
	struct parents *parents = &policy->parents;
	size_t place = place_of(parents, parent->key);

	for (size_t steps = 0; above && above->key != parent->key && steps < parents->count;
	     steps++)
		above = parent_above(policy, above);
	if (above || strcmp(parent->name, parent->child.under) == 0)
		return refuse("'%s' cannot go under '%s': it would lie under itself", parent->name,
			      parent->child.under);
	TRY(child_check(policy, &parent->child, &parent->rate));
	policy_want_review(policy);
	if (!parents_find(policy, parent->key)) {
		if (parents->count == LB_PARENTS)
			return refuse("an interface holds at most 4,096 parents");
		APPEND(parents, *parent);
		memmove(&parents->items[place + 1], &parents->items[place],
			(parents->count - 1 - place) * sizeof(*parent));
	}
	parents->items[place] = *parent;
	return 0;
}

/* The review refuses this if the parent still has children. */
int policy_unset_parent(struct policy *policy, const char *name)
{
	struct parents *parents = &policy->parents;
	struct parent *parent = parents_find(policy, parent_key(name));

	if (!parent)
		return refuse("there is no parent named '%.80s'; `lbctl stats` shows them", name);
	memmove(parent, parent + 1,
		(size_t)(parents->items + --parents->count - parent) * sizeof(*parent));
	policy_want_review(policy);
	return 0;
}

/* The names from the top down, with a separator that sorts before any character of a name. */
static void path_of(const struct policy *policy, const struct parent *parent, size_t depth,
		    char *text, size_t size)
{
	const struct parent *above = parent_above(policy, parent);

	if (above && depth < LB_PARENT_DEPTH)
		path_of(policy, above, depth + 1, text, size);
	text_append(text, size, " %s", parent->name);
}

typedef char parent_path[(LB_PARENT_DEPTH + 1) * LB_LABEL_SIZE];

static int compare_paths(const void *one, const void *other, void *paths)
{
	return strcmp(((parent_path *)paths)[*(const size_t *)one],
		      ((parent_path *)paths)[*(const size_t *)other]);
}

size_t *parents_in_order(const struct policy *policy)
{
	size_t count = policy->parents.count, *order = allocate(count, sizeof(*order));
	AUTO_FREE parent_path *paths = allocate(count, sizeof(*paths));

	for (size_t i = 0; i < count; i++) {
		order[i] = i;
		path_of(policy, &policy->parents.items[i], 0, paths[i], sizeof(*paths));
	}
	qsort_r(order, count, sizeof(*order), compare_paths, paths);
	return order;
}
