#include "fleet/shared_limit.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct limit_snapshot kernel;
static struct shared_limit shared;
static uint64_t now;

static int reset(void **state)
{
	kernel = (struct limit_snapshot){.limit.rate = {10000 * RATE_ONE_PER_SECOND, RATE_PACKETS}};
	shared = (struct shared_limit){0};
	now = NS_PER_SECOND;
	shared_limit_observe(&shared, &kernel, now);
	return 0;
}

/* Packets of 100 bytes in each of so many ticks. Returns the want, a second. */
static uint64_t tick(int ticks, uint64_t passed, uint64_t dropped)
{
	while (ticks--) {
		kernel.counters.passed.packets += passed;
		kernel.counters.passed.bytes += 100 * passed;
		kernel.counters.dropped.packets += dropped;
		kernel.counters.dropped.bytes += 100 * dropped;
		shared_limit_observe(&shared, &kernel, now += SHARED_LIMIT_TICK);
	}
	return shared.want / RATE_ONE_PER_SECOND;
}

static void lease(uint64_t share)
{
	kernel.limit.lease = (struct lb_lease){now,
					       now + 3 * NS_PER_SECOND,
					       share * RATE_ONE_PER_SECOND,
					       kernel.limit.rate.amount,
					       0,
					       4};
}

static void nothing_is_reported_before_a_measurement(void **state)
{
	assert_false(shared_limit_is_due(&shared));
	tick(1, 0, 0);
	assert_true(shared_limit_is_due(&shared));
}

static void demand_is_in_the_limits_unit_with_headroom(void **state)
{
	assert_int_equal(tick(4, 10, 0), 42);
	kernel.limit.rate.kind = RATE_BYTES;
	assert_in_range(tick(4, 10, 0), 4199, 4200);
}

static void a_host_that_drops_asks_for_more_than_it_shows(void **state)
{
	const uint64_t shares[] = {100, 1000, 2000, 7000}, wants[] = {800, 2500, 3208, 10000};

	for (size_t i = 0; i < COUNT_OF(shares); i++) {
		lease(shares[i]);
		assert_int_equal(tick(4, shares[i] / 5, 1), wants[i]);
	}
}

static void a_host_that_uses_its_whole_share_asks_for_more(void **state)
{
	lease(100);
	assert_int_equal(tick(5, 25, 0), 200);
}

static void a_flood_is_seen_in_its_first_tick(void **state)
{
	lease(100);
	tick(4, 0, 0);
	assert_in_range(tick(1, 25, 475), 2099, 2100);
}

static void senders_have_a_second_to_fill_a_larger_share(void **state)
{
	lease(50);
	tick(4, 12, 10);
	lease(400);
	assert_int_equal(tick(3, 25, 0), 400);
	assert_in_range(tick(1, 25, 0), 104, 105);
}

static void a_reset_or_a_new_limit_is_not_a_change_of_demand(void **state)
{
	uint64_t before = tick(4, 100, 0);

	kernel.counters = (struct lb_limit_counters){0};
	assert_int_equal(tick(1, 3, 0), before);
	kernel.id++;
	assert_int_equal(tick(1, 100000, 0), before);
	assert_int_equal(tick(1, 100, 0), before);
}

static void a_small_dip_is_believed_slowly_and_a_large_one_at_once(void **state)
{
	tick(4, 25, 0);
	assert_in_range(tick(4, 21, 0), 100, 105);
	assert_int_equal(tick(4, 0, 0), 0);
}

static void a_jump_is_reported_without_waiting_for_the_second(void **state)
{
	lease(200);
	tick(4, 25, 0);
	shared_limit_reported(&shared, false);
	tick(1, 25, 0);
	assert_false(shared_limit_is_due(&shared));
	tick(1, 50, 500);
	assert_true(shared_limit_is_due(&shared));
	shared_limit_reported(&shared, false);
	tick(1, 50, 500);
	assert_false(shared_limit_is_due(&shared));
}

static void what_is_held_follows_the_lease(void **state)
{
	assert_int_equal(shared.held, 10000 * RATE_ONE_PER_SECOND);
	lease(200);
	tick(11, 0, 0);
	assert_int_equal(shared.held, 200 * RATE_ONE_PER_SECOND);
	tick(1, 0, 0);
	assert_int_equal(shared.held, 2500 * RATE_ONE_PER_SECOND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(nothing_is_reported_before_a_measurement, reset),
		cmocka_unit_test_setup(demand_is_in_the_limits_unit_with_headroom, reset),
		cmocka_unit_test_setup(a_host_that_drops_asks_for_more_than_it_shows, reset),
		cmocka_unit_test_setup(a_host_that_uses_its_whole_share_asks_for_more, reset),
		cmocka_unit_test_setup(a_flood_is_seen_in_its_first_tick, reset),
		cmocka_unit_test_setup(senders_have_a_second_to_fill_a_larger_share, reset),
		cmocka_unit_test_setup(a_reset_or_a_new_limit_is_not_a_change_of_demand, reset),
		cmocka_unit_test_setup(a_small_dip_is_believed_slowly_and_a_large_one_at_once,
				       reset),
		cmocka_unit_test_setup(a_jump_is_reported_without_waiting_for_the_second, reset),
		cmocka_unit_test_setup(what_is_held_follows_the_lease, reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
