/* The script and its client, against a real Redis, on a clock that the tests set. */
#include "fleet_model.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define RATE 1000.0
/* At worst, all hosts together hold a 32nd of the pool and 5% over their demand. */
#define LEFT_AFTER_HEADROOM ((1 - 1.0 / 32) / 1.05)
#define WITHIN_RATE (RATE * (1 + 1e-9))

#define assert_between(value, low, high)                                                  \
	do {                                                                              \
		double value_ = (value);                                                  \
		if (!(value_ >= (low) && value_ <= (high)))                               \
			fail_msg("%s is %g, not %g to %g", #value, value_, (double)(low), \
				 (double)(high));                                         \
	} while (0)

static struct model model;

static void set_demands(const double *demands)
{
	for (size_t i = 0; i < model.count; i++)
		model.hosts[i].demand = demands[i];
}

static void start_four_hosts(void)
{
	model_reset(&model, 4, RATE);
	set_demands((double[]){5000, 2000, 100, 0});
	model_run(&model, 4);
	model.highest_sum = 0;
}

static uint64_t hosts_known_to(size_t host)
{
	return model.hosts[host].kernel.limit.lease.hosts;
}

static void shares_are_max_min_fair(void **state)
{
	start_four_hosts();
	assert_between(model_share(&model, 0), 430, 450);
	assert_between(model_share(&model, 1), 430, 450);
	assert_between(model_share(&model, 2), 105, 125);
	assert_between(model_share(&model, 3), 5, 10);
	assert_between(model_sum_of_shares(&model), 995, WITHIN_RATE);
	assert_int_equal(hosts_known_to(3), 4);
}

static void steady_hosts_renew_once_a_second(void **state)
{
	start_four_hosts();
	model.renewals = 0;
	model_run(&model, 10);
	assert_int_equal(model.renewals, 40);
}

static void shares_follow_demand_whenever_it_moves(void **state)
{
	for (int ticks = 0; ticks < DEMAND_STEPS; ticks++) {
		start_four_hosts();
		model_run(&model, (double)ticks / DEMAND_STEPS);
		set_demands((double[]){0, 0, 100, 7000});
		model_run(&model, 2.5);
		assert_between(model_passing(&model, 3), 850, 900);
		assert_between(model_passing(&model, 2), 100, 100);
		assert_between(model.highest_sum, 0, WITHIN_RATE);
	}
}

static void rate_that_nobody_wants_is_handed_out(void **state)
{
	model_reset(&model, 4, RATE);
	set_demands((double[]){200, 0, 0, 0});
	model_run(&model, 4);
	assert_between(model_sum_of_shares(&model), 990, WITHIN_RATE);
	assert_between(model_share(&model, 0), 600, 700);
	assert_between(model_share(&model, 1), 100, 150);
}

static void random_demands_never_overbook_and_end_fair(void **state)
{
	double fair[40], least[40];

	srand48(1);
	model_reset(&model, COUNT_OF(fair), 100 * RATE);
	model_run(&model, 4);
	model.highest_sum = 0;
	for (int round = 0; round < 10; round++) {
		for (size_t i = 0; i < model.count; i++)
			if (drand48() < 0.6)
				model.hosts[i].demand =
					drand48() < 0.3 ? 0 : pow(10, 2 + 3 * drand48());
		model_run(&model, round % 2 ? 3 : 0.5);
		model_fair_rates(&model, 100 * RATE, fair);
		model_fair_rates(&model, 100 * RATE * LEFT_AFTER_HEADROOM, least);
		for (size_t i = 0; round % 2 && i < model.count; i++)
			assert_between(model_passing(&model, i), least[i], fair[i] * 1.01);
	}
	assert_between(model.highest_sum, 0, 100 * WITHIN_RATE);
}

static void the_slowest_and_fastest_rates_are_shared_exactly(void **state)
{
	const double rates[] = {1.0 / SECONDS_PER_DAY, 5e10};

	for (size_t i = 0; i < COUNT_OF(rates); i++) {
		model_reset(&model, 4, rates[i]);
		model.hosts[1].kernel.limit.rate.amount++;
		model_run(&model, 4);
		assert_between(model_share(&model, 0), rates[i] * 0.24, rates[i] * 0.25);
		assert_int_equal(model.hosts[0].grant.lease.highest_rate,
				 model.hosts[0].grant.lease.pool_rate + 1);
	}
}

