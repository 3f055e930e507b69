#include "report/why.h"

#include "policy/allow.h"
#include "policy/customers.h"
#include "policy/match/match_judge.h"
#include "policy/parents.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/units.h"
#include "report/flows/flows_print.h"
#include "report/flows/key.h"
#include "report/stats/counters.h"
#include "report/stats/facts.h"
#include "util/error.h"

#include <string.h>

#define MOST_BUCKETS 5

/* A packet of which only one address is known. */
static struct lb_packet packet_with(const struct prefix *address, enum lb_field end,
				    enum lb_direction direction)
{
	struct lb_packet packet = {
		.key = {address->address, address->address, .family = address->family,
			.src_length = address->length, .dst_length = address->length},
		.unread = LB_ALL_FIELDS & ~(1U << end),
		.direction = (uint8_t)direction,
	};

	return packet;
}

/* The end at which a host on the far side of the interface stands. */
static enum lb_field far_end(enum lb_direction direction)
{
	return direction == LB_INGRESS ? LB_FIELD_SRC : LB_FIELD_DST;
}

/* At the near end, an address counts only where the match names it. */
static enum match_answer judge(const struct inquiry *inquiry, const struct match *match,
			       enum lb_field end)
{
	const struct match bound = policy_bind(inquiry->policy, match);
	struct lb_packet packet = packet_with(&inquiry->address, end, match_hook(match));

	if (end != far_end(match_hook(match)) &&
	    !match_has(match, end == LB_FIELD_SRC ? OPT_FROM : OPT_TO))
		return MATCH_NO;
	return match_judge(&bound, &packet);
}

static void add_allow(json_object *allows, const struct match *match, bool covers_all)
{
	json_object *object = json_append_object(allows);
	char text[LB_STATEMENT_SIZE];

	allow_format(match, text);
	json_add_text(object, "statement", text);
	json_add_flag(object, "covers_all_it_sends",
		      covers_all && match->direction != MATCH_EGRESS);
}

static int add_allows(const struct inquiry *inquiry, json_object *allows)
{
	const struct policy *policy = inquiry->policy;
	const struct prefix *address = &inquiry->address;

	for (uint8_t section = LB_SECTION_ALLOW_REMOTE; section <= LB_SECTION_ALLOW_LOCAL;
	     section++) {
		for (unsigned length = 0; length <= address->length; length++) {
			struct prefix wider = prefix_of(&address->address, address->family, length);
			struct match matches[ALLOWS_PER_RULE];
			struct prefix_rule rule;
			int found = prefix_table_get(policy->prefixes, section, &wider, &rule);

			TRY(found);
			for (size_t i = 0; found && i < allows_of_rule(&rule, matches); i++)
				add_allow(allows, &matches[i], section == LB_SECTION_ALLOW_REMOTE);
		}
	}
	for (const struct match *match = policy->allows;
	     match < policy->allows + policy->allow_count; match++) {
		enum lb_field far = far_end(match_hook(match));

		if (judge(inquiry, match, far) || judge(inquiry, match, field_opposite(far)))
			add_allow(allows, match, judge(inquiry, match, far) == MATCH_YES);
	}
	return 0;
}

static void add_bans_and_lists(const struct inquiry *inquiry, json_object *document)
{
	json_object *bans = json_add_array(document, "bans"),
		    *lists = json_add_array(document, "lists");

	for (size_t i = 0; i < inquiry->bans->count; i++) {
		const struct ban *ban = &inquiry->bans->items[i];
		json_object *object = json_append_object(bans);

		json_add_text(object, "src", prefix_text(&ban->prefix).text);
		if (ban->holder)
			json_add_text(object, "by", inquiry->holders->names[ban->holder]);
		if (ban->deadline != LB_BAN_FOREVER)
			json_add_seconds(object, "seconds_left",
					 ban->deadline - inquiry->snapshot->now);
	}
	for (const struct lb_list *list = inquiry->lists->slots;
	     list < inquiry->lists->slots + LB_LISTS; list++)
		if (*list->name &&
		    list_source_holds(&inquiry->policy->lists, list->name, &inquiry->address))
			json_append_text(lists, list->name);
}

static bool holds_address(const struct inquiry *inquiry, const struct flow *flow)
{
	return flow_holds(flow, LB_FIELD_SRC, &inquiry->address, inquiry->policy) > 0 ||
	       flow_holds(flow, LB_FIELD_DST, &inquiry->address, inquiry->policy) > 0;
}

/* A bucket whose key has no far end may hold the packets of any host there. */
static bool may_hold_address(const void *inquiry, const struct flow *flow)
{
	const struct limit *limit = &flow->limit->limit;

	return !(limit->scope.fields &
		 (match_hook(&limit->match) == LB_INGRESS ? SCOPE_SRC : SCOPE_DST)) ||
	       holds_address(inquiry, flow);
}

static bool has_own_bucket(const struct inquiry *inquiry, const struct limit_snapshot *entry,
			   const struct flow_list *flows)
{
	for (size_t i = 0; i < flows->count; i++)
		if (flows->flows[i].limit == entry && holds_address(inquiry, &flows->flows[i]))
			return true;
	return false;
}

