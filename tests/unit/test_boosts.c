/* Boosts that lie over a part of a customer, over each other, and over a minimum. */
#include "datapath.h"

#include "policy/customers.h"
#include "policy/value/address_text.h"

#define A 1
#define B 2

/* Each of A and B offers 4000/s for 3 s. Counts what passes in the last two of them. */
static void expect_rates(struct engine *engine, uint64_t from, double of_a, double of_b)
{
	unsigned passed[2] = {0};

	for (uint64_t time = 0; time < 3 * SECOND; time += SECOND / 4000) {
		if (time == SECOND)
			passed[0] = passed[1] = 0;
		passed[0] += offer(engine, A, 1, from + time);
		passed[1] += offer(engine, B, 1, from + time + SECOND / 8000);
	}
	CHECK(fabs(passed[0] / 2.0 - of_a) <= of_a / 20 &&
		      fabs(passed[1] / 2.0 - of_b) <= of_b / 20,
	      "%u and %u a second, not %.0f and %.0f", passed[0] / 2, passed[1] / 2, of_a, of_b);
}

static void a_boost_for_part_of_a_bucket_gets_its_own(void **state)
{
	static const char *const plans[][2] = {{"src", "0.0.0.1,0.0.0.2"},
					       {"src", "0.0.0.0/24"},
					       {"src/24,48", "0.0.0.0/16 --each"}};

	for (size_t i = 0; i < COUNT_OF(plans); i++) {
		const char *scope = plans[i][0];
		AUTO_ENGINE struct engine *engine =
			engine_with("set-rate %s 10/s\nset-rate %s 100/s --for %s\n"
				    "set-rate %s 1000/s --for 0.0.0.1 --expire 1h",
				    scope, scope, plans[i][1], scope);

		expect_rates(engine, START, 1000, 100);
	}
}

static void a_boost_for_a_whole_customer_keeps_their_bucket(void **state)
{
	AUTO_ENGINE struct engine *engine =
		engine_with("set-rate src 10/s\nset-rate src 100/s --for 0.0.0.1,0.0.0.2\n"
			    "set-rate src 1/min --burst 20 --for 0.0.0.1,0.0.0.2 --expire 1h");

	assert_int_equal(offer(engine, A, 50, START) + offer(engine, B, 50, START), 20);
}

static void a_lapsed_boost_does_not_hide_a_wider_one(void **state)
{
	char text[] = "set-rate src 10/s\nset-rate src 100/s --for 0.0.0.1 --expire 3s\n"
		      "set-rate src 1000/s --for 0.0.0.0/24 --each --expire 1h";
	AUTO_ENGINE struct engine *engine = engine_with("%s", text);
	AUTO_POLICY struct policy *policy = policy_from(text, START_DATE);
	struct prefix address;
	struct prefix_rule rule;

	expect_rates(engine, START, 100, 1000);
	expect_rates(engine, START + 3 * SECOND, 1000, 1000);
	assert_int_equal(prefix_parse("", "0.0.0.1", &address), 0);
	assert_int_equal(
		customers_find(policy, policy->limits, &address, START_DATE + 4 * SECOND, &rule),
		1);
	assert_int_equal(rule.rate.amount, 1000 * RATE_ONE_PER_SECOND);
}

static void a_boost_leaves_the_minimum_as_it_is(void **state)
{
	static const unsigned boosts[] = {200, 300, 1500, 3300};

	for (size_t i = 0; i < COUNT_OF(boosts); i++) {
		AUTO_ENGINE struct engine *engine =
			engine_with("set-parent link 1000/s\nset-rate src 10/s --under link\n"
				    "set-rate src 1000/s --for 0.0.0.1 --min 200/s\n"
				    "set-rate src 100000/s --for 0.0.0.2\n"
				    "set-rate src %u/s --for 0.0.0.1 --expire 1h",
				    boosts[i]);

		expect_rates(engine, START, 200, 785);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_boost_for_part_of_a_bucket_gets_its_own),
		cmocka_unit_test(a_boost_for_a_whole_customer_keeps_their_bucket),
		cmocka_unit_test(a_lapsed_boost_does_not_hide_a_wider_one),
		cmocka_unit_test(a_boost_leaves_the_minimum_as_it_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
