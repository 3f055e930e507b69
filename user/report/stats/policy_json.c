#include "report/stats/policy_json.h"

#include "policy/match/match.h"
#include "report/stats/limits.h"

/* A million customers would take gigabytes as one json-c tree, so each is printed as it is made. */
struct array {
	FILE *out;
	bool has_elements;
	const struct listing *listing;
};

static void print_element(struct array *array, json_object *element)
{
	fprintf(array->out, "%s%s", array->has_elements ? "," : "", json_text(element));
	array->has_elements = true;
}

static void add_test(void *object, enum option_id option, const char *value)
{
	struct phrase key = json_key(option_specs[option].name);

	if (match_value_is_number(option))
		json_add_count(object, key.text, strtoull(value, NULL, 10));
	else if (value)
		json_add_text(object, key.text, value);
	else if (option != OPT_INGRESS && option != OPT_EGRESS)
		json_add_flag(object, key.text, true);
}

static void add_limit(json_object *object, const struct limit *limit)
{
	json_add_text(object, "name", limit->name);
	match_visit(&limit->match, add_test, json_add_object(object, "match"));
	limit_add_settings_json(object, limit);
	json_add_flag(object, "count_dropped", limit->count_dropped);
	json_add_flag(object, "delay", limit->delay);
	json_add_text_if_any(object, "shared", limit->pool);
	if (limit->overhead)
		json_add_number(object, "overhead", limit->overhead);
	if (limit->min_frame)
		json_add_count(object, "min_frame", limit->min_frame);
}

static void print_customer(void *array, const struct limit *limit, const struct prefix_rule *rule,
			   const struct prefix_list *customer)
{
	const struct child child = listing_child(((struct array *)array)->listing, rule);
	AUTO_JSON json_object *object = json_object_new_object();

	json_add_text(object, "limit", limit->name);

	json_object *prefixes = json_add_array(object, "prefixes");

	for (size_t i = 0; i < customer->count; i++)
		json_append_text(prefixes, prefix_text(&customer->prefixes[i]).text);
	json_add_flag(object, "each", rule->flags & LB_PREFIX_EACH);
	terms_add_json(object, &rule->rate, &rule->burst);
	child_add_json(object, &child);
	json_add_text_if_any(object, "label", rule->label);
	json_add_date_if_any(object, "until", rule->until);
	print_element(array, object);
}

static void print_allow(void *array, const struct match *match)
{
	static const char *const directions[] = {
		[MATCH_UNSTATED] = "both", [MATCH_INGRESS] = "ingress", [MATCH_EGRESS] = "egress"};
	AUTO_JSON json_object *object = json_object_new_object();

	json_add_text(object, "direction", directions[match->direction]);
	match_visit(match, add_test, json_add_object(object, "match"));
	print_element(array, object);
}

void policy_json_print(const struct listing *listing, const char *interface, FILE *out)
{
	AUTO_JSON json_object *head = json_document();
	struct array customers = {.out = out, .listing = listing}, allows = {.out = out};

	json_add_text(head, "interface", interface);

	json_object *limits = json_add_array(head, "limits");

	for (size_t i = 0; i < listing->limit_count; i++)
		add_limit(json_append_object(limits), listing->limits[i]);
	json_object_object_add(head, "parents", parents_json(listing->policy));

	const char *closing = json_print_head(head, "customers", out);

	for (size_t i = 0; i < listing->limit_count; i++)
		listing_visit_customers(listing, listing->limits[i], print_customer, &customers);
	fputs("],\"allows\":[", out);
	listing_visit_allows(listing, print_allow, &allows);
	fprintf(out, "%s\n", closing);
}
