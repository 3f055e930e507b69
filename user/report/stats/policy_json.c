/* A million entries would take gigabytes as one json-c tree, so each is printed as it is made. */
#include "report/stats/policy_json.h"

#include "policy/match/match.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/units.h"
#include "report/stats/facts.h"
#include "report/stats/limits.h"

#include <string.h>

struct array {
	FILE *out;
	bool has_elements;
	const struct listing *listing;
};

static struct array open_array(const char *key, FILE *out)
{
	fprintf(out, ",\"%s\":[", key);
	return (struct array){.out = out};
}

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

static void print_limit(struct array *array, const struct limit *limit)
{
	AUTO_JSON json_object *object = json_object_new_object();

	json_add_text(object, "name", limit->name);
	json_add_text(object, "scope", scope_text(&limit->scope).text);
	json_add_text(object, "direction", limit_direction_word(limit));
	match_visit(&limit->match, add_test, json_add_object(object, "match"));
	limit_add_terms_json(object, limit);
	json_add_text(object, "drop", drop_policy_name(limit->drop));
	json_add_flag(object, "dry_run", limit->dry_run);
	json_add_flag(object, "count_dropped", limit->count_dropped);
	json_add_flag(object, "delay", limit->delay);
	if (limit->until)
		json_add_text(object, "until", date_text(limit->until).text);
	if (limit->ban)
		json_add_seconds(object, "ban_seconds", limit->ban);
	if (*limit->pool)
		json_add_text(object, "shared", limit->pool);
	child_add_json(object, &limit->child);
	if (limit->overhead)
		json_add_number(object, "overhead", limit->overhead);
	if (limit->min_frame)
		json_add_count(object, "min_frame", limit->min_frame);
	print_element(array, object);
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
	limit_add_terms_json(object, &(struct limit){.rate = rule->rate, .burst = rule->burst});
	child_add_json(object, &child);
	if (*rule->label)
		json_add_text(object, "label", rule->label);
	if (rule->until)
		json_add_text(object, "until", date_text(rule->until).text);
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
	AUTO_JSON json_object *parents = parents_json(listing->policy);
	AUTO_JSON json_object *head = json_document();
	struct array array;

	json_add_text(head, "interface", interface);

	const char *text = json_text(head);

	fprintf(out, "%.*s", (int)(strrchr(text, '}') - text), text);
	array = open_array("limits", out);
	for (size_t i = 0; i < listing->limit_count; i++)
		print_limit(&array, listing->limits[i]);
	fputc(']', out);
	fprintf(out, ",\"parents\":%s", json_text(parents));
	array = open_array("customers", out);
	array.listing = listing;
	for (size_t i = 0; i < listing->limit_count; i++)
		listing_visit_customers(listing, listing->limits[i], print_customer, &array);
	fputc(']', out);
	array = open_array("allows", out);
	listing_visit_allows(listing, print_allow, &array);
	fputs("]}\n", out);
}
