/* JSON that is printed as it goes, against the same from json-c. */
#include "datapath.h"
#include "printed.h"
#include "report/format/json_stream.h"

#include <math.h>

static void print(const char *text, double number, uint64_t count, FILE *out)
{
	struct json_stream stream = json_stream_begin(out);
	struct json_stream inner = json_stream_object(&stream, "inner");

	json_stream_count(&inner, "count", count);
	json_stream_flag(&inner, "flag", count % 2);
	json_stream_end(&inner);
	json_stream_text(&stream, "text", text);
	json_stream_rounded(&stream, "number", number, 1000);
	json_stream_seconds(&stream, "seconds", count);
	json_stream_end(&stream);
}

static void compare(const char *text, double number, uint64_t count)
{
	AUTO_JSON json_object *object = json_object_new_object();
	json_object *inner = json_add_object(object, "inner");

	json_add_count(inner, "count", count);
	json_add_flag(inner, "flag", count % 2);
	json_add_text(object, "text", text);
	json_add_number(object, "number", round(number * 1000) / 1000);
	json_add_seconds(object, "seconds", count);
	assert_string_equal(PRINTED(print(text, number, count, out)), json_text(object));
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
