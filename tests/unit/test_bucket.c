#include "datapath.h"
#include "exact_bucket.h"

#include <inttypes.h>

#define DAY (SECONDS_PER_DAY * NS_PER_SECOND)
/* Nanoseconds. A cost of a few is rounded at random, which evens out only over many packets. */
#define SHORTEST_RUN 4e6
#define YEAR (365 * DAY)

static const unsigned incoming[] = {10, 5, 20, 3, 15, 8, 25, 12};
static const unsigned dropped[] = {0, 0, 15, 0, 8, 3, 20, 7};

static void the_worked_example_holds_at_any_uptime(void **state)
{
	static const uint64_t starts[] = {START, (1ULL << 52) - SECOND, (1ULL << 56) - SECOND,
					  (1ULL << 59) - SECOND, 35 * YEAR};

	for (size_t i = 0; i < COUNT_OF(starts); i++) {
		AUTO_ENGINE struct engine *engine = engine_with("set-rate flow 5/s --burst 10");

		for (size_t second = 0; second < COUNT_OF(incoming); second++)
			assert_int_equal(
				offer(engine, 1, incoming[second], starts[i] + second * SECOND),
				incoming[second] - dropped[second]);
		struct lb_limit_counters counters = counters_of(engine, "flow", starts[i]);

		assert_int_equal(counters.passed.packets, 45);
		assert_int_equal(counters.dropped.packets, 53);
		assert_int_equal(counters.dropped.bytes, 53 * 64);
	}
}

static void delay_spaces_the_worked_example_evenly(void **state)
{
	AUTO_ENGINE struct engine *engine = engine_with("set-rate flow 5/s --burst 10 --delay");
	struct lb_packet packet = packet_from(1);
	uint64_t sent = 0;

	for (size_t second = 0; second < COUNT_OF(incoming); second++)
		for (unsigned i = 0; i < incoming[second]; i++) {
			uint64_t now = START + second * SECOND;
			struct lb_outcome outcome = engine_decide(engine, &packet, now);

			if (!outcome.drop)
				assert_int_equal(MAX(outcome.departure, now),
						 START + sent++ * SECOND / 5);
		}
	assert_int_equal(sent, 45);
}

static void any_idle_time_gives_one_burst_and_no_more(void **state)
{
	for (unsigned bits = 31; bits < 60; bits++)
		for (uint64_t more = 0; more <= SECOND; more += SECOND / 2) {
			AUTO_ENGINE struct engine *engine = engine_with("set-rate flow 5/s");

			assert_int_equal(offer(engine, 1, 20, START), 10);
			assert_int_equal(offer(engine, 1, 20, START + (1ULL << bits) + more), 10);
		}
}

/* Most rates cost no whole number of nanoseconds, and rounding must not cost a packet. */
static void a_burst_admits_exactly_its_size(void **state)
{
	seed_with(1);
	for (int round = 0; round < 300; round++) {
		unsigned rate = (unsigned)any_magnitude(1, 50000);
		unsigned burst = (unsigned)any_magnitude(1, 3000);
		AUTO_ENGINE struct engine *engine =
			engine_with("set-rate flow %u/s --burst %u", rate, burst);
		unsigned passed = offer(engine, 1, burst + 5, START + below(SECOND));

		CHECK(passed == burst, "%u/s --burst %u passed %u", rate, burst, passed);
	}
}

static void a_sender_at_exactly_the_rate_loses_nothing(void **state)
{
	static const unsigned rates[] = {3, 7, 999, 30001, 700001, 14880952};

	for (size_t i = 0; i < COUNT_OF(rates); i++) {
		AUTO_ENGINE struct engine *engine = engine_with("set-rate flow %u/s", rates[i]);

		for (uint64_t sent = 0; sent < 50000; sent++)
			assert_int_equal(offer(engine, 1, 1, START + sent * SECOND / rates[i]), 1);
	}
}

struct trial {
	const char *scope;
	bool bytes;
	uint64_t per_day; /* packets or bytes */
	uint64_t burst;
	unsigned packets;
};

/* Offers the same overload, in random clumps, to the datapath and to the exact bucket. */
static double error_of(struct trial trial)
{
	AUTO_ENGINE struct engine *engine = engine_with(
		"set-rate %s %" PRIu64 "%s/day --burst %" PRIu64 "%s", trial.scope, trial.per_day,
		trial.bytes ? "B" : "", trial.burst, trial.bytes ? "B" : "");
	struct exact_bucket exact = {.rate = trial.per_day * 1000, .burst = trial.burst};
	double cost = (double)DAY / (double)trial.per_day, load = any_magnitude(1.2, 4), clock = 0;
	uint64_t largest = PICK(64, 1514), passed = 0, expected = 0, offered = 0;
	struct lb_packet packet = packet_from(1);

	for (unsigned i = 0; i < trial.packets || clock < SHORTEST_RUN; i++) {
		uint64_t now = START + (uint64_t)clock;

		packet.bytes = packet.segment_bytes = (uint32_t)(64 + below(largest - 63));
		uint64_t units = trial.bytes ? packet.bytes : 1;

		offered += units;
		passed += engine_decide(engine, &packet, now).drop ? 0 : units;
		if (exact_fits(&exact, units, now)) {
			exact_pour(&exact, units);
			expected += units;
		}
		if (one_in(3))
			clock += 6 * drand48() * (double)units * cost / load;
	}
	assert_true(expected < offered);
	return fabs((double)passed / (double)expected - 1);
}

