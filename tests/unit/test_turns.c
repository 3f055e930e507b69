/* The flows of one bucket under --delay --drop early, alone and under a parent. */
#include "bpf/feature/turn.h"
#include "compile/host.h"
#include "senders.h"

#define MS NS_PER_MS
#define SECONDS 10

static struct engine *line_of(double mbit, bool has_parent)
{
	return engine_with("set-parent line %gmbit\nset-rate src %gmbit --delay --drop early %s",
			   mbit, mbit, has_parent ? "--under line" : "");
}

static void play_line(double mbit, bool has_parent, struct sender *senders, size_t count)
{
	AUTO_ENGINE struct engine *engine = line_of(mbit, has_parent);

	play_senders(engine, senders, count, SECONDS);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(senders[i].reordered, 0);
	assert_in_range(1000 * mbit_of(senders, count, SECONDS) / mbit, 965, 1010);
}

/* The downloads are cubic, or keep a window of two round trips as BBR does, or one of ten. */
static void a_call_beside_downloads_neither_waits_nor_loses(void **state)
{
	static const double calls[][2] = {{2.5, 19}, {2, 12}}, round_trips[] = {0, 2, 10};

	seed_with(1);
	for (size_t number = 0; number < 12; number++) {
		const double call = calls[number % 2][0], line = calls[number % 2][1];
		AUTO_FREE struct sender *senders = allocate(5, sizeof(*senders));

		senders->mbit = call;
		senders->tick = 10 * MS;
		for (size_t i = 1; i < 5; i++)
			senders[i].held_at = round(round_trips[number / 4] * line * 20 / 12 / 4);
		play_line(line, number / 2 % 2, senders, 5);
		CHECK(senders->passed == senders->sent && wait_of(senders, 0.5) < 5 &&
			      wait_of(senders, 0.99) < 15,
		      "case %zu: %u of %u, in %zu ms", number, senders->passed, senders->sent,
		      wait_of(senders, 0.5));
	}
}

/* The pause itself makes the call come in a clump, and so wait a little. */
static void a_parent_squeezes_no_call_after_a_pause_in_all_traffic(void **state)
{
	seed_with(5);
	for (size_t number = 0; number < 4; number++) {
		AUTO_ENGINE struct engine *engine = line_of(19, true);
		AUTO_FREE struct sender *senders = allocate(5, sizeof(*senders));

		senders->mbit = 2.5;
		senders->tick = 10 * MS;
		for (size_t i = 0; i < 5; i++) {
			senders[i].pause = (number % 2 ? 60 : 40) * MS;
			senders[i].held_at = i && number / 2 ? 16 : 0;
		}
		play_senders(engine, senders, 5, SECONDS);
		CHECK(senders->passed >= 0.995 * senders->sent && wait_of(senders, 0.5) < 30,
		      "case %zu: %u of %u, in %zu ms", number, senders->passed, senders->sent,
		      wait_of(senders, 0.5));
		assert_true(mbit_of(senders, 5, SECONDS) <= 19 * 1.01);
	}
}

/* The call is a third of the line. It is the flooded device's own, or else a neighbour's. */
static void a_call_loses_nothing_while_a_flood_fills_the_queue(void **state)
{
	seed_with(6);
	for (size_t number = 0; number < 24; number++) {
		const double burst = number % 2 ? 1 : 0.25, line = number / 2 % 2 ? 96 : 12;
		AUTO_ENGINE struct engine *engine =
			engine_with("set-parent line %gmbit\n"
				    "set-rate src %gmbit --burst %gs --delay --drop early %s",
				    line, line, burst, number < 16 ? "--under line" : "");
		AUTO_FREE struct sender *senders = allocate(2, sizeof(*senders));

		senders[0].mbit = line / 3;
		senders[0].next = number / 4 % 2 ? 3 * SECOND + 100 * MS : 0;
		senders[0].source = number / 8 == 1;
		senders[1].mbit = 4 * line;
		senders[1].next = 3 * SECOND;
		play_senders(engine, senders, 2, 4);
		CHECK(senders->passed == senders->sent && wait_of(senders, 0.9) < 5,
		      "case %zu: %u of %u, in %zu ms", number, senders->passed, senders->sent,
		      wait_of(senders, 0.9));
		assert_in_range(400 * mbit_of(senders, 2, 4) / line, 385, 400 + 100 * burst);
	}
}