static void room_is_made_for_a_silent_host_before_it_falls_back(void **state)
{
	for (size_t silent = 0; silent < 4; silent++) {
		start_four_hosts();
		model.hosts[silent].silent = true;
		for (int tick = 0; tick < 5 * DEMAND_STEPS; tick++) {
			model_run(&model, 1.0 / DEMAND_STEPS);
			assert_between(model_sum_of_shares(&model), 0, WITHIN_RATE);
		}
		assert_between(model_share(&model, silent), 250, 250);
		assert_between(model_sum_of_shares(&model), 990, WITHIN_RATE);

		model.hosts[silent].silent = false;
		model_run(&model, 3);
		assert_between(model_all_passing(&model), 960, WITHIN_RATE);
	}
}

static void a_silent_host_is_forgotten_after_a_minute(void **state)
{
	start_four_hosts();
	model.hosts[0].silent = true;
	model_run(&model, 58);
	assert_int_equal(hosts_known_to(1), 4);
	model_run(&model, 4);
	assert_int_equal(hosts_known_to(1), 3);
	assert_between(model_share(&model, 1), 860, 900);

	model.hosts[0].silent = false;
	model_run(&model, 3);
	assert_int_equal(hosts_known_to(1), 4);
	assert_between(model_sum_of_shares(&model), 990, WITHIN_RATE);
}

static void hundreds_may_fall_silent_at_once(void **state)
{
	model_reset(&model, 300, RATE);
	model.hosts[0].demand = 5000;
	model_run(&model, 3);
	for (size_t i = 1; i < model.count; i++)
		model.hosts[i].silent = true;
	model_run(&model, 66);
	assert_int_equal(hosts_known_to(0), 1);
	assert_between(model_share(&model, 0), RATE, RATE);
}

static void a_host_that_leaves_frees_its_share_at_once(void **state)
{
	start_four_hosts();
	assert_int_equal(pool_leave(&model.redis, &model.hosts[0].shared), 0);
	model.hosts[0].silent = true;
	model_run(&model, 1);
	assert_int_equal(hosts_known_to(1), 3);
	assert_between(model_share(&model, 1), 860, 900);
}

static void losing_any_key_loses_neither_the_count_nor_the_bound(void **state)
{
	const char *const losses[] = {"FLUSHALL",
				      "DEL " MODEL_KEY("state"),
				      "DEL " MODEL_KEY("hosts"),
				      "DEL " MODEL_KEY("wants"),
				      "DEL " MODEL_KEY("due"),
				      "DEL " MODEL_KEY("rates")};

	for (size_t i = 0; i < COUNT_OF(losses); i++) {
		start_four_hosts();
		model_command(&model, losses[i]);
		for (int tick = 0; tick < 3 * DEMAND_STEPS; tick++) {
			model_run(&model, 1.0 / DEMAND_STEPS);
			assert_int_equal(hosts_known_to(0), 4);
		}
		assert_between(model.highest_sum, 0, WITHIN_RATE);
		assert_between(model_all_passing(&model), 960, WITHIN_RATE);
	}
}

static void hosts_missing_after_a_restart_keep_their_place_for_a_minute(void **state)
{
	start_four_hosts();
	model_command(&model, "FLUSHALL");
	model.hosts[1].silent = model.hosts[2].silent = model.hosts[3].silent = true;
	model_run(&model, 58);
	assert_between(model_share(&model, 0), 250, 250);
	model_run(&model, 5);
	assert_between(model_share(&model, 0), RATE, RATE);
}

static void the_lowest_rate_holds_until_it_is_raised(void **state)
{
	start_four_hosts();
	model.hosts[3].kernel.limit.rate.amount /= 2;
	model_run(&model, 3);
	assert_between(model_sum_of_shares(&model), 490, WITHIN_RATE / 2);
	assert_string_equal(model.hosts[0].grant.dissenter, model.hosts[3].shared.name);
	assert_int_equal(model.hosts[3].grant.lease.highest_rate, 1000 * RATE_ONE_PER_SECOND);

	model.hosts[3].kernel.limit.rate.amount *= 2;
	model_run(&model, 3);
	assert_between(model_sum_of_shares(&model), 990, WITHIN_RATE);
	assert_string_equal(model.hosts[0].grant.dissenter, "");
}

