/* The datapath on several threads at once, each with a cached clock that is behind by its own
 * amount, against a plain model of the bucket.
 *
 * Time stands still within a round. So however the threads interleave, the model knows how many of
 * a source's packets must pass. Between rounds, time moves on and the limit changes at random. Some
 * changes of rate are made in the middle of a round. */
#include "compile/host.h"
#include "datapath.h"

#include <pthread.h>

#define THREADS 4
#define SOURCES 6
#define RUNS 12
#define ROUNDS 150
#define TICK (4 * NS_PER_MS)

/* The margins that docs/datapath.md states: for a packet's cost, for converting a level, and for
 * the level and the end that a ban keeps. */
#define COST_ERROR 0.00006
#define CONVERSION_ERROR 0.003
#define BAN_LEVEL_ERROR 0.00013
#define BAN_ERROR 65536

struct terms {
	unsigned per_minute;
	unsigned burst;
	uint64_t ban;
};

/* Where the manual leaves a margin, the model keeps both ends of it. */
struct model_bucket {
	double least, most; /* the level, in packets */
	uint64_t ban_began, surely_banned_until, surely_free_from;
};

struct cpu {
	struct lb_lane lane;
	struct host host;
	struct run *run;
	pthread_t thread;
	unsigned offered[SOURCES];
	unsigned by_reason[SOURCES][LB_REASONS];
};

struct run {
	struct cpu cpus[THREADS];
	struct engine *engine;
	struct lb_packet packets[SOURCES];
	struct model_bucket buckets[SOURCES];
	struct terms terms;
	uint64_t now;
	pthread_barrier_t barrier;
};

static struct {
	unsigned exact, overflows, bans;
} seen;

static void *send_each_round(void *argument)
{
	struct cpu *cpu = argument;
	struct run *run = cpu->run;

	for (unsigned round = 0; round < ROUNDS; round++) {
		pthread_barrier_wait(&run->barrier);
		for (size_t source = 0; source < SOURCES; source++)
			for (unsigned i = 0; i < cpu->offered[source]; i++)
				cpu->by_reason[source]
					      [engine_decide_on(run->engine, &cpu->host, &cpu->lane,
								&run->packets[source])
						       .reason]++;
		pthread_barrier_wait(&run->barrier);
	}
	return NULL;
}

static void switch_to(struct run *run, struct terms terms)
{
	char text[128];
	int length = sprintf(text, "set-rate src %u/min --burst %u", terms.per_minute, terms.burst);
	AUTO_POLICY struct policy *policy = NULL;

	if (terms.ban)
		sprintf(text + length, " --ban %ums", (unsigned)(terms.ban / NS_PER_MS));
	policy = policy_from(text, START_DATE);
	assert_int_equal(engine_switch(run->engine, policy, run->now, START_DATE), 0);
}

static double leak_in(const struct run *run, uint64_t time)
{
	return (double)time * run->terms.per_minute / (60.0 * SECOND);
}

/* A ban keeps the level's end as a distance from its own beginning, rounded up. */
static void model_keep_level_in_ban(const struct run *run, struct model_bucket *bucket)
{
	bucket->most += BAN_LEVEL_ERROR *
			(bucket->most + leak_in(run, run->now - bucket->ban_began + BAN_ERROR));
}

static void model_change(struct run *run, struct terms terms)
{
	bool converts = terms.per_minute != run->terms.per_minute;
	bool cuts = converts || terms.burst < run->terms.burst;

	run->terms = terms;
	for (struct model_bucket *bucket = run->buckets; bucket < run->buckets + SOURCES;
	     bucket++) {
		/* A bucket of one packet is converted only when its next one comes. */
		if (bucket->least <= 1) {
			bucket->least = 0;
			bucket->most = MAX(bucket->most, 1);
		}
		if (converts) {
			bucket->least *= 1 - CONVERSION_ERROR;
			bucket->most *= 1 + CONVERSION_ERROR;
		}
		bucket->least = MIN(bucket->least, terms.burst);
		if (cuts)
			bucket->most = MIN(bucket->most, terms.burst);
		bucket->surely_banned_until =
			MIN(bucket->surely_banned_until, bucket->ban_began + terms.ban - BAN_ERROR);
		if (run->now < bucket->surely_free_from)
			bucket->surely_free_from = bucket->ban_began + terms.ban + BAN_ERROR;
		if (!terms.ban)
			bucket->surely_free_from = 0;
		if (run->now < bucket->surely_free_from)
			model_keep_level_in_ban(run, bucket);
	}
}

static void move_time_on(struct run *run)
{
	uint64_t gap = (uint64_t)any_magnitude(1000, 20e9);

	run->now += gap;
	for (struct model_bucket *bucket = run->buckets; bucket < run->buckets + SOURCES;
	     bucket++) {
		bucket->least = MAX(0, bucket->least - leak_in(run, gap));
		bucket->most = MAX(0, bucket->most - leak_in(run, gap));
	}
}

/* Half the sources send exactly what fits, where one wrong drop would start a ban. */
static void plan_round(struct run *run)
{
	for (struct cpu *cpu = run->cpus; cpu < run->cpus + THREADS; cpu++) {
		cpu->host.now = run->now;
		cpu->host.counters.own.tick = run->now / TICK;
		cpu->host.counters.own.clock = run->now - below(run->now % TICK + 1);
		memset(cpu->offered, 0, sizeof(cpu->offered));
		memset(cpu->by_reason, 0, sizeof(cpu->by_reason));
	}
	for (size_t source = 0; source < SOURCES; source++) {
		unsigned room = (unsigned)MAX(0, run->terms.burst - run->buckets[source].most);
		uint64_t count = one_in(2) ? room : PICK(0, 1, room + 1, below(2 * room + 9));

		while (count--)
			run->cpus[below(THREADS)].offered[source]++;
	}
}