static void a_neighbour_with_a_short_burst_is_spared_too(void **state)
{
	AUTO_ENGINE struct engine *engine = engine_with(
		"set-parent line 12mbit\n"
		"set-rate src 12mbit --burst 1s --delay --drop early --under line --proto udp --sport 2 --name long\n"
		"set-rate src 12mbit --burst 50ms --delay --drop early --under line --proto udp --sport 1 --name short");
	AUTO_FREE struct sender *senders = allocate(2, sizeof(*senders));

	seed_with(9);
	senders[0].mbit = 4;
	senders[1].mbit = 48;
	senders[1].next = 3 * SECOND;
	play_senders(engine, senders, 2, 4);
	assert_int_equal(senders->passed, senders->sent);
	assert_in_range(wait_of(senders, 0.9), 0, 4);
}

static void a_flood_is_forgotten_once_the_line_has_been_idle(void **state)
{
	AUTO_ENGINE struct engine *engine =
		engine_with("set-parent line 1000/s\n"
			    "set-rate src 1000/s --burst 1s --delay --drop early --under line");
	struct lb_packet packet = packet_from(2);

	offer(engine, 1, 700, START);
	for (uint64_t now = START + 60 * SECOND; now < START + 62 * SECOND; now += 1040000)
		assert_in_range(engine_decide(engine, &packet, now).departure, now, now + 5 * MS);
}

/* Each bucket holds only 16 full frames here. */
static void a_flood_leaves_room_for_a_call_on_a_slow_line(void **state)
{
	AUTO_ENGINE struct engine *engine = line_of(1.5, true);
	AUTO_FREE struct sender *senders = allocate(3, sizeof(*senders));

	seed_with(7);
	senders[0].mbit = 0.25;
	senders[1].mbit = senders[2].mbit = 6;
	senders[2].source = 1;
	play_senders(engine, senders, 3, SECONDS);
	assert_int_equal(senders->passed, senders->sent);
}

/* A download shares the line with four devices that each send a clump now and then. */
static void children_that_send_in_clumps_keep_their_parent_in_use(void **state)
{
	seed_with(8);
	for (uint64_t tick = 150 * MS; tick <= 600 * MS; tick *= 2) {
		AUTO_ENGINE struct engine *engine = line_of(20, true);
		AUTO_FREE struct sender *senders = allocate(5, sizeof(*senders));

		for (uint32_t i = 1; i < 5; i++) {
			senders[i].source = i;
			senders[i].mbit = 4.5;
			senders[i].tick = tick;
			senders[i].next = below(tick);
		}
		play_senders(engine, senders, 5, SECONDS);
		assert_in_range(100 * mbit_of(senders, 5, SECONDS) / 20, 90, 103);
	}
}

static void cubic_gets_its_half_beside_a_flow_that_heeds_nothing(void **state)
{
	seed_with(2);
	for (size_t number = 0; number < 4; number++) {
		AUTO_FREE struct sender *senders = allocate(2, sizeof(*senders));

		*(number % 2 ? &senders[1].mbit : &senders[1].held_at) = number % 2 ? 24 : 40;
		play_line(12, number / 2, senders, 2);
		assert_true(mbit_of(senders, 1, SECONDS) >= 0.44 * 12);
		assert_in_range(wait_of(senders, 0.5), 0, 25);
	}
}

static void flows_that_want_more_split_what_the_light_ones_leave(void **state)
{
	static const double offered[] = {0.5, 1, 2, 8, 15, 60};
	AUTO_FREE struct sender *senders = allocate(COUNT_OF(offered), sizeof(*senders));

	seed_with(3);
	for (size_t i = 0; i < COUNT_OF(offered); i++)
		senders[i].mbit = offered[i];
	play_line(20, false, senders, COUNT_OF(offered));
	for (size_t i = 0; i < COUNT_OF(offered); i++)
		assert_float_equal(mbit_of(&senders[i], 1, SECONDS) / fmin(offered[i], 5.5), 1,
				   i < 3 ? 0.01 : 0.1);
}

