#include "report/flows.h"

#include "policy/terms.h"
#include "report/facts.h"

#include <string.h>

#define RECENT (60 * NS_PER_SECOND)
#define FIRST_CAPACITY 64

enum standing {
	NEVER_DROPPED,
	OLD_OFFENDER,
	OFFENDER,
	BANNED,
};

struct collection {
	struct flow_list *list;
	const struct snapshot *snapshot;
	const struct limit_snapshot *last_limit;
	bool has_cutoff; /* flows[top - 1] is the mildest that can still make the list */
};

static enum standing standing_of(const struct flow *flow)
{
	if (flow->ban_left)
		return BANNED;
	if (!flow->drops)
		return NEVER_DROPPED;
	return flow->idle < RECENT ? OFFENDER : OLD_OFFENDER;
}

#define HIGHER_FIRST(one, other) (((one) < (other)) - ((one) > (other)))

static int compare_worst_first(const void *left, const void *right)
{
	const struct flow *one = left, *other = right;

	return HIGHER_FIRST(standing_of(one), standing_of(other))
		       ?: HIGHER_FIRST(one->drops, other->drops)
		       ?: HIGHER_FIRST(one->fill, other->fill)
				  ?: memcmp(&one->key, &other->key, sizeof(one->key));
}

static void sort_and_trim(struct flow_list *list)
{
	if (list->count > 1)
		qsort(list->flows, list->count, sizeof(*list->flows), compare_worst_first);
	list->count = MIN(list->count, list->top);
}

/* The list grows to twice `top` and is then halved, so most flows cost one comparison. */
static void offer(struct collection *collection, const struct flow *flow)
{
	struct flow_list *list = collection->list;

	list->found++;
	if (list->count / 2 >= list->top) {
		sort_and_trim(list);
		collection->has_cutoff = true;
	}
	if (collection->has_cutoff && compare_worst_first(flow, &list->flows[list->top - 1]) >= 0)
		return;
	if (list->count == list->capacity) {
		list->capacity = MAX(2 * list->capacity, FIRST_CAPACITY);
		list->flows = reallocate(list->flows, list->capacity, sizeof(*list->flows));
	}
	list->flows[list->count++] = *flow;
}

/* A label with other terms than the limit's is a --for customer's, or predates a change. */
static void measure_level(struct flow *flow, union lb_label label, uint64_t backlog)
{
	const struct lb_terms *terms = &flow->limit->terms;
	uint16_t scale = label.scale & (uint16_t)~LB_SCALE_PHASE;
	bool same_rate = scale == terms->scale;
	double cost = same_rate ? terms_cost(terms) : scale_cost(scale);
	double capacity = same_rate && label.depth == terms->depth ? (double)terms->capacity
								   : depth_capacity(label.depth);

	flow->level = cost > 0 ? (double)backlog / cost : 0;
	flow->fill = (double)backlog < capacity ? (double)backlog / capacity : 1;
}

static void visit(struct collection *collection, struct lb_bucket bucket,
		  const struct lb_record *record)
{
	uint64_t now = collection->snapshot->now;
	uint64_t empty_at = bucket.word & LB_WORD_TIME;

	if (empty_at <= now && bucket.label.history <= LB_HISTORY_CLEAN)
		return;
	if (bucket.label.history == LB_HISTORY_UNNAMED) {
		collection->list->unnamed++;
		return;
	}
	if (!collection->last_limit || collection->last_limit->id != record->limit_id)
		collection->last_limit = limit_with_id(collection->snapshot, record->limit_id);
	if (!collection->last_limit)
		return;

	const struct limit *limit = &collection->last_limit->limit;
	struct flow flow = {
		.snapshot = collection->snapshot,
		.limit = collection->last_limit,
		.key = record->key,
		.drops = table_bucket_drops(bucket.label, record),
		.idle = excess_over(now, empty_at),
	};

	if ((bucket.word & LB_WORD_BANNED) && limit->ban) {
		flow.ban_left = MIN(excess_over(record->banned_at + limit->ban, now), limit->ban);
		flow.fill = flow.ban_left ? 1 : 0;
		flow.level = flow.fill * burst_units(&limit->rate, &limit->burst);
	} else if (empty_at > now) {
		measure_level(&flow, bucket.label, empty_at - now);
	}
	offer(collection, &flow);
}

void flows_collect(struct flow_list *list, const struct snapshot *snapshot,
		   const struct table_view *table)
{
	struct collection collection = {.list = list, .snapshot = snapshot};

	for (size_t set = 0; set < table->count; set++)
		for (size_t way = 0; way < LB_WAYS; way++)
			visit(&collection, table->sets[set].ways[way],
			      &table->records[set].ways[way]);
	sort_and_trim(list);
}

void flows_free(struct flow_list *list)
{
	free(list->flows);
	*list = (struct flow_list){.top = list->top};
}
