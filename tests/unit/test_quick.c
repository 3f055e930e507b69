/* quick.h against stack.h: the same packets go to two engines, and one has every limit marked as
 * special, which keeps it off the short way. */
#include "datapath.h"

#define PACKETS 20000

static void load_both(struct engine *quick, struct engine *general, size_t limits, uint64_t now)
{
	static const char *const scopes[] = {"flow", "src", "src", "dst", "total"};
	/* Every cost is a whole number of nanoseconds, since the two ways dither differently. */
	static const char *const rates[] = {"30/min", "10/s", "1000/s", "100000/s", "8mbit"};
	static const char *const matches[] = {"", "", "--dport 53", "--dport 80"};
	char text[1024] = "";

	for (size_t i = 0; i < limits; i++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text),
			 "set-rate %s %s %s --name l%zu\n", PICK_FROM(scopes), PICK_FROM(rates),
			 PICK_FROM(matches), i);
	load_text(quick, now, text);
	load_text(general, now, text);
	assert_int_equal(engine_image(quick)->special, 0);
	((struct lb_policy *)engine_image(general))->special = UINT64_MAX;
}

static struct lb_packet any_packet(uint32_t sources)
{
	struct lb_packet packet = packet_from((uint32_t)below(sources));

	packet.key.dport = (uint16_t)PICK(53, 80);
	if (one_in(4)) {
		packet.key.family = LB_IPV6;
		packet.key.src.words[below(4)] ^= 1;
	}
	if (one_in(8)) {
		packet.segments = 2 + (uint32_t)below(40);
		packet.bytes *= packet.segments;
	}
	return packet;
}

/* What a packet leaves in the workspace must not matter to the next, whichever way each takes. */
static void both_ways_give_the_same_verdicts_and_levels(void **state)
{
	for (unsigned round = 0; round < 42; round++) {
		uint64_t seed = below(UINT32_MAX), gap = PICK(1000, 100000, 10000000), now = START;
		AUTO_ENGINE struct engine *quick = engine_new(16384, seed);
		AUTO_ENGINE struct engine *general = engine_new(16384, seed);
		uint32_t sources = (uint32_t)PICK(3, 50, 400);
		size_t limits = 1 + round % 7;

		for (unsigned i = 0; i < PACKETS; i++, now += below(gap)) {
			if (i % (PACKETS / 2) == 0)
				load_both(quick, general, limits, now);

			struct lb_packet packet = any_packet(sources);
			struct lb_outcome got = engine_decide(quick, &packet, now);
			struct lb_outcome wanted = engine_decide(general, &packet, now);
			struct engine_bucket buckets[LB_LIMITS];

			CHECK(got.drop == wanted.drop && got.reason == wanted.reason &&
				      got.limit_id == wanted.limit_id,
			      "round %u, packet %u", round, i);
			for (size_t left = engine_locate(quick, &packet, now, buckets); left--;)
				CHECK(engine_level(quick, &buckets[left]) ==
					      engine_level(general, &buckets[left]),
				      "round %u, packet %u", round, i);
		}
		for (size_t i = 0; i < limits; i++) {
			struct lb_limit_counters got = snapshot_of(quick, now)->limits[i].counters;

			assert_memory_equal(&got, &snapshot_of(general, now)->limits[i].counters,
					    sizeof(got));
		}
	}
}

/* In a small table, one limit's new bucket often takes the idle slot that the next limit has just
 * checked. The short way then refunds and gives up. */
static void a_packet_is_charged_once_when_the_short_way_gives_up(void **state)
{
	AUTO_ENGINE struct engine *engine = engine_new(256, below(UINT32_MAX));
	uint64_t now = START;

	load(engine, now, "set-rate flow 1000/s\nset-rate src 1000/s\nset-rate total 1000/s\n");
	for (unsigned i = 0; i < 10 * PACKETS; i++, now += 2 * NS_PER_MS) {
		struct lb_packet packet = packet_from((uint32_t)below(30));
		struct engine_bucket buckets[LB_LIMITS];

		packet.key.sport = (uint16_t)below(4);
		assert_false(engine_decide(engine, &packet, now).drop);
		assert_int_equal(engine_locate(engine, &packet, now, buckets), 3);
		for (size_t limit = 0; limit < 3; limit++)
			assert_int_equal(engine_level(engine, &buckets[limit]), NS_PER_MS);
	}
	for (size_t i = 0; i < 3; i++)
		assert_int_equal(snapshot_of(engine, now)->limits[i].counters.passed.packets,
				 10 * PACKETS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_ways_give_the_same_verdicts_and_levels),
		cmocka_unit_test(a_packet_is_charged_once_when_the_short_way_gives_up),
	};

	seed_with(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