/* They come in clumps, of every size of packet, and at five times the rate. */
static void many_small_flows_gain_no_rate_and_keep_their_order(void **state)
{
	seed_with(4);
	for (uint32_t flows = 1; flows <= 10000; flows *= 10) {
		AUTO_ENGINE struct engine *engine = line_of(8, one_in(2));
		AUTO_FREE uint64_t *latest = allocate(flows, sizeof(*latest));
		struct lb_packet packet = packet_from(1);
		uint64_t bytes = 0;

		for (uint64_t time = 0; time < 5 * SECOND; time += one_in(10) ? below(3 * MS) : 0) {
			packet.key.sport = (uint16_t)below(flows);
			packet.bytes = packet.segment_bytes = 64 + (uint32_t)below(1436);

			struct lb_outcome outcome = engine_decide(engine, &packet, START + time);

			if (outcome.drop)
				continue;
			assert_true(outcome.departure >= latest[packet.key.sport]);
			latest[packet.key.sport] = outcome.departure;
			bytes += packet.bytes;
		}
		assert_in_range(bytes, 4850000, 5250000);
	}
}

static void new_flows_that_come_together_leave_at_the_rate(void **state)
{
	AUTO_ENGINE struct engine *engine =
		engine_with("set-rate src 1000/s --burst 100 --delay --drop early");
	struct lb_packet packet = packet_from(1);

	for (uint16_t flow = 0; flow < 100; flow++) {
		packet.key.sport = flow;
		assert_int_equal(engine_decide(engine, &packet, START).departure,
				 START + flow * MS);
	}
}

static void a_ping_passes_a_burst(void **state)
{
	AUTO_ENGINE struct engine *engine =
		engine_with("set-rate src 1000/s --burst 250 --delay --drop early");
	struct lb_packet ping = packet_from(1);

	ping.key.sport++;
	assert_int_equal(offer(engine, 1, 200, START), 200);
	assert_int_equal(engine_decide(engine, &ping, START + MS).departure, START + MS);
}

static void a_flow_with_nothing_in_the_queue_gets_no_signal(void **state)
{
	AUTO_ENGINE struct engine *engine =
		engine_with("set-rate src 1000/s --burst 250 --delay --drop early");
	struct lb_packet packet = packet_from(1);
	unsigned bulk_marks = 0;

	/* One bulk flow keeps 50 ms in the queue. Flows of one packet take every other turn. */
	packet.traffic_class = 2;
	for (uint64_t turn = 0; turn < 5050; turn++) {
		bool is_bulk = turn < 50 || turn % 2;

		packet.key.sport = (uint16_t)(is_bulk ? 1 : 2 + turn);

		bool is_marked =
			engine_decide(engine, &packet, START + (MAX(turn, 50) - 50) * MS).mark;

		assert_false(is_marked && !is_bulk);
		bulk_marks += is_marked;
	}
	assert_true(bulk_marks > 10);
}

static void a_dry_run_counts_the_signals_that_it_would_give(void **state)
{
	AUTO_ENGINE struct engine *engine = engine_with(
		"set-rate src 1000/s --burst 250 --delay --drop early --dry-run --name trial");

	offer(engine, 1, 50, START);
	for (uint64_t time = MS; time < SECOND; time += MS)
		assert_int_equal(offer(engine, 1, 1, START + time), 1);
	assert_true(counters_of(engine, "trial", START + SECOND).would_drop.packets > 0);
}

/* Each CPU reads the clock before it comes to the bucket, so two can come in the other order. */
static void a_packet_with_an_earlier_time_leaves_the_share_as_it_is(void **state)
{
	const uint64_t level = 50 * MS, stored = START >> LB_TURN_TIME_SHIFT << 32 | level;

	assert_int_equal(turn_second_level(stored, START - 1000), level);
	assert_in_range(turn_second_level(stored, START + MS), level - MS - 64, level - MS + 64);
}

