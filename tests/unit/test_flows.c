/* The list of flows, from tables that the datapath filled and from tables of random bytes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "policy/file/file.h"
#include "printed.h"
#include "report/flows/flows_print.h"
#include "report/format/json.h"
#include "sim/engine.h"

static struct engine *engine;
static struct policy *policy;
static struct snapshot snapshot;
static struct flow_list list;
static uint64_t now;

static int start(void **state)
{
	engine = engine_new(4096, 1);
	now = ENGINE_EPOCH;
	srandom(1);
	return 0;
}

static int finish(void **state)
{
	flows_free(&list);
	engine_free(&engine);
	policy_free(&policy);
	return 0;
}

static void load(const char *text)
{
	FILE *file = fmemopen((char *)text, strlen(text), "r");

	policy_free(&policy);
	assert_int_equal(policy_read(file, "policy", 1, &policy), 0);
	fclose(file);
	assert_int_equal(engine_load(engine, policy, now, 1), 0);
}

/* Returns how many were dropped. */
static uint64_t send_from(uint16_t host, uint64_t count)
{
	const struct lb_packet packet = {.key.src.bytes = {198, 18, host >> 8, host & 0xff},
					 .segments = 1,
					 .bytes = 100,
					 .segment_bytes = 100};
	uint64_t dropped = 0;

	while (count--)
		dropped += engine_decide(engine, &packet, now).drop;
	return dropped;
}

static const struct flow *collect(size_t top)
{
	struct table_view table = engine_table(engine);

	assert_int_equal(engine_snapshot(engine, now, &snapshot), 0);
	flows_free(&list);
	list.top = top;
	flows_collect(&list, &snapshot, &table, policy);
	return list.flows;
}

static unsigned int host_of(const struct flow *flow)
{
	return flow->key.src.bytes[2] * 256U + flow->key.src.bytes[3];
}

static void a_level_leaks_in_the_unit_of_its_rate(void **state)
{
	load("set-rate src 1000B/s --burst 1000B");
	send_from(1, 13);
	now += 250 * NS_PER_MS;
	assert_float_equal(collect(1)->level, 750, 0.01);
	assert_float_equal(list.flows->fill, 0.75, 0.0001);
	assert_int_equal(list.flows->drops, 3);
}

static void a_flow_of_one_packet_is_only_counted(void **state)
{
	load("set-rate src 5/s");
	send_from(1, 1);
	send_from(2, 2);
	assert_int_equal(host_of(collect(FLOWS_ALL)), 2);
	assert_true(list.found == 1 && list.unnamed == 1);
}

static void any_top_is_the_head_of_the_whole_list(void **state)
{
	unsigned int order[2000];

	load("set-rate src 1/h --burst 10");
	for (size_t host = 0; host < COUNT_OF(order); host++)
		send_from(host, 1 + random() % 30);
	collect(FLOWS_ALL);
	assert_int_equal(list.count, COUNT_OF(order));
	for (size_t i = 0; i < list.count; i++) {
		const struct flow *flow = &list.flows[i];

		order[i] = host_of(flow);
		assert_true(!i || flow[-1].drops + flow[-1].level >= flow->drops + flow->level);
	}
	for (size_t top = 1; top < COUNT_OF(order); top = 2 * top + 1) {
		collect(top);
		assert_true(list.count == top && list.found == COUNT_OF(order));
		for (size_t i = 0; i < top; i++)
			assert_int_equal(host_of(&list.flows[i]), order[i]);
	}
}

static void an_old_offender_ranks_below_a_recent_one(void **state)
{
	load("set-rate src 5/s");
	send_from(1, 1000);
	now += 30 * NS_PER_SECOND;
	send_from(2, 11);
	assert_int_equal(host_of(collect(FLOWS_ALL)), 1);
	assert_in_range(list.flows->idle / NS_PER_MS, 27999, 28000);
	now += 40 * NS_PER_SECOND;
	assert_int_equal(host_of(collect(FLOWS_ALL)), 2);
	assert_int_equal(list.count, 2);
}

static void drops_are_exact_to_65000_and_close_beyond(void **state)
{
	load("set-rate src 1/h");

	uint64_t dropped = send_from(1, 65010);

	assert_int_equal(collect(1)->drops, dropped);
	dropped += send_from(1, 1000000);
	assert_in_range(collect(1)->drops, dropped * 99 / 100, dropped * 101 / 100);
}

static void a_ban_counts_down_and_ends_with_its_option(void **state)
{
	load("set-rate src 5/s --ban 1min");
	send_from(1, 11);
	now += 20 * NS_PER_SECOND;
	assert_int_equal(collect(1)->ban_left, 40 * NS_PER_SECOND);
	load("set-rate src 5/s");
	assert_true(collect(1)->ban_left == 0 && list.flows->level == 0);
}

static void a_changed_rate_gives_the_level_that_the_next_packet_meets(void **state)
{
	load("set-rate src 1/h --burst 100");
	send_from(1, 100);
	load("set-rate src 10/s --burst 200");
	now += 4050 * NS_PER_MS;
	assert_float_equal(collect(1)->level, 59.5, 0.3);
	assert_int_equal(send_from(1, 200), 60);
}

static void scramble(void *memory, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)memory)[i] = random();
}

static void random_bytes_give_valid_output(void **state)
{
	struct table_view table = engine_table(engine);

	load("set-rate flow 5/s --ban 1s\nset-rate src 1mbit\nset-rate src 2mbit --for 192.0.2.1\n"
	     "set-rate dst 0/s");
	collect(1);
	scramble(table.sets, table.count * sizeof(*table.sets));
	scramble(table.records, table.count * sizeof(*table.records));
	for (size_t set = 0; set < table.count; set++)
		table.records[set].ways[0].limit_id = snapshot.limits[set % 3].id;
	collect(FLOWS_ALL);
	assert_true(list.count > table.count / 2);
	for (size_t i = 0; i < list.count; i++)
		assert_true(list.flows[i].fill >= 0 && list.flows[i].fill <= 1);
	collect(100);
	assert_contains(PRINTED(flows_print(&list, false, NULL, &(struct output){out, NULL, 80})),
			"the worst 100 of");

	AUTO_JSON json_object *head = json_document();
	AUTO_JSON json_object *document = json_tokener_parse(PRINTED(
		flows_print(&list, false, NULL, &(struct output){out, head, GRID_ANY_WIDTH})));

	assert_int_equal(json_object_array_length(json_object_object_get(document, "flows")), 100);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_level_leaks_in_the_unit_of_its_rate),
		TEST(a_flow_of_one_packet_is_only_counted),
		TEST(any_top_is_the_head_of_the_whole_list),
		TEST(an_old_offender_ranks_below_a_recent_one),
		TEST(drops_are_exact_to_65000_and_close_beyond),
		TEST(a_ban_counts_down_and_ends_with_its_option),
		TEST(a_changed_rate_gives_the_level_that_the_next_packet_meets),
		TEST(random_bytes_give_valid_output),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
