/* A lane is scratch memory, so what one packet leaves in it must not matter to the next. */
#include "compile/host.h"
#include "datapath.h"

#define PACKETS 20000

static void load_both(struct engine *one, struct engine *other, size_t limits, uint64_t now)
{
	static const char *const scopes[] = {"flow", "src", "src", "dst", "total"};
	static const char *const rates[] = {"30/min", "10/s", "1000/s", "100000/s", "8mbit"};
	static const char *const matches[] = {"", "", "--dport 53", "--dport 80"};
	char text[1024] = "";

	for (size_t i = 0; i < limits; i++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text),
			 "set-rate %s %s %s --name l%zu\n", PICK_FROM(scopes), PICK_FROM(rates),
			 PICK_FROM(matches), i);
	load_text(one, now, text);
	load_text(other, now, text);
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

static struct lb_outcome decide_in_a_dirty_lane(struct engine *engine, struct lb_lane *lane,
						const struct lb_packet *packet, uint64_t now)
{
	struct host *cpu = (struct host *)engine_host(engine);

	memset(lane, (int)below(256), sizeof(*lane));
	cpu->now = now;
	return engine_decide_on(engine, cpu, lane, packet);
}

static void a_dirty_lane_gives_the_same_verdicts_and_levels(void **state)
{
	for (unsigned round = 0; round < 42; round++) {
		uint64_t seed = below(UINT32_MAX), gap = PICK(1000, 100000, 10000000), now = START;
		AUTO_ENGINE struct engine *dirty = engine_new(16384, seed);
		AUTO_ENGINE struct engine *clean = engine_new(16384, seed);
		AUTO_FREE struct lb_lane *lane = allocate_aligned(sizeof(*lane));
		uint32_t sources = (uint32_t)PICK(3, 50, 400);
		size_t limits = 1 + round % 7;

		for (unsigned i = 0; i < PACKETS; i++, now += below(gap)) {
			if (i % (PACKETS / 2) == 0)
				load_both(dirty, clean, limits, now);

			struct lb_packet packet = any_packet(sources);
			struct lb_outcome got = decide_in_a_dirty_lane(dirty, lane, &packet, now);
			struct lb_outcome wanted = engine_decide(clean, &packet, now);
			struct engine_bucket buckets[LB_LIMITS];

			CHECK(got.drop == wanted.drop && got.reason == wanted.reason &&
				      got.limit_id == wanted.limit_id,
			      "round %u, packet %u", round, i);
			for (size_t left = engine_locate(clean, &packet, now, buckets); left--;)
				CHECK(engine_level(dirty, &buckets[left]) ==
					      engine_level(clean, &buckets[left]),
				      "round %u, packet %u", round, i);
		}
		for (size_t i = 0; i < limits; i++)
			assert_memory_equal(
				&engine_host(dirty)
					 ->counters.cells[engine_image(dirty)->limits[i].cell]
					 .counters,
				&snapshot_of(clean, now)->limits[i].counters,
				sizeof(struct lb_limit_counters));
	}
}

/* In a small table, one limit's new bucket often takes the idle slot that the next limit has just
 * checked. That limit must then be checked again. */
static void a_packet_is_charged_once_when_its_own_bucket_takes_a_slot(void **state)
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

/* In a virtual machine whose timer is late, one tick can last as long as many. */
static void a_flow_within_its_burst_is_not_dropped_by_the_reading_of_a_late_tick(void **state)
{
	AUTO_ENGINE struct engine *engine = engine_new(16384, 1);
	struct host *cpu = (struct host *)engine_host(engine);
	const struct lb_packet packet = packet_from(1);

	load_text(engine, START, "set-rate src 100/s --burst 6\n");
	cpu->tick_length = 4 * NS_PER_MS;
	for (unsigned i = 0; i < 6; i++) {
		memory_counters(cpu)->own.clock = i < 5 ? START : START - 30 * NS_PER_MS;
		assert_false(engine_decide(engine, &packet, START).drop);
	}
	assert_true(engine_decide(engine, &packet, START).drop);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_dirty_lane_gives_the_same_verdicts_and_levels),
		cmocka_unit_test(
			a_flow_within_its_burst_is_not_dropped_by_the_reading_of_a_late_tick),
		cmocka_unit_test(a_packet_is_charged_once_when_its_own_bucket_takes_a_slot),
	};

	seed_with(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
