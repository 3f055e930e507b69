#include "report/why.h"

#include "policy/allow.h"
#include "policy/customers.h"
#include "policy/listing.h"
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
	return (struct lb_packet){
		.key = {address->address, address->address, .family = address->family,
			.src_length = address->length, .dst_length = address->length},
		.unread = LB_ALL_FIELDS & ~(1U << end),
		.direction = (uint8_t)direction,
	};
}

/* A remote host is the source of what arrives, and the destination of what leaves. */
static enum lb_field far_end(enum lb_direction direction)
{
	return direction == LB_INGRESS ? LB_FIELD_SRC : LB_FIELD_DST;
}

/* Whether the match takes packets that have the subject at that end. The subject is taken for this
 * host's own address only if the match names one, as --to does for arriving packets. */
static enum match_answer judge(const struct inquiry *inquiry, const struct subject *subject,
			       const struct match *match, enum lb_field end)
{
	struct match bound = policy_bind(inquiry->policy, match);
	struct lb_packet packet = packet_with(&subject->address, end, match_hook(match));

	if (!subject->has_address)
		packet.unread = LB_ALL_FIELDS;
	if (subject->member.length && !subject->is_behind_router) {
		bound.member = (const char *)subject->member.address.bytes;
		packet.unread &= ~LB_FIELD_BIT(MEMBER);
	}
	if (end != far_end(match_hook(match)) &&
	    !match_has(match, end == LB_FIELD_SRC ? OPT_FROM : OPT_TO))
		return MATCH_NO;
	return match_judge(&bound, &packet);
}

/* Several subjects may lead to the same allow, ban or list. A repeat is freed. */
static void append_once(json_object *array, json_object *element)
{
	for (size_t i = 0; i < json_object_array_length(array); i++)
		if (json_object_equal(json_object_array_get_idx(array, i), element)) {
			json_object_put(element);
			return;
		}
	json_object_array_add(array, element);
}

static void add_allow(json_object *allows, const struct match *match, bool covers_all)
{
	json_object *object = allocated(json_object_new_object());
	char text[LB_STATEMENT_SIZE];

	allow_format(match, text);
	json_add_text(object, "statement", text);
	json_add_flag(object, "covers_all_it_sends",
		      covers_all && match->direction != MATCH_EGRESS);
	append_once(allows, object);
}

static int add_allowed_prefixes(const struct policy *policy, const struct prefix *address,
				bool is_only_subject, json_object *allows)
{
	for (uint8_t section = LB_SECTION_ALLOW_REMOTE; section <= LB_SECTION_ALLOW_LOCAL;
	     section++) {
		for (unsigned length = 0; length <= address->length; length++) {
			struct prefix wider = prefix_of(&address->address, address->family, length);
			struct match matches[ALLOWS_PER_RULE];
			struct prefix_rule rule;
			int found = prefix_table_get(policy->prefixes, section, &wider, &rule);

			TRY(found);
			for (size_t i = 0; found && i < allows_of_rule(&rule, matches); i++)
				add_allow(allows, &matches[i],
					  is_only_subject && section == LB_SECTION_ALLOW_REMOTE);
		}
	}
	return 0;
}

static int add_allows(const struct inquiry *inquiry, const struct subject *subject,
		      json_object *allows)
{
	const struct policy *policy = inquiry->policy;
	const bool is_only_subject = inquiry->subjects->count == 1;

	if (subject->has_address)
		TRY(add_allowed_prefixes(policy, &subject->address, is_only_subject, allows));
	for (const struct match *match = policy->allows;
	     match < policy->allows + policy->allow_count; match++) {
		enum lb_field far = far_end(match_hook(match));
		enum match_answer answer = judge(inquiry, subject, match, far);

		if (answer || judge(inquiry, subject, match, field_opposite(far)))
			add_allow(allows, match, is_only_subject && answer == MATCH_YES);
	}
	return 0;
}

static void add_bans(const struct inquiry *inquiry, json_object *bans)
{
	for (size_t i = 0; i < inquiry->bans->count; i++) {
		const struct ban *ban = &inquiry->bans->items[i];
		json_object *object = allocated(json_object_new_object());

		json_add_text(object, "src", prefix_text(&ban->prefix).text);
		if (ban->holder)
			json_add_text(object, "by", inquiry->holders->names[ban->holder]);
		if (ban->deadline != LB_BAN_FOREVER)
			json_add_seconds(object, "seconds_left",
					 ban->deadline - inquiry->snapshot->now);
		append_once(bans, object);
	}
}