static void add_buckets(const struct inquiry *inquiry, json_object *object,
			const struct limit_snapshot *entry, const struct flow_list *flows)
{
	json_object *buckets = json_add_array(object, "buckets");
	bool only_own = has_own_bucket(inquiry, entry, flows);
	size_t count = 0;

	for (size_t i = 0; i < flows->count; i++) {
		const struct flow *flow = &flows->flows[i];

		if (flow->limit != entry || (only_own && !holds_address(inquiry, flow)) ||
		    count++ >= MOST_BUCKETS)
			continue;

		json_object *bucket = flow_json(flow);

		json_add_text(
			bucket, "key",
			key_describe_on(flow->member, &flow->key, entry->limit.scope.fields).text);
		json_add_flag(bucket, "shared", !only_own);
		json_object_array_add(buckets, bucket);
	}
	json_add_count(object, "bucket_count", count);
}

static void add_parent(const struct inquiry *inquiry, json_object *object, uint64_t key)
{
	for (size_t i = 0; key && i < inquiry->snapshot->parent_count; i++)
		if (inquiry->snapshot->parents[i].parent.key == key) {
			json_add_text(object, "under", inquiry->snapshot->parents[i].parent.name);
			json_add_number(object, "factor", inquiry->snapshot->parents[i].factor);
		}
}

/* A limit tells sources apart by an IPv4 address or an IPv6 /64. */
static void add_standing(const struct inquiry *inquiry, json_object *object,
			 const struct limit_snapshot *entry)
{
	const struct prefix *address = &inquiry->address;
	const struct limit *limit = &entry->limit;

	if (limit->drop == DROP_FAIR && !scope_has_one_source(&limit->scope) &&
	    address->length >= (address->family == LB_IPV4 ? 32 : 64))
		json_add_text(object, "class",
			      class_word(fair_class_of(inquiry->sources, limit, address,
						       inquiry->snapshot->now)));
	if (limit_has_topic(limit, TOPIC_PROOF))
		counters_add_json(object, TOPIC_PROOF, &entry->counters);
}

static int add_limit(const struct inquiry *inquiry, const struct limit_snapshot *entry,
		     const struct flow_list *flows, json_object *limits)
{
	const struct limit *limit = &entry->limit;
	enum lb_field end = far_end(match_hook(&limit->match));
	enum lb_field keyed = limit->scope.fields & SCOPE_SRC ? LB_FIELD_SRC : LB_FIELD_DST;
	struct prefix_rule customer;
	int is_customer = customers_find(inquiry->policy, limit, &inquiry->address,
					 clock_ns(CLOCK_REALTIME), &customer);
	char text[LB_STATEMENT_SIZE];

	TRY(is_customer);
	if (is_customer && keyed != end) {
		end = keyed;
	} else if (!judge(inquiry, &limit->match, end)) {
		end = field_opposite(end);
		if (!judge(inquiry, &limit->match, end) && !has_own_bucket(inquiry, entry, flows))
			return 0;
	}

	json_object *object = json_append_object(limits);

	limit_format(limit, text);
	json_add_text(object, "name", limit->name);
	json_add_text(object, "statement", text);
	json_add_text(object, "as", end == LB_FIELD_SRC ? "src" : "dst");
	json_add_text(object, "state", limit_state_word(entry->state));
	json_add_flag(object, "dry_run", limit->dry_run);
	json_add_text(object, "rate", rate_text(is_customer ? &customer.rate : &limit->rate).text);
	if (is_customer)
		json_add_text(object, "for", prefix_text(&customer.prefix).text);
	if (is_customer && customer.until)
		json_add_text(object, "until", date_text(customer.until).text);
	if (is_customer && *customer.label)
		json_add_text(object, "label", customer.label);
	add_parent(inquiry, object,
		   (is_customer ? customer.under : 0) ?: parent_key(limit->child.under));
	if (end == LB_FIELD_SRC)
		add_standing(inquiry, object, entry);
	add_buckets(inquiry, object, entry, flows);
	return 0;
}

int why_document(const struct inquiry *inquiry, json_object **made)
{
	CLEANUP(flows_free)
	struct flow_list flows = {
		.top = FLOWS_ALL, .live = true, .takes = may_hold_address, .context = inquiry};
	AUTO_JSON json_object *document = json_document();

	json_add_text(document, "interface", inquiry->snapshot->name);
	json_add_text(document, "address", prefix_text(&inquiry->address).text);
	TRY(add_allows(inquiry, json_add_array(document, "allows")));
	add_bans_and_lists(inquiry, document);
	flows_collect(&flows, inquiry->snapshot, inquiry->table, inquiry->policy);

	json_object *limits = json_add_array(document, "limits");

	for (size_t i = 0; i < inquiry->snapshot->limit_count; i++)
		TRY(add_limit(inquiry, &inquiry->snapshot->limits[i], &flows, limits));
	*made = TAKE(document);
	return 0;
}
