/* Prints the rows of include/rows/ as JSON, as lbctl itself sees them, for harness/reference.py. */
#include "policy/match/match.h"
#include "report/stats/counters.h"
#include "report/stats/metric_list.h"

#define MANUAL_OF_FIELD(id, member, table, header, type, name, value, syntax, help, manual) manual,
#define MANUAL_OF_OPTION(id, field, name, value, syntax, help, manual) manual,

static void add_if_set(json_object *object, const char *key, const char *text)
{
	if (text)
		json_add_text(object, key, text);
}

static void add_options(json_object *array)
{
	static const char *const manuals[] = { LB_MATCH_ROWS(MANUAL_OF_FIELD, MANUAL_OF_OPTION) };

	for (size_t i = 0; i < MATCH_OPTIONS; i++) {
		const struct option_spec *spec = &option_specs[match_rows[i].option];
		json_object *option = json_append_object(array);

		json_add_text(option, "name", spec->name);
		add_if_set(option, "value", spec->value_name);
		json_add_text(option, "manual", manuals[i]);
		json_add_text(option, "key", json_key(spec->name).text);
		json_add_flag(option, "is_number", match_value_is_number(match_rows[i].option));
	}
}

static void add_place(json_object *object, const char *key, const struct counter_place *place)
{
	if (place->within)
		json_add_text(object, key, phrase_of("%s.%s", place->within, place->key).text);
	else
		add_if_set(object, key, place->key);
}

static void add_counter(json_object *counter, const struct counter_row *row)
{
	static const char *const kinds[] = {[COUNTER_COUNT] = "count",
					    [COUNTER_TALLY] = "tally",
					    [COUNTER_MICROSECONDS] = "seconds",
					    [COUNTER_BY_CLASS] = "by class"};
	static const char *const options[TOPICS] = {
		[TOPIC_DRY_RUN] = "--dry-run", [TOPIC_BAN] = "--ban",
		[TOPIC_DELAY] = "--delay",     [TOPIC_EARLY] = "--drop early",
		[TOPIC_FAIR] = "--drop fair",  [TOPIC_PROOF] = "--drop fair` or `--syn --ban"};

	json_add_text(counter, "kind", kinds[row->kind]);
	json_add_flag(counter, "of_limit", topic_is_of_limit(row->topic));
	add_if_set(counter, "only_with", options[row->topic]);
	json_add_text(counter, "manual", row->manual);
	add_place(counter, "key", &row->json);
	add_place(counter, "simulate", &row->simulate);
	add_if_set(counter, "metric", row->metric.name);
	add_if_set(counter, "bytes_metric", row->bytes_metric.name);
}

static void add_metric(void *array, const struct metric *metric)
{
	json_append_text(array, metric->name);
}

static void describe_metric(void *array, const struct metric *metric)
{
	static const char *const levels[] = {
		[PER_INTERFACE] = "interface", [PER_LIMIT] = "limit", [PER_PARENT] = "parent"};
	json_object *object = json_append_object(array);
	json_object *variants = json_add_array(object, "variants");

	json_add_text(object, "name", metric->name);
	json_add_text(object, "level", levels[metric->level]);
	json_add_text(object, "help", metric->help);
	json_add_text(object, "path", metric->path);
	add_if_set(object, "label", metric->label);
	add_if_set(object, "unit", metric->unit);
	for (size_t i = 0; i < METRIC_VARIANTS && metric->variants[i]; i++)
		json_append_text(variants, metric->variants[i]);
}

int main(void)
{
	AUTO_JSON json_object *document = json_document();
	json_object *counters = json_add_array(document, "counters");

	FOR_EACH_COUNTER(row)
		add_counter(json_append_object(counters), row);
	add_options(json_add_array(document, "options"));
	metrics_visit(add_metric, json_add_array(document, "metrics"));
	metrics_visit(describe_metric, json_add_array(document, "described_metrics"));
	json_print(document, stdout);
	return 0;
}
