/* Tables, JSON and metrics, from snapshots made up for the purpose. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <locale.h>

#include "live/stats_live.h"
#include "policy/statement.h"
#include "policy/value/terms.h"
#include "printed.h"
#include "report/flows/key.h"
#include "report/format/grid.h"
#include "report/format/human.h"
#include "report/stats/limits.h"
#include "report/stats/metric_list.h"
#include "report/stats/prometheus.h"
#include "report/stats/stats.h"

#define NOW (1000 * NS_PER_SECOND)

static struct snapshot snapshot;

static int start_afresh(void **state)
{
	snapshot_clear(&snapshot);
	snapshot = (struct snapshot){.name = "eth0", .now = NOW, .mode = LB_MODE_TC, .flows = 100};
	snapshot.limits = allocate(LB_LIMITS, sizeof(*snapshot.limits));
	snapshot.hooks[LB_INGRESS] = snapshot.hooks[LB_EGRESS] = HOOK_ATTACHED;
	return !setlocale(LC_CTYPE, "C");
}

static struct limit_snapshot *add_limit(const char *statement)
{
	struct limit_snapshot *limit = &snapshot.limits[snapshot.limit_count++];

	assert_int_equal(limit_parse(statement, &limit->limit), 0);
	limit->id = (uint32_t)snapshot.limit_count;
	return limit;
}

static void give_lease(struct limit_snapshot *limit, uint64_t share, uint64_t end)
{
	struct rate rate = {.amount = share * RATE_ONE_PER_SECOND, .kind = limit->limit.rate.kind};

	limit->terms = terms_make(&rate, NS_PER_SECOND);
	limit->limit.lease = (struct lb_lease){.renewed = NOW - 400 * NS_PER_MS,
					       .end = end,
					       .pool_rate = 1000 * RATE_ONE_PER_SECOND,
					       .highest_rate = 1000 * RATE_ONE_PER_SECOND,
					       .hosts = 4};
}

static const char *printed_at(const char *path)
{
	AUTO_JSON json_object *document = json_document();
	json_object *member;

	stats_add_json(document, &snapshot, 1);
	assert_int_equal(json_pointer_getf(document, &member, "/interfaces/0%s", path), 0);
	return PRINTED(fputs(json_text(member), out));
}

static const char *table(void)
{
	return PRINTED(stats_print(&snapshot, 1, out));
}

static const char *metrics(void)
{
	return PRINTED(prometheus_print(&snapshot, 1, 0, out));
}

static void numbers_and_times_are_rounded_without_exponents(void **state)
{
	assert_string_equal(human_number(0).text, "0");
	assert_string_equal(human_number(999.4).text, "999");
	assert_string_equal(human_number(999.6).text, "1k");
	assert_string_equal(human_number(1254000).text, "1.25M");
	assert_string_equal(human_rate(1250000, true).text, "10Mbit/s");
	assert_string_equal(human_rate(1.0 / 86400, false).text, "1/day");
	assert_string_equal(human_time(0).text, "0s");
	assert_string_equal(human_time(999999).text, "1ms");
	assert_string_equal(human_time(999999999).text, "1s");
	assert_string_equal(human_time(598 * NS_PER_SECOND).text, "9min58s");
	assert_string_equal(human_time(51 * 3600 * NS_PER_SECOND).text, "2d03h");
}

static void a_key_shows_the_fields_of_its_scope(void **state)
{
	struct lb_key key = {.src.bytes = {198, 51, 100},
			     .dst.bytes = {192, 0, 2, 2},
			     .sport = 1000,
			     .dport = 53,
			     .proto = 17,
			     .src_length = 24,
			     .dst_length = 32};

	assert_string_equal(key_describe(&key, 0).text, "all");
	assert_string_equal(key_describe(&key, SCOPE_PROTO).text, "udp");
	assert_string_equal(key_describe(&key, SCOPE_DST).text, "* > 192.0.2.2");
	assert_string_equal(key_describe(&key, SCOPE_PROTO | SCOPE_SPORT).text, "udp *:1000");
	assert_string_equal(key_describe(&key, SCOPE_SRC | SCOPE_DPORT).text,
			    "198.51.100.0/24 > *:53");
	key.sport = key.dport = 0;
	key.proto = 1;
	assert_string_equal(
		key_describe(&key, SCOPE_PROTO | SCOPE_SRC | SCOPE_SPORT | SCOPE_DPORT).text,
		"icmp 198.51.100.0/24");
}

static void a_grid_gives_up_spare_columns_and_then_text_but_never_digits(void **state)
{
	static const struct grid_column columns[] = {{.title = "NAME"},
						     {.title = "UNUSED"},
						     {.title = "A", .right = true, .spare = 1},
						     {.title = "B", .right = true, .spare = 2},
						     {.title = "N", .right = true}};
	static const struct {
		size_t width;
		const char *row;
	} cases[] = {{GRID_ANY_WIDTH, "\nlong-name  1  2  12345\n"},
		     {22, "\nlong-name  1  2  12345\n"},
		     {21, "\nlong-name  1  12345\n"},
		     {16, "\nlong-name  12345\n"},
		     {13, "\nlong-~  12345\n"}};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_GRID struct grid *grid = grid_new(columns, COUNT_OF(columns));

		grid_add_row(grid);
		grid_set_text(grid, 0, "long-name");
		grid_set_text(grid, 2, "1");
		grid_set_text(grid, 3, "2");
		grid_set_text(grid, 4, "12345");
		assert_contains(PRINTED(grid_print(grid, cases[i].width, out)), cases[i].row);
	}
}

static const struct grid_column name_and_count[] = {{.title = "NAME"},
						    {.title = "N", .right = true, .spare = 1}};

static void a_very_long_name_gets_its_own_line_and_costs_no_column(void **state)
{
	const char *name = "udp [2001:db8:1:2:3:4:5:6]:1000 > [2001:db8:1:2:3:4:5:7]:9000";
	AUTO_GRID struct grid *grid = grid_new(name_and_count, COUNT_OF(name_and_count));

	for (size_t row = 0; row < 2; row++) {
		grid_add_row(grid);
		grid_set_text(grid, 0, row ? "short" : name);
		grid_set_text(grid, 1, phrase_of("%zu", (size_t)(10 + row)).text);
	}
	assert_string_equal(PRINTED(grid_print(grid, strlen(name), out)),
			    phrase_of("NAME    N\n%s\n       10\nshort  11\n", name).text);
}

static void a_long_table_has_one_heading_and_stays_aligned(void **state)
{
	AUTO_GRID struct grid *grid = grid_new(name_and_count, COUNT_OF(name_and_count));
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (size_t row = 0; row <= 3000; row++) {
		grid_add_row(grid);
		grid_set_text(grid, 0, row == 1500 ? "longer" : "a");
		grid_set_text(grid, 1, phrase_of("%zu", (size_t)row).text);
	}
	grid_print(grid, GRID_ANY_WIDTH, out);
	fclose(out);
	assert_int_equal(size, 3002 * strlen("longer  1500\n"));
	assert_memory_equal(text, "NAME       N\na          0\n", 26);
	assert_string_equal(text + size - 13, "a       3000\n");
}

static void cells_are_padded_as_a_terminal_shows_them_and_controls_are_escaped(void **state)
{
	static const char *const names[] = {"e\u0301", "\u6771\u4eac\u90fd", "a\033", "\xff"};
	AUTO_GRID struct grid *grid = grid_new(name_and_count, COUNT_OF(name_and_count));

	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	for (size_t row = 0; row < COUNT_OF(names); row++) {
		grid_add_row(grid);
		grid_set_text(grid, 0, names[row]);
		grid_set_text(grid, 1, phrase_of("%zu", (size_t)row).text);
	}
	assert_string_equal(PRINTED(grid_print(grid, GRID_ANY_WIDTH, out)),
			    "NAME    N\n"
			    "e\u0301       0\n"
			    "\u6771\u4eac\u90fd  1\n"
			    "a\\x1b   2\n"
			    "\\xff    3\n");
}

static void bars_show_anything_above_nothing(void **state)
{
	struct history history = {0};

	assert_string_equal(bar_fill(0, 4).text, "....");
	assert_string_equal(bar_fill(0.001, 4).text, "#...");
	assert_string_equal(bar_fill(7, 4).text, "####");
	history_add(&history, 0);
	history_add(&history, 1);
	history_add(&history, 1000);
	assert_contains(bar_history(&history).text, " _.#");
}

static void counters_keep_all_their_bits(void **state)
{
	add_limit("set-rate flow 5/s")->counters.passed.bytes = UINT64_MAX;
	assert_string_equal(printed_at("/limits/0/passed/bytes"), "18446744073709551615");
	assert_string_equal(printed_at("/limits/0/rate"),
			    "{\"per_second\":5,\"unit\":\"packets\"}");
	assert_contains(table(), " 18446744073709551615 ");
	assert_contains(metrics(), "verdict=\"passed\"} 18446744073709551615\n");
}

static void an_unlimited_rate_is_null_and_has_no_series(void **state)
{
	add_limit("set-rate flow unlimited");
	assert_string_equal(printed_at("/limits/0/rate/per_second"), "null");
	assert_null(strstr(metrics(), "limit_rate"));
}

static void an_interface_name_stays_text(void **state)
{
	strcpy(snapshot.name, "a\"\\\033\xff");
	assert_string_equal(printed_at("/name"), "\"a\\\"\\\\\\\\x1b\\\\xff\"");
	assert_contains(table(), "a\"\\\\x1b\\xff: ingress");
	assert_contains(metrics(), "{interface=\"a\\\"\\\\\\\\x1b\\\\xff\"}");
	strcpy(snapshot.name, "réseau");
	assert_string_equal(printed_at("/name"), "\"réseau\"");
}

static void delays_and_queues_are_shown(void **state)
{
	struct limit_snapshot *limit = add_limit("set-rate flow 5/s --delay --drop early");

	limit->counters = (struct lb_limit_counters){
		.delayed.packets = 4, .delay_sum = 50000, .marked = 6, .early_drops = 7};
	limit->longest_delay = 1800 * NS_PER_MS;
	snapshot.shaping = (struct shaping_snapshot){true,	    500,    2 * NS_PER_SECOND,
						     {false, true}, {0, 3}, {0, 9}};
	assert_contains(table(),
			"flow         4      12.5ms           1.8s          6            7\n");
	assert_contains(table(),
			"ingress fq: not working\n"
			"egress fq: 9 of 500 packets waiting, horizon 2s, 3 drops of its own\n");
	assert_string_equal(
		printed_at("/limits/0/delay"),
		"{\"total_seconds\":0.05,\"mean_seconds\":0.0125,\"longest_seconds\":1.8}");
	assert_contains(metrics(),
			"queue_drops_total{interface=\"eth0\",direction=\"egress\"} 3\n");
}

static void each_state_of_a_lease_is_told(void **state)
{
	struct limit_snapshot *limit = add_limit("set-rate total 1000/s --shared web");

	assert_contains(table(), "no lease yet");
	assert_contains(printed_at("/limits/0/pool"),
			"\"lease\":\"none\",\"share_per_second\":1000,");
	give_lease(limit, 450, NOW + 1);
	assert_contains(table(), "total  web   450/s      4      400ms\n");
	assert_contains(metrics(), "pool_share_packets_per_second"
				   "{interface=\"eth0\",limit=\"total\",pool=\"web\"} 450\n");
	limit->limit.lease.highest_rate *= 2;
	assert_contains(table(), "disagree, from 1k/s to 2k/s");
	assert_string_equal(printed_at("/limits/0/pool/hosts_disagree"), "true");
	give_lease(limit, 250, NOW);
	assert_contains(table(), "lease lapsed");
	assert_contains(printed_at("/limits/0/pool"),
			"\"lease\":\"lapsed\",\"share_per_second\":250,");
}

static void assert_has_series(void *context, const struct metric *metric)
{
	assert_contains(metrics(), phrase_of("\nlbctl_%s{", metric->name).text);
}

static void every_metric_has_a_value_when_every_feature_is_in_use(void **state)
{
	add_limit("set-rate flow 5/s --delay --drop early --ban 1s");
	add_limit("set-rate src 1mbit --dry-run --until 2100-01-01T00:00:00Z");
	give_lease(add_limit("set-rate total 1000/s --shared web"), 1, NOW);
	give_lease(add_limit("set-rate total 1mbit --shared bulk --name bulk"), 1, NOW);
	add_limit("set-rate total 9/s --drop fair --name fair")->fair =
		(struct fair_summary){FAIR_FLOOD, 1, {true}, {243}};
	snapshot.parents = allocate(1, sizeof(*snapshot.parents));
	snapshot.parents[snapshot.parent_count++].parent =
		(struct parent){.name = "link", .rate = snapshot.limits->limit.rate};
	snapshot.shaping.wanted = snapshot.is_zone = true;
	snapshot.held_bytes = 1;
	metrics_visit(assert_has_series, NULL);
}

static const char *live_after(struct trends *trends, uint64_t passed, uint64_t dropped)
{
	snapshot.now += 2 * NS_PER_SECOND;
	snapshot.limits[0].counters.passed = (struct lb_tally){passed, 125 * passed};
	snapshot.limits[0].counters.dropped.packets = dropped;
	stats_live_note(trends, &snapshot, 1);
	return PRINTED(stats_live_print(trends, &snapshot, 1, GRID_ANY_WIDTH, out));
}

static void rates_need_two_snapshots_and_survive_a_reset(void **state)
{
	CLEANUP(trends_free) struct trends trends = {0};

	add_limit("set-rate flow 5/s");
	assert_contains(live_after(&trends, 100, 100), "5/s       -      -       -  ");
	assert_contains(live_after(&trends, 110, 300), "5/s       5     5k     100  ");
	assert_contains(live_after(&trends, 4, 2), "5/s       2     2k       1  ");
	snapshot.limits[0].id++;
	assert_contains(live_after(&trends, 9, 9), "5/s       -      -       -  ");
}

#define TEST(name) cmocka_unit_test_setup(name, start_afresh)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(numbers_and_times_are_rounded_without_exponents),
		TEST(a_key_shows_the_fields_of_its_scope),
		TEST(a_grid_gives_up_spare_columns_and_then_text_but_never_digits),
		TEST(a_very_long_name_gets_its_own_line_and_costs_no_column),
		TEST(a_long_table_has_one_heading_and_stays_aligned),
		TEST(cells_are_padded_as_a_terminal_shows_them_and_controls_are_escaped),
		TEST(bars_show_anything_above_nothing),
		TEST(counters_keep_all_their_bits),
		TEST(an_unlimited_rate_is_null_and_has_no_series),
		TEST(an_interface_name_stays_text),
		TEST(delays_and_queues_are_shown),
		TEST(each_state_of_a_lease_is_told),
		TEST(every_metric_has_a_value_when_every_feature_is_in_use),
		TEST(rates_need_two_snapshots_and_survive_a_reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
