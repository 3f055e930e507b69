/* Hours of traffic, second by second, through the judge of surges. */
#include "live/surge.h"
#include "seeded.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define HOUR 3600
#define CALM_AFTER 10

/* Noise, a slow swing, busy spells of up to a minute, lone spikes, and downloads. */
struct ordinary {
	double base, spell_factor;
	uint64_t second, spell_until, download_until, last_spike;
};

static enum surge_news next_second(struct surge_judge *judge, struct ordinary *traffic,
				   double flood)
{
	uint64_t now = ++traffic->second;
	double loose = traffic->base * any_magnitude(0.8, 1.25) * (1 + sin((double)now / 900) / 5);

	if (now >= traffic->spell_until && one_in(120)) {
		traffic->spell_until = now + (uint64_t)any_magnitude(2, 60);
		traffic->spell_factor = any_magnitude(1.5, 3);
	}
	if (now < traffic->spell_until)
		loose *= traffic->spell_factor;
	if (now > traffic->last_spike + 2 && one_in(200)) {
		traffic->last_spike = now;
		loose *= any_magnitude(3, 30);
	}
	if (now >= traffic->download_until && one_in(300))
		traffic->download_until = now + (uint64_t)any_magnitude(2, 200);
	loose += flood;
	return surge_judge(judge, loose + (now < traffic->download_until ? 80000 : 0), loose,
			   CALM_AFTER);
}

/* Returns the seconds until the news, or `most` if there was none. */
static uint64_t seconds_until_news(struct surge_judge *judge, struct ordinary *traffic,
				   double flood, uint64_t most, enum surge_news expected)
{
	for (uint64_t second = 1; second < most; second++) {
		enum surge_news news = next_second(judge, traffic, flood);

		if (news != SURGE_NO_NEWS) {
			assert_int_equal(news, expected);
			return second;
		}
	}
	return most;
}

static void an_ordinary_hour_has_none_and_a_flood_after_it_is_told_at_once(void **state)
{
	static const double bases[] = {20, 300, 2000, 4000, 30000};

	for (unsigned int run = 0; run < COUNT_OF(bases); run++) {
		struct ordinary traffic = {.base = bases[run]};
		double flood = fmax(50000, 20 * traffic.base);
		struct surge_judge judge = {0};

		seed_with(run);
		seconds_until_news(&judge, &traffic, 0, HOUR, SURGE_NO_NEWS);
		assert_in_range(seconds_until_news(&judge, &traffic, flood, 99, SURGE_BEGAN), 1, 3);
		seconds_until_news(&judge, &traffic, flood, 300, SURGE_NO_NEWS);
		assert_in_range(seconds_until_news(&judge, &traffic, 0, 99, SURGE_ENDED),
				CALM_AFTER, 3 * CALM_AFTER);
		assert_in_range(seconds_until_news(&judge, &traffic, flood, 99, SURGE_BEGAN), 1, 3);
	}
}

static void a_flood_that_grows_slowly_is_told_too(void **state)
{
	struct surge_judge judge = {0};
	double rate = 1000;

	for (int second = 0; second < 600; second++)
		surge_judge(&judge, rate, rate, CALM_AFTER);
	while (rate < 50000 && surge_judge(&judge, rate, rate, CALM_AFTER) != SURGE_BEGAN)
		rate *= 1.01;
	assert_true(rate < 10000);
}

static void a_surge_that_lasts_for_hours_becomes_usual(void **state)
{
	struct surge_judge judge = {0};
	uint64_t seconds = 0;

	surge_judge(&judge, 100, 100, CALM_AFTER);
	while (seconds < 3 * HOUR && surge_judge(&judge, 20000, 20000, CALM_AFTER) != SURGE_ENDED)
		seconds++;
	assert_in_range(seconds, HOUR, 2 * HOUR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_ordinary_hour_has_none_and_a_flood_after_it_is_told_at_once),
		cmocka_unit_test(a_flood_that_grows_slowly_is_told_too),
		cmocka_unit_test(a_surge_that_lasts_for_hours_becomes_usual),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