static void add_lists(const struct inquiry *inquiry, const struct subject *subject,
		      json_object *lists)
{
	for (const struct lb_list *list = inquiry->lists->slots;
	     subject->has_address && list < inquiry->lists->slots + LB_LISTS; list++)
		if (*list->name &&
		    list_source_holds(&inquiry->policy->lists, list->name, &subject->address))
			append_once(lists, json_new_text(list->name));
}

/* The subjects that one limit treats alike: as one customer, or as no customer. */
struct party {
	struct subjects subjects;
	struct prefix_rule customer;
	bool is_customer;
};

static enum claim claim_of(const struct inquiry *inquiry, const struct subjects *subjects,
			   const struct flow *flow)
{
	enum claim best = CLAIM_NONE;

	for (size_t i = 0; i < subjects->count && best != CLAIM_OWN; i++) {
		const enum claim claim = subject_claim(&subjects->items[i], flow, inquiry->policy);

		best = MAX(best, claim);
	}
	return best;
}

static bool is_claimed(const void *context, const struct flow *flow)
{
	const struct inquiry *inquiry = context;

	return claim_of(inquiry, inquiry->subjects, flow);
}

static bool has_own_bucket(const struct inquiry *inquiry, const struct subjects *subjects,
			   const struct limit_snapshot *entry, const struct flow_list *flows)
{
	for (size_t i = 0; i < flows->count; i++)
		if (flows->flows[i].limit == entry &&
		    claim_of(inquiry, subjects, &flows->flows[i]) == CLAIM_OWN)
			return true;
	return false;
}

