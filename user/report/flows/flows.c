#include "report/flows/flows.h"

#include "bpf/feature/ban.h"
#include "compile/host.h"
#include "policy/customers.h"
#include "policy/match/member_name.h"
#include "policy/parents.h"
#include "policy/scope.h"
#include "policy/value/mac.h"
#include "policy/value/terms.h"
#include "policy/value/units.h"
#include "report/flows/key.h"
#include "report/stats/facts.h"
#include "util/error.h"

#include <string.h>

#define RECENT (60 * NS_PER_SECOND)
#define SETS_BETWEEN_CLOCK_READS 256
#define FIRST_CAPACITY 64

enum severity {
	NEVER_DROPPED,
	OLD_OFFENDER,
	OFFENDER,
	BANNED,
};

struct collection {
	struct flow_list *list;
	const struct snapshot *snapshot;
	const struct limit_snapshot *last_limit;
	uint64_t now;
	bool has_cutoff; /* flows[top - 1] is the mildest that can still make the list */
};

static enum severity severity_of(const struct flow *flow)
{
	if (flow->ban_left)
		return BANNED;
	if (!flow->drops)
		return NEVER_DROPPED;
	return flow->idle < RECENT ? OFFENDER : OLD_OFFENDER;
}

static int compare_worst_first(const void *left, const void *right)
{
	const struct flow *one = left, *other = right;

	return ORDER(severity_of(other), severity_of(one)) ?: ORDER(other->drops, one->drops)
		?: ORDER(other->fill, one->fill) ?: memcmp(&one->key, &other->key, sizeof(one->key));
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

/* A banned bucket is shown as full. */
static void set_level(struct flow *flow, double backlog, double cost, double capacity)
{
	if (flow->ban_left)
		backlog = capacity;
	if (backlog <= 0 || cost <= 0)
		return;
	flow->level = backlog / cost;
	flow->fill = backlog < capacity ? backlog / capacity : 1;
}

static uint16_t scale_of(const struct flow *flow)
{
	return flow->tag.scale & (uint16_t)~LB_SCALE_PHASE;
}

static bool was_charged_by(const struct flow *flow, const struct lb_terms *terms)
{
	return scale_of(flow) == terms->scale && flow->tag.depth == terms->depth;
}

/* Under a busy parent each packet costs more time, so the same backlog is fewer packets. */
static void allow_for_parent(struct flow *flow, uint64_t under, const struct rate *rate,
			     const struct rate *min)
{
	const struct parent_snapshot *parent = parent_with_key(flow->snapshot, under);

	if (parent && rate->amount)
		flow->level *=
			MIN(1, MAX(parent->factor, (double)min->amount / (double)rate->amount));
}

/* A bucket's tag says at which rate it was charged. If that is not the limit's, either the bucket
 * is a --for customer's, or the rate was changed and the bucket has not been converted yet. In the
 * second case, this shows the level that the conversion will give. */
static void measure_level(struct flow *flow, uint64_t now)
{
	const struct limit_snapshot *limit = flow->limit;
	double backlog = (double)flow->backlog;
	double capacity = (double)limit->terms.capacity;
	double cost = terms_cost(&limit->terms);

	if (was_charged_by(flow, &limit->terms) || limit->limit.lease.renewed) {
		set_level(flow, backlog, cost, capacity);
	} else if (limit->customers) {
		set_level(flow, backlog, scale_cost(scale_of(flow)),
			  depth_capacity(flow->tag.depth));
	} else {
		double elapsed = (double)excess_over(now, limit->terms_since);
		double converted = (backlog + elapsed) * cost / scale_cost(scale_of(flow));

		set_level(flow, MIN(converted, capacity) - elapsed, cost, capacity);
	}
	if (*limit->limit.child.under)
		allow_for_parent(flow, parent_key(limit->limit.child.under), &limit->limit.rate,
				 &limit->limit.child.min);
}

/* What a --for line would name for this flow: its member, its MAC or its address. */
static struct prefix flow_customer(const struct flow *flow)
{
	if (flow->member)
		return member_name_of(flow->member);
	if (scope_has_mac(&flow->limit->limit.scope))
		return mac_of(lb_key_mac(&flow->key));
	return flow_address(flow, flow_sender_field(flow));
}

/* A tag has a customer's burst only roughly, and does not say whether it counts packets or bytes.
 * That is enough to choose the worst flows, so only those are looked up in the policy for their
 * exact level. While the policy is changing, the estimate stays. */
static void measure_customer(struct flow *flow, const struct policy *policy)
{
	const struct limit *limit = &flow->limit->limit;
	const struct prefix address = flow_customer(flow);
	struct prefix_rule rule;

	if (customers_find(policy, limit, &address, clock_ns(CLOCK_REALTIME), &rule) <= 0 ||
	    !rate_has_bucket(&rule.rate))
		return;

	struct lb_terms terms = terms_make(&rule.rate, burst_time(&rule.rate, &rule.burst));

	flow->in_bytes = rule.rate.kind == RATE_BYTES;
	if (!was_charged_by(flow, &terms))
		return;
	set_level(flow, (double)flow->backlog, terms_cost(&terms), (double)terms.capacity);
	allow_for_parent(flow, rule.under ?: parent_key(limit->child.under), &rule.rate, &rule.min);
}

/* Returns when the bucket runs empty. The word of a banned bucket holds the ban's end instead, if
 * that is later. */
static uint64_t measure_ban(struct flow *flow, uint64_t word, uint64_t banned_at, uint64_t now)
{
	const struct limit *limit = &flow->limit->limit;
	const struct lb_limit compiled = {.ban = limit->ban,
					  .bans_over_before = flow->limit->bans_over_before};
	struct lb_ban ban = ban_unpack(word, banned_at, &compiled);

	flow->ban_left = MIN(excess_over(ban.ends, now), limit->ban);
	return ban.empty_at;
}

static void visit(struct collection *collection, size_t slot, struct lb_bucket bucket,
		  const struct lb_record *record)
{
	uint64_t now = collection->now;
	uint64_t empty_at = bucket.word & LB_WORD_TIME;

	if (collection->list->only_banned && !(bucket.word & LB_WORD_BANNED))
		return;
	if (empty_at <= now && bucket.tag.history <= LB_HISTORY_CLEAN)
		return;
	if (bucket.tag.history == LB_HISTORY_UNNAMED) {
		collection->list->unnamed++;
		return;
	}
	if (!collection->last_limit || collection->last_limit->id != record->limit_id)
		collection->last_limit = limit_with_id(collection->snapshot, record->limit_id);
	if (!collection->last_limit)
		return;
	/* A ban ends when its member leaves, but its bucket stays until the next attach. */
	if (bucket.word & LB_WORD_BANNED &&
	    members_have_lost(&collection->snapshot->members, &record->key))
		return;

	struct flow flow = {
		.snapshot = collection->snapshot,
		.limit = collection->last_limit,
		.key = record->key,
		.drops = table_bucket_drops(bucket.tag, record),
		.idle = excess_over(now, empty_at),
		.slot = (uint32_t)slot,
		.tag = bucket.tag,
		.in_bytes = collection->last_limit->limit.rate.kind == RATE_BYTES,
	};

	flow.member = key_take_member(&flow.key, &flow.limit->limit.scope, &flow.snapshot->members);
	if (bucket.word & LB_WORD_BANNED)
		empty_at = measure_ban(&flow, bucket.word, record->banned_at, now);
	if (collection->list->only_banned && (!flow.ban_left || flow.limit->state == LIMIT_EXPIRED))
		return;
	flow.backlog = excess_over(empty_at, now);
	if (flow.backlog || flow.ban_left)
		measure_level(&flow, now);
	if (!collection->list->takes || collection->list->takes(collection->list->context, &flow))
		offer(collection, &flow);
}

void flows_collect(struct flow_list *list, const struct snapshot *snapshot,
		   const struct table_view *table, const struct policy *policy)
{
	struct collection collection = {.list = list, .snapshot = snapshot, .now = snapshot->now};

	for (size_t set = 0; set < table->count; set++) {
		if (list->live && set % SETS_BETWEEN_CLOCK_READS == 0)
			collection.now = kernel_clock_ns();
		for (size_t way = 0; way < LB_WAYS; way++)
			visit(&collection, set * LB_WAYS + way, table->sets[set].ways[way],
			      &table->records[set].ways[way]);
	}
	if (list->count > list->top)
		sort_and_trim(list);
	for (size_t i = 0; policy && i < list->count; i++)
		if (list->flows[i].snapshot == snapshot && list->flows[i].limit->customers)
			measure_customer(&list->flows[i], policy);
	sort_and_trim(list);
}

void flows_free(struct flow_list *list)
{
	free(list->flows);
	*list = (struct flow_list){.top = list->top,
				   .live = list->live,
				   .takes = list->takes,
				   .context = list->context};
}

enum lb_field flow_sender_field(const struct flow *flow)
{
	return flow->limit->limit.scope.fields & SCOPE_SRC ? LB_FIELD_SRC : LB_FIELD_DST;
}

struct prefix flow_address(const struct flow *flow, enum lb_field field)
{
	const struct lb_key *key = &flow->key;

	return field == LB_FIELD_SRC ? prefix_of(&key->src, key->family & 1, key->src_length)
				     : prefix_of(&key->dst, key->family & 1, key->dst_length);
}

/* Whether the customer `own` shares a bucket with those of that group. */
static int is_in_group(const struct policy *policy, const struct limit *limit,
		       const struct prefix *own, uint64_t group)
{
	struct prefix_rule rule;
	int found = group ? prefix_table_get(policy->prefixes, limit->section, own, &rule) : 0;

	return found <= 0 ? found : rule.group == group;
}

int flow_holds(const struct flow *flow, enum lb_field field, const struct prefix *prefix,
	       const struct policy *policy)
{
	const struct limit *limit = &flow->limit->limit;
	const struct prefix own = flow_address(flow, field);
	struct prefix_rule rule;

	if (!(limit->scope.fields & (field == LB_FIELD_SRC ? SCOPE_SRC : SCOPE_DST)))
		return false;
	if (prefix_covers(prefix, &own))
		return true;
	if (!flow->limit->customers || scope_goes_by_link(&limit->scope) ||
	    field != flow_sender_field(flow))
		return prefix_covers(&own, prefix);

	int found = policy_find_longest(policy, limit->section, prefix, 0, &rule);

	TRY(found);
	/* A customer within a wider key has a bucket of their own. */
	if (prefix_covers(&own, prefix))
		return !found || rule.prefix.length <= own.length;
	return found ? is_in_group(policy, limit, &own, rule.group) : false;
}

int flow_holds_neighbour(const struct flow *flow, const struct prefix *neighbour,
			 const struct policy *policy)
{
	const struct limit *limit = &flow->limit->limit;
	const bool is_mac = neighbour->family == PREFIX_OF_MAC;
	struct prefix_rule rule;

	if (is_mac ? !scope_has_mac(&limit->scope) : !flow->member)
		return false;

	const struct prefix own =
		is_mac ? mac_of(lb_key_mac(&flow->key)) : member_name_of(flow->member);

	if (prefix_compare(&own, neighbour) == 0)
		return true;
	if (!flow->limit->customers || !customer_suits_scope(&limit->scope, neighbour))
		return false;

	int found = prefix_table_get(policy->prefixes, limit->section, neighbour, &rule);

	return found <= 0 ? found : is_in_group(policy, limit, &own, rule.group);
}