static void a_flow_whose_cells_others_hold_keeps_its_order(void **state)
{
	AUTO_ENGINE struct engine *engine = line_of(5, false);
	struct lb_turns *turns = engine_host(engine)->turns;
	struct lb_packet packet = packet_from(1);
	uint64_t latest = 0;

	assert_false(engine_decide(engine, &packet, START - 100 * MS).drop);
	for (size_t i = 0; i < LB_TURN_CELLS; i++)
		turns->flows[i].leaves = START + 6 * MS;
	for (size_t i = 0; i < 4; i++) {
		packet.bytes = packet.segment_bytes = i % 2 ? 1514 : 100;

		uint64_t departure = engine_decide(engine, &packet, START).departure;

		assert_true(departure >= latest);
		latest = departure;
	}
}

/* One CPU finishes a packet that has passed, after another has banned its bucket. */
static void a_packet_that_finishes_late_leaves_a_ban_in_force(void **state)
{
	for (uint64_t now = START; now < START + 300 * SECOND; now += 10 * SECOND) {
		AUTO_ENGINE struct engine *engine =
			engine_with("set-rate src 100/s --burst 10 --delay --drop early --ban 1h");
		AUTO_FREE struct lb_lane *lane = allocate_aligned(sizeof(*lane));
		struct host *cpu = (struct host *)engine_host(engine);
		const struct lb_packet packet = packet_from(1);

		assert_int_equal(offer(engine, 1, 2, now), 2);
		assert_false(engine_decide_on(engine, cpu, lane, &packet).drop);
		assert_true(offer(engine, 1, 20, now) < 20);
		turn_pour(cpu, &lane->last, MS);
		assert_int_equal(offer(engine, 1, 1, now + 600 * SECOND), 0);
	}
}

static void children_that_start_together_leave_at_their_parents_rate(void **state)
{
	AUTO_ENGINE struct engine *engine = engine_with(
		"set-parent line 100mbit\nset-rate src 1mbit --delay --drop early --under line");
	uint64_t soon = 0;

	for (uint32_t i = 0; i < 1000; i++)
		offer(engine, 1 + i, 1, START + i * MS);
	/* Each sends at its own rate, which together is ten times the parent's. */
	for (uint32_t i = 0; i < 4000; i++) {
		struct lb_packet packet = packet_from(1 + i % 1000);

		packet.bytes = packet.segment_bytes = 1250;

		struct lb_outcome outcome =
			engine_decide(engine, &packet, START + 2 * SECOND + i * 10000ULL);

		soon += !outcome.drop && outcome.departure < START + 2 * SECOND + 40 * MS;
	}
	/* The rate is 400 in that time. A slot may be lent, and two may go ahead. */
	assert_in_range(soon, 300, 2 * 400);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_beside_downloads_neither_waits_nor_loses),
		cmocka_unit_test(a_parent_squeezes_no_call_after_a_pause_in_all_traffic),
		cmocka_unit_test(a_call_loses_nothing_while_a_flood_fills_the_queue),
		cmocka_unit_test(a_neighbour_with_a_short_burst_is_spared_too),
		cmocka_unit_test(a_flood_is_forgotten_once_the_line_has_been_idle),
		cmocka_unit_test(a_flood_leaves_room_for_a_call_on_a_slow_line),
		cmocka_unit_test(children_that_send_in_clumps_keep_their_parent_in_use),
		cmocka_unit_test(cubic_gets_its_half_beside_a_flow_that_heeds_nothing),
		cmocka_unit_test(flows_that_want_more_split_what_the_light_ones_leave),
		cmocka_unit_test(many_small_flows_gain_no_rate_and_keep_their_order),
		cmocka_unit_test(new_flows_that_come_together_leave_at_the_rate),
		cmocka_unit_test(a_ping_passes_a_burst),
		cmocka_unit_test(a_packet_with_an_earlier_time_leaves_the_share_as_it_is),
		cmocka_unit_test(a_flow_whose_cells_others_hold_keeps_its_order),
		cmocka_unit_test(a_packet_that_finishes_late_leaves_a_ban_in_force),
		cmocka_unit_test(children_that_start_together_leave_at_their_parents_rate),
		cmocka_unit_test(a_dry_run_counts_the_signals_that_it_would_give),
		cmocka_unit_test(a_flow_with_nothing_in_the_queue_gets_no_signal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