static void add_buckets(const struct inquiry *inquiry, const struct subjects *subjects,
			json_object *object, const struct limit_snapshot *entry,
			const struct flow_list *flows)
{
	json_object *buckets = json_add_array(object, "buckets");
	bool only_own = has_own_bucket(inquiry, subjects, entry, flows);
	size_t count = 0;

	for (size_t i = 0; i < flows->count; i++) {
		const struct flow *flow = &flows->flows[i];

		if (flow->limit != entry ||
		    claim_of(inquiry, subjects, flow) < (only_own ? CLAIM_OWN : CLAIM_SHARED) ||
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

/* Only a whole IPv4 address or an IPv6 /64 has a class under --drop fair. */
static void add_class_and_proofs(const struct inquiry *inquiry, const struct subject *subject,
				 json_object *object, const struct limit_snapshot *entry)
{
	const struct prefix *address = &subject->address;
	const struct limit *limit = &entry->limit;

	if (limit->drop == DROP_FAIR && !scope_has_one_source(&limit->scope) &&
	    address->length >= (address->family == LB_IPV4 ? 32 : 64))
		json_add_text(object, "class",
			      class_word(fair_class_of(inquiry->sources, limit, address,
						       inquiry->snapshot->now)));
	if (limit_has_topic(limit, TOPIC_PROOF))
		counters_add_json(object, TOPIC_PROOF, &entry->counters);
}

static void add_terms(const struct inquiry *inquiry, const struct party *party,
		      const struct limit *limit, json_object *object)
{
	const struct prefix_rule *customer = party->is_customer ? &party->customer : NULL;
	const struct parent_snapshot *parent =
		parent_with_key(inquiry->snapshot,
				(customer ? customer->under : 0) ?: parent_key(limit->child.under));

	json_add_text(object, "rate", rate_text(customer ? &customer->rate : &limit->rate).text);
	if (customer) {
		json_add_text(object, "for", prefix_text(&customer->prefix).text);
		json_add_date_if_any(object, "until", customer->until);
		json_add_text_if_any(object, "label", customer->label);
	}
	if (parent) {
		json_add_text(object, "under", parent->parent.name);
		json_add_number(object, "factor", parent->factor);
	}
}

static bool any_matches(const struct inquiry *inquiry, const struct subjects *subjects,
			const struct match *match, enum lb_field end)
{
	for (size_t i = 0; i < subjects->count; i++)
		if (judge(inquiry, &subjects->items[i], match, end))
			return true;
	return false;
}

static const char *lacked_by_all(const struct subjects *subjects, const struct limit *limit)
{
	for (size_t i = 0; i < subjects->count; i++)
		if (!subject_lacks(&subjects->items[i], limit))
			return NULL;
	return subject_lacks(subjects->items, limit);
}

static void add_party(const struct inquiry *inquiry, const struct party *party,
		      const struct limit_snapshot *entry, const struct flow_list *flows,
		      json_object *limits)
{
	const struct subjects *subjects = &party->subjects;
	const struct limit *limit = &entry->limit;
	enum lb_field end = far_end(match_hook(&limit->match));
	enum lb_field keyed = limit->scope.fields & SCOPE_SRC ? LB_FIELD_SRC : LB_FIELD_DST;
	char text[LB_STATEMENT_SIZE];

	if (party->is_customer && !scope_goes_by_link(&limit->scope) && keyed != end) {
		end = keyed;
	} else if (!any_matches(inquiry, subjects, &limit->match, end)) {
		end = field_opposite(end);
		if (!any_matches(inquiry, subjects, &limit->match, end) &&
		    (scope_goes_by_link(&limit->scope) ||
		     !has_own_bucket(inquiry, subjects, entry, flows)))
			return;
	}

	json_object *object = json_append_object(limits);

	limit_format(limit, text);
	json_add_text(object, "name", limit->name);
	json_add_text(object, "statement", text);
	json_add_text(object, "as", end == LB_FIELD_SRC ? "src" : "dst");
	json_add_text(object, "state", limit_state_word(entry->state));
	json_add_flag(object, "dry_run", limit->dry_run);
	add_terms(inquiry, party, limit, object);
	json_add_text_if_any(object, "unknown", lacked_by_all(subjects, limit));
	if (end == LB_FIELD_SRC)
		add_class_and_proofs(inquiry, subjects->items, object, entry);
	add_buckets(inquiry, subjects, object, entry, flows);
}

/* Fills in which of the limit's customers the subject is, if any. */
static int find_party(const struct inquiry *inquiry, const struct subject *subject,
		      const struct limit *limit, struct party *party)
{
	const struct prefix *name = subject_as_customer(subject, &limit->scope);
	int found = name ? customers_find(inquiry->policy, limit, name, clock_ns(CLOCK_REALTIME),
					  &party->customer)
			 : 0;

	party->is_customer = found > 0;
	return MIN(found, 0);
}

static bool is_same_party(const struct party *one, const struct party *other)
{
	if (!one->is_customer || !other->is_customer)
		return one->is_customer == other->is_customer;
	return one->customer.until == other->customer.until &&
	       (one->customer.group ? one->customer.group == other->customer.group
				    : prefix_rule_compare(&one->customer, &other->customer) == 0);
}

/* Adds the limit once for each party. Subjects whose buckets cannot be found are left out, unless
 * that goes for all of them. */
static int add_limit(const struct inquiry *inquiry, const struct limit_snapshot *entry,
		     const struct flow_list *flows, json_object *limits)
{
	const struct subjects *all = inquiry->subjects;
	AUTO_FREE bool *is_done = allocate(all->count, sizeof(bool));
	const bool knows_any = !lacked_by_all(all, &entry->limit);

	for (size_t i = 0; knows_any && i < all->count; i++)
		is_done[i] = subject_lacks(&all->items[i], &entry->limit);
	for (size_t first = 0; first < all->count; first++) {
		AUTO_GROWING struct party party = {0};
		struct party other = {0};

		if (is_done[first])
			continue;
		TRY(find_party(inquiry, &all->items[first], &entry->limit, &party));
		APPEND(&party.subjects, all->items[first]);
		for (size_t i = first + 1; i < all->count; i++) {
			TRY(find_party(inquiry, &all->items[i], &entry->limit, &other));
			if (!is_done[i] && is_same_party(&party, &other)) {
				APPEND(&party.subjects, all->items[i]);
				is_done[i] = true;
			}
		}
		add_party(inquiry, &party, entry, flows, limits);
	}
	return 0;
}

static void add_question(const struct inquiry *inquiry, json_object *document)
{
	json_add_text(document, "interface", inquiry->snapshot->name);
	json_add_text(document, inquiry->kind, inquiry->word);
	if (inquiry->lines)
		json_append_lines(json_add_array(document, "lines"), inquiry->lines);
}

int why_document(const struct inquiry *inquiry, json_object **made)
{
	CLEANUP(flows_free)
	struct flow_list flows = {
		.top = FLOWS_ALL, .live = true, .takes = is_claimed, .context = inquiry};
	AUTO_JSON json_object *document = json_document();

	add_question(inquiry, document);

	json_object *allows = json_add_array(document, "allows");

	add_bans(inquiry, json_add_array(document, "bans"));

	json_object *lists = json_add_array(document, "lists");
	json_object *limits = json_add_array(document, "limits");

	for (size_t i = 0; i < inquiry->subjects->count; i++) {
		TRY(add_allows(inquiry, &inquiry->subjects->items[i], allows));
		add_lists(inquiry, &inquiry->subjects->items[i], lists);
	}
	flows_collect(&flows, inquiry->snapshot, inquiry->table, inquiry->policy);
	for (size_t i = 0; i < inquiry->snapshot->limit_count; i++)
		TRY(add_limit(inquiry, &inquiry->snapshot->limits[i], &flows, limits));
	*made = TAKE(document);
	return 0;
}