static void hold_to_a_thousandth(bool bytes, double slowest, double fastest)
{
	double worst = 0;

	for (int round = 0; round < 60; round++) {
		double per_day = round < 4   ? slowest
				 : round < 8 ? fastest
					     : any_magnitude(slowest, fastest);
		double burst = bytes ? any_magnitude(15140, 1e6) : any_magnitude(10, 1000);
		struct trial trial = {
			.scope = round % 2 ? "flow" : "total",
			.bytes = bytes,
			.per_day = (uint64_t)per_day,
			.burst = (uint64_t)MIN(burst, 29 * floor(per_day)),
			/* The slowest rates would otherwise outlast the clock's 36 years. */
			.packets = (unsigned)MIN(50000, 10000 * per_day),
		};
		double error = error_of(trial);

		CHECK(error <= 0.001, "%" PRIu64 " a day is off by %g", trial.per_day, error);
		worst = MAX(worst, error);
	}
	print_message("worst error %.4f%%\n", 100 * worst);
}

static void packet_rates_hold_from_1_a_day_to_100m_a_second(void **state)
{
	seed_with(2);
	hold_to_a_thousandth(false, 1, 100e6 * SECONDS_PER_DAY);
}

static void byte_rates_hold_from_8kbit_to_400gbit(void **state)
{
	seed_with(3);
	hold_to_a_thousandth(true, 8e3 / 8 * SECONDS_PER_DAY, 400e9 / 8 * SECONDS_PER_DAY);
}

/* A clock that moves in steps, or a sender that keeps time, must not bias the rounding. */
static void fast_rates_hold_when_packets_share_a_timestamp(void **state)
{
	static const uint64_t steps[] = {1000, 1024, 65536, NS_PER_MS};

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		AUTO_ENGINE struct engine *engine =
			engine_with("set-rate flow 400gbit --burst 2ms");
		uint64_t rounds = 2 * NS_PER_MS / steps[i], passed = 0;

		while (offer(engine, 1, 1, START))
			;
		for (uint64_t round = 1; round <= rounds; round++)
			while (offer(engine, 1, 1, START + round * steps[i]))
				passed++;
		assert_float_equal((double)passed * 64 / 50 / (double)(rounds * steps[i]), 1,
				   0.001);
	}
}

static void a_super_packet_larger_than_the_burst_passes_at_the_rate(void **state)
{
	AUTO_ENGINE struct engine *engine = engine_with("set-rate flow 1MB/s --burst 16KB");
	struct built built;
	const struct lb_frame *frame = build(
		&built,
		(struct sketch){.proto = IPPROTO_TCP, .payload = 64000, .segment_size = 1000});
	const uint64_t bytes = 64 * 1066;
	uint64_t passed = 0;

	for (uint64_t ms = 0; ms <= 100000; ms++) {
		passed += engine_run(engine, frame, START + ms * NS_PER_MS).drop ? 0 : bytes;
		assert_in_range(passed, ms * 1000, ms * 1000 + 16000 + bytes);
	}
	assert_int_equal(counters_of(engine, "flow", START).passed.bytes, passed);
	assert_int_equal(counters_of(engine, "flow", START).passed.packets, passed / 1066);
}

static void zero_drops_everything_and_unlimited_only_counts(void **state)
{
	AUTO_ENGINE struct engine *closed = engine_with("set-rate flow 0/s");
	AUTO_ENGINE struct engine *open = engine_with("set-rate flow unlimited");

	assert_int_equal(offer(closed, 1, 100, START), 0);
	assert_int_equal(offer(open, 1, 100, START), 100);
	assert_int_equal(counters_of(closed, "flow", START).dropped.packets, 100);
	assert_int_equal(counters_of(open, "flow", START).passed.packets, 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_worked_example_holds_at_any_uptime),
		cmocka_unit_test(delay_spaces_the_worked_example_evenly),
		cmocka_unit_test(any_idle_time_gives_one_burst_and_no_more),
		cmocka_unit_test(a_burst_admits_exactly_its_size),
		cmocka_unit_test(a_sender_at_exactly_the_rate_loses_nothing),
		cmocka_unit_test(packet_rates_hold_from_1_a_day_to_100m_a_second),
		cmocka_unit_test(byte_rates_hold_from_8kbit_to_400gbit),
		cmocka_unit_test(fast_rates_hold_when_packets_share_a_timestamp),
		cmocka_unit_test(a_super_packet_larger_than_the_burst_passes_at_the_rate),
		cmocka_unit_test(zero_drops_everything_and_unlimited_only_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