/* What a bucket that was empty may lose by starting to leak up to a tick early. */
static double early_leak(const struct run *run)
{
	if (leak_in(run, 200 * NS_PER_MS) <= run->terms.burst - 1)
		return leak_in(run, TICK);
	return run->terms.burst > 128 ? MIN(leak_in(run, TICK), THREADS) : 0;
}

static void model_pour(const struct run *run, struct model_bucket *bucket, unsigned packets)
{
	if (packets)
		bucket->least += packets * (1 - COST_ERROR) - (bucket->least ? 0 : early_leak(run));
	if (packets)
		bucket->most = MIN(bucket->most + packets, run->terms.burst);
}

static void compare(struct run *run, size_t source, double slack)
{
	struct model_bucket *bucket = &run->buckets[source];
	unsigned offered = 0, passed = 0, banned = 0;

	for (struct cpu *cpu = run->cpus; cpu < run->cpus + THREADS; cpu++) {
		offered += cpu->offered[source];
		passed += cpu->by_reason[source][LB_REASON_NONE];
		banned += cpu->by_reason[source][LB_REASON_BANNED];
	}
	if (!offered)
		return;
	if (run->now < bucket->surely_banned_until)
		assert_int_equal(banned, offered);
	if (banned == offered) {
		assert_true(run->now < bucket->surely_free_from);
		seen.bans++;
		return;
	}

	double burst = run->terms.burst;
	unsigned fewest = (unsigned)MIN(offered, MAX(0, burst - bucket->most - slack));
	unsigned most = (unsigned)MIN(offered, (burst - bucket->least + slack) * (1 + COST_ERROR) +
						       (bucket->least ? 0 : leak_in(run, TICK)));

	CHECK(fewest <= passed && passed <= most,
	      "%u of %u passed at %u/min, burst %u, level %f-%f", passed, offered,
	      run->terms.per_minute, run->terms.burst, bucket->least, bucket->most);
	seen.exact += fewest == most;
	model_pour(run, bucket, passed);
	bucket->surely_free_from = 0;
	if (passed == offered)
		return;
	seen.overflows++;
	bucket->ban_began = run->now;
	if (run->terms.ban) {
		/* A packet that another CPU was pouring as the ban began may stay charged. */
		bucket->most += THREADS - 1;
		model_keep_level_in_ban(run, bucket);
		bucket->surely_banned_until = run->now + run->terms.ban - BAN_ERROR;
		bucket->surely_free_from = run->now + run->terms.ban + BAN_ERROR;
	}
}

static struct terms any_terms(void)
{
	return (struct terms){(unsigned)any_magnitude(1, 600000), (unsigned)any_magnitude(1, 2000),
			      PICK(0, 0, 10, 1000, 30000) * NS_PER_MS};
}

static void play_round(struct run *run)
{
	struct terms next = run->terms, other = any_terms();
	bool races = one_in(6);

	move_time_on(run);
	if (one_in(3)) {
		next.per_minute = one_in(2) ? other.per_minute : next.per_minute;
		next.burst = one_in(2) ? other.burst : next.burst;
		next.ban = one_in(2) ? other.ban : next.ban;
		switch_to(run, next);
		assert_int_equal(engine_settle(run->engine, run->now), 0);
		model_change(run, next);
	}
	plan_round(run);
	pthread_barrier_wait(&run->barrier);
	if (races) {
		next.per_minute = any_terms().per_minute;
		switch_to(run, next);
	}
	pthread_barrier_wait(&run->barrier);
	for (size_t source = 0; source < SOURCES; source++)
		compare(run, source, races ? 1 + CONVERSION_ERROR * next.burst : 0);
	if (races) {
		assert_int_equal(engine_settle(run->engine, run->now), 0);
		model_change(run, next);
	}
}

static void threads_with_skewed_clocks_agree_with_the_model(void **state)
{
	for (unsigned number = 0; number < RUNS; number++) {
		AUTO_FREE struct run *run = allocate_aligned(sizeof(*run));

		seed_with(number);

		AUTO_ENGINE struct engine *engine = run->engine =
			engine_new(256, below(UINT32_MAX));

		run->now = START;
		run->terms = any_terms();
		switch_to(run, run->terms);
		for (uint32_t source = 0; source < SOURCES; source++)
			run->packets[source] = packet_from(source);
		pthread_barrier_init(&run->barrier, NULL, THREADS + 1);
		for (struct cpu *cpu = run->cpus; cpu < run->cpus + THREADS; cpu++) {
			cpu->run = run;
			cpu->host = *engine_host(engine);
			cpu->host.tick_length = TICK;
			assert_int_equal(pthread_create(&cpu->thread, NULL, send_each_round, cpu),
					 0);
		}
		for (unsigned round = 0; round < ROUNDS; round++)
			play_round(run);
		for (struct cpu *cpu = run->cpus; cpu < run->cpus + THREADS; cpu++)
			pthread_join(cpu->thread, NULL);
	}
	print_message("%u exact counts, %u overflows, %u bans\n", seen.exact, seen.overflows,
		      seen.bans);
	assert_true(seen.exact > 2000 && seen.overflows > 500 && seen.bans > 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_with_skewed_clocks_agree_with_the_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
