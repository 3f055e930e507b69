/* Reading sampled drops while the datapath, or anyone else, writes the ring. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "live/ring.h"
#include "printed.h"
#include "report/format/json.h"
#include "report/samples/drop.h"

#define NOTHING UINT64_MAX

static struct lb_samples ring;
static struct ring_cursor cursor;

static int start(void **state)
{
	ring = (struct lb_samples){.written = 1000};
	cursor = sample_ring_end(&ring);
	return 0;
}

static struct lb_sample *add_sample(void)
{
	uint64_t number = ring.written++;
	struct lb_sample *sample = &ring.slots[number % LB_SAMPLES];

	*sample = (struct lb_sample){.sequence = number + 1, .time = number};
	return sample;
}

static uint64_t next_number(void)
{
	struct lb_sample sample;

	return sample_ring_read(&ring, &cursor, &sample) ? sample.time : NOTHING;
}

static void a_sample_still_being_written_is_waited_for(void **state)
{
	struct lb_sample *slow = add_sample();

	slow->sequence = 0;
	add_sample();
	assert_int_equal(next_number(), NOTHING);
	slow->sequence = 1001;
	assert_int_equal(next_number(), 1000);
	assert_int_equal(next_number(), 1001);
	assert_int_equal(next_number(), NOTHING);
}

static void one_that_is_never_finished_is_passed_over(void **state)
{
	add_sample()->sequence = 0;
	add_sample();
	assert_int_equal(next_number(), NOTHING);
	assert_int_equal(next_number(), 1001);
}

static void a_lapped_reader_resumes_at_the_oldest(void **state)
{
	for (int i = 0; i < LB_SAMPLES + 7; i++)
		add_sample();
	assert_int_equal(next_number(), 1007);
}

static void a_new_ring_is_read_from_its_start(void **state)
{
	ring.written = 0;
	add_sample();
	assert_int_equal(next_number(), 0);
}

static void values_out_of_range_are_passed_over(void **state)
{
	struct lb_sample *oversized = add_sample();

	oversized->length = oversized->captured = LB_SAMPLE_BYTES + 1;
	add_sample()->captured = 1;
	add_sample()->reason = LB_REASONS;
	add_sample()->direction = 2;
	assert_int_equal(next_number(), NOTHING);
}

static void any_frame_can_be_described(void **state)
{
	struct drop drop = {.interface = "tun0", .sample.limit_id = 1};

	srandom(1);
	for (int round = 0; round < 2000; round++) {
		for (size_t i = 0; i < LB_SAMPLE_BYTES; i++)
			drop.sample.frame[i] = random();
		drop.sample.frame[0] = round % 2 ? 0x45 : 0x60;
		drop.sample.captured = random() % (LB_SAMPLE_BYTES + 1);
		drop.sample.length = drop.sample.captured + random() % 2 * random();
		drop.has_ethernet = round % 5 == 0;
		drop.date = (uint64_t)random() << 33;
		assert_contains(PRINTED(drop_print(&drop, out)), "dropped by a removed limit");

		AUTO_JSON json_object *line =
			json_tokener_parse(PRINTED(drop_print_json(&drop, out)));

		assert_non_null(line);
	}
}

#define TEST(name) cmocka_unit_test_setup(name, start)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_sample_still_being_written_is_waited_for),
		TEST(one_that_is_never_finished_is_passed_over),
		TEST(a_lapped_reader_resumes_at_the_oldest),
		TEST(a_new_ring_is_read_from_its_start),
		TEST(values_out_of_range_are_passed_over),
		TEST(any_frame_can_be_described),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
