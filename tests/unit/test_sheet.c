/* JSON that is printed as it goes, against the same from json-c. */
#include "datapath.h"
#include "printed.h"
#include "report/format/sheet.h"

#include <math.h>

static void print(const char *text, double number, uint64_t count, FILE *out)
{
	static const struct field fields[] = {{.key = "count", "inner"},
					      {.key = "flag", "inner"},
					      {.key = "text"},
					      {.key = "number", .parts = 1000},
					      {.key = "seconds"}};
	AUTO_JSON json_object *head = json_object_new_object();
	SHEET(sheet, fields);

	sheet_as_json(sheet, head, "rows", out);
	sheet_add_row(sheet);
	sheet_count(sheet, 0, count);
	sheet_flag(sheet, 1, count % 2);
	sheet_text(sheet, 2, text);
	sheet_number(sheet, 3, number);
	sheet_seconds(sheet, 4, count);
	sheet_end(sheet, GRID_ANY_WIDTH, out);
}

static void compare(const char *text, double number, uint64_t count)
{
	AUTO_JSON json_object *document = json_object_new_object();
	json_object *object = json_append_object(json_add_array(document, "rows"));
	json_object *inner = json_add_object(object, "inner");

	json_add_count(inner, "count", count);
	json_add_flag(inner, "flag", count % 2);
	json_add_text(object, "text", text);
	json_add_number(object, "number", round(number * 1000) / 1000);
	json_add_seconds(object, "seconds", count);

	AUTO_FREE char *expected = strdup(PRINTED(json_print(document, out)));

	assert_string_equal(PRINTED(print(text, number, count, out)), expected);
}

static void the_edges_come_out_the_same(void **state)
{
	const char *const texts[] = {"", "a/b", "\"", "\\", "\x1b[2J", "\x7f", "café", "\xff\""};
	const double numbers[] = {0,  -0.0,	    -1.5, 0.0005, 0.9996,
				  10, 1e12 - 0.001, 1e12, NAN,	  INFINITY};
	const uint64_t counts[] = {
		0,	   1, 99999, 100000, SECOND, 1000000 * SECOND - 1, 1000000 * SECOND + 1,
		UINT64_MAX};

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		compare(texts[i % COUNT_OF(texts)], numbers[i], counts[i % COUNT_OF(counts)]);
}

static void random_values_come_out_the_same(void **state)
{
	seed_with(3);
	for (int round = 0; round < 20000; round++) {
		const char text[] = {(char)below(256), (char)below(128), 0};

		compare(text, ldexp((double)below(UINT32_MAX), (int)below(60) - 40),
			below(UINT64_MAX) >> below(64));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_edges_come_out_the_same),
		cmocka_unit_test(random_values_come_out_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