static void other_units_and_dry_runs_take_nothing_from_a_pool(void **state)
{
	model_reset(&model, 3, RATE);
	model.hosts[1].kernel.limit.rate = (struct rate){RATE_ONE_PER_SECOND, RATE_BYTES, 0};
	model.hosts[2].kernel.limit.rate.amount /= 10;
	model.hosts[2].kernel.limit.dry_run = true;
	model_run(&model, 2);
	assert_between(model_share(&model, 0), RATE, RATE);
	assert_int_equal(model.hosts[0].grant.other_unit_hosts, 1);
	assert_int_equal(model.hosts[1].grant.other_unit_hosts, 1);
	assert_int_equal(model.hosts[2].grant.other_unit_hosts, 0);
}

static void names_stay_text(void **state)
{
	const char *name = "%s%n \r\nFLUSHALL\r\n'\"]] 12 \x1b[2J\xff";

	model_reset(&model, 2, RATE);
	snprintf(model.hosts[1].shared.name, SHARED_LIMIT_NAME_SIZE, "%s", name);
	model.hosts[1].kernel.limit.rate.amount++;
	model_run(&model, 2);
	assert_int_equal(hosts_known_to(0), 2);
	assert_string_equal(model.hosts[0].grant.dissenter, name);
}

static void every_key_has_the_version_and_expires(void **state)
{
	start_four_hosts();
	assert_int_equal(model_command(&model, "DBSIZE")->integer, 5);
	assert_int_equal(model_command(&model, "KEYS lbctl:1:{web}:*")->elements, 5);
	assert_int_equal(model_info(&model, "db0:", "expires="), 5);
	assert_between((double)model_command(&model, "PTTL " MODEL_KEY("due"))->integer, 1, 10000);
}

static double commands_a_renewal(size_t hosts)
{
	model_reset(&model, hosts, RATE * (double)hosts);
	for (size_t i = 0; i < hosts; i++)
		model.hosts[i].demand = (double)(i % 10) * 400;
	model_run(&model, 3);
	model_command(&model, "CONFIG RESETSTAT");
	model.renewals = 0;
	model_run(&model, 1);
	return model_info(&model, "# Stats", "total_commands_processed:") / (double)model.renewals;
}

static void a_renewal_takes_no_more_commands_in_a_larger_fleet(void **state)
{
	double few = commands_a_renewal(10);

	assert_between(commands_a_renewal(500), 1, few * 1.1);
}

static int start(void **state)
{
	model_start(&model);
	return 0;
}

static int stop(void **state)
{
	model_stop(&model);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shares_are_max_min_fair),
		cmocka_unit_test(steady_hosts_renew_once_a_second),
		cmocka_unit_test(shares_follow_demand_whenever_it_moves),
		cmocka_unit_test(rate_that_nobody_wants_is_handed_out),
		cmocka_unit_test(random_demands_never_overbook_and_end_fair),
		cmocka_unit_test(the_slowest_and_fastest_rates_are_shared_exactly),
		cmocka_unit_test(room_is_made_for_a_silent_host_before_it_falls_back),
		cmocka_unit_test(a_silent_host_is_forgotten_after_a_minute),
		cmocka_unit_test(hundreds_may_fall_silent_at_once),
		cmocka_unit_test(a_host_that_leaves_frees_its_share_at_once),
		cmocka_unit_test(losing_any_key_loses_neither_the_count_nor_the_bound),
		cmocka_unit_test(hosts_missing_after_a_restart_keep_their_place_for_a_minute),
		cmocka_unit_test(the_lowest_rate_holds_until_it_is_raised),
		cmocka_unit_test(other_units_and_dry_runs_take_nothing_from_a_pool),
		cmocka_unit_test(names_stay_text),
		cmocka_unit_test(every_key_has_the_version_and_expires),
		cmocka_unit_test(a_renewal_takes_no_more_commands_in_a_larger_fleet),
	};

	return cmocka_run_group_tests(tests, start, stop);
}
