/* A row of include/rows/ whose columns do not suit each other would compile, and then match or
 * report something else than it says. */
#include "grammar.h"
#include "policy/match/match.h"
#include "policy/match/packet.h"
#include "report/stats/counters.h"
#include "report/stats/metric_list.h"

#include <string.h>

#define TABLE_OF(id, member, table, ...) [LB_FIELD_##id] = #table,

static const char *const tables[LB_FIELDS] = {LB_NUMBER_FIELDS(TABLE_OF)};

static bool table_suits(const struct match_row *row)
{
	const char *table = tables[row->field];

	if (strcmp(table, "byte") == 0)
		return field_size(row->field) == 1;
	if (strcmp(table, "range") == 0)
		return field_size(row->field) <= 2 && row->syntax == &syntax_ranges;
	return field_size(row->field) <= 4 && !row->negated &&
	       (row->syntax == &syntax_number || row->syntax == &syntax_masked);
}

static uint64_t highest_value(const struct match_row *row)
{
	if (row->syntax == &syntax_masked)
		return UINT32_MAX;
	return row->domain ? row->domain->highest : (uint64_t)row->highest << row->shift;
}

static void each_syntax_suits_its_field(void **state)
{
	for (size_t i = 0; i < MATCH_OPTIONS; i++) {
		const struct match_row *row = &match_rows[i];
		const char *name = option_specs[row->option].name;

		assert_int_equal(row->option, OPT_FIRST_MATCH + i);
		if (!tables[row->field])
			continue;
		if (!table_suits(row))
			fail_msg("--%s cannot have a %s table", name, tables[row->field]);
		if (highest_value(row) >> 8 * field_size(row->field))
			fail_msg("--%s takes values that its member cannot hold", name);
	}
}

static bool same_text(const char *one, const char *other)
{
	return strcmp(one ?: "", other ?: "") == 0;
}

static void each_counter_has_a_key_of_its_own(void **state)
{
	FOR_EACH_COUNTER(row) {
		assert_non_null(row->json.key);
		for (const struct counter_row *earlier = counter_rows; earlier < row; earlier++)
			if (topic_is_of_limit(row->topic) == topic_is_of_limit(earlier->topic) &&
			    same_text(row->json.key, earlier->json.key) &&
			    same_text(row->json.within, earlier->json.within))
				fail_msg("two counters have the key %s", row->json.key);
	}
}

static void note_name(void *names, const struct metric *metric)
{
	if (json_object_object_get(names, metric->name))
		fail_msg("two metrics have the name %s", metric->name);
	json_add_flag(names, metric->name, true);
}

/* Prometheus knows a counter by that ending. */
static void each_counter_has_metrics_of_its_own_that_end_in_total(void **state)
{
	AUTO_JSON json_object *names = json_object_new_object();

	metrics_visit(note_name, names);
	FOR_EACH_COUNTER(row) {
		const char *const own[] = {row->metric.name, row->bytes_metric.name};

		for (size_t i = 0; i < COUNT_OF(own); i++)
			if (own[i] && !(json_object_object_get(names, own[i]) &&
					same_text(strrchr(own[i], '_'), "_total")))
				fail_msg("%s is not on the page as a counter", own[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_syntax_suits_its_field),
		cmocka_unit_test(each_counter_has_a_key_of_its_own),
		cmocka_unit_test(each_counter_has_metrics_of_its_own_that_end_in_total),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
