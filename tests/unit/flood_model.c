#include "flood_model.h"

#include "flood_senders.h"
#include "policy/file/file.h"
#include "util/error.h"

#include <err.h>
#include <string.h>

#define PLAYER_RATE 30
#define SECONDS_A_NEWCOMER_PLAYS 5
#define FIRST_NEWCOMER (1ULL << 32)
#define QUEUE 4096

const char *const service_names[] = {"syn", "dns", "game"};
const char *const header_names[] = {"fixed", "random", "copied", "nearly", "typical"};
const char *const course_names[] = {"steady", "ramp", "pulse", "shifting", "replay", "double"};

enum sender {
	REGULAR,
	NEWCOMER,
	RETRY,
	FORGER,
	ECHO, /* the flood's packets, a second time */
	IMPOSTOR,
	SENDERS,
};

struct stage {
	const struct scene *scene;
	struct engine *engine;
	struct fates fates;
	double now, next[SENDERS];
	uint64_t clients, forger, echo; /* random streams; the last repeats the one before it */
	uint64_t turns[SENDERS];
	double units; /* that passed during the flood */
	struct lb_packet real[QUEUE], typical;
	struct {
		double due;
		struct lb_packet packet;
	} retries[QUEUE];
	uint64_t reals, retries_made;
};

static uint64_t clock_at(double seconds)
{
	return ENGINE_EPOCH + (uint64_t)(seconds * NS_PER_SECOND);
}

uint64_t scene_end(const struct scene *scene)
{
	return clock_at(scene->calm + scene->flood);
}

static unsigned units_a_second(const struct scene *scene)
{
	return scene->rate *
	       (scene->in_bytes ? 14 + ip_header(scene) + mean_payload(scene->service) : 1);
}

static struct engine *engine_for(const struct scene *scene)
{
	struct engine *engine = engine_new(1024, scene->seed);
	AUTO_POLICY struct policy *policy = NULL;
	char text[200];

	snprintf(text, sizeof(text), "set-rate total %u%s --name all %s",
		 units_a_second(scene) * (scene->in_bytes ? 8 : 1), scene->in_bytes ? "bit" : "/s",
		 scene->options);

	FILE *file = fmemopen(text, strlen(text), "r");

	if (policy_read(file, "scene", 0, &policy) < 0 ||
	    engine_load(engine, policy, ENGINE_EPOCH, 0) < 0)
		errx(1, "%s", error_message());
	fclose(file);
	return engine;
}

static bool passes(struct stage *stage, const struct lb_packet *packet, struct fate *fate)
{
	bool passed = !engine_decide(stage->engine, packet, clock_at(stage->now)).drop;

	if (stage->now >= stage->scene->calm) {
		fate->sent++;
		fate->passed += passed;
		stage->units += passed * (stage->scene->in_bytes ? packet->bytes : 1);
	}
	return passed;
}

static double random_gap(uint64_t *stream, double rate)
{
	return -log(1 - draw_fraction(stream)) / rate;
}

static struct lb_packet next_real(struct stage *stage, enum sender sender, uint64_t client,
				  double rate)
{
	stage->next[sender] += stage->scene->service == SERVICE_GAME
				       ? (0.5 + draw_fraction(&stage->clients)) / rate
				       : random_gap(&stage->clients, rate);
	stage->turns[sender]++;
	return stage->real[stage->reals++ % QUEUE] =
		       client_packet(stage->scene, client, &stage->clients);
}

static void send_regular(struct stage *stage)
{
	const struct scene *scene = stage->scene;
	unsigned rate = scene->rate / 5;
	unsigned usual[SERVICES] = {2 * rate, rate / 2, MAX(rate / PLAYER_RATE, 1U)};
	unsigned count = scene->regulars ?: usual[scene->service];
	double pick = draw_fraction(&stage->clients);
	uint64_t client = (uint64_t)(count * (scene->service == SERVICE_DNS ? pow(pick, 3) : pick));
	struct lb_packet packet = next_real(
		stage, REGULAR,
		scene->service == SERVICE_GAME ? stage->turns[REGULAR] % count : client, rate);

	/* The regular whose address is forged shares that flood's fate, and is not counted. */
	passes(stage, &packet,
	       scene->forge_regular &&
			       packet.key.src.halves[0] ==
				       client_packet(scene, 0, &(uint64_t){0}).key.src.halves[0]
		       ? &(struct fate){0}
		       : &stage->fates.regulars);
}

static void count_later_newcomer(struct stage *stage, double sent_at, bool passed)
{
	if (sent_at < stage->scene->calm + 1)
		return;
	stage->fates.later_newcomers.sent++;
	stage->fates.later_newcomers.passed += passed;
}

static void send_newcomer(struct stage *stage)
{
	const struct scene *scene = stage->scene;
	unsigned rate = scene->rate / 20, seats = MAX(rate / PLAYER_RATE, 1U);
	uint64_t client = stage->turns[NEWCOMER];

	if (scene->service == SERVICE_GAME) {
		unsigned seat = (unsigned)(client % seats);

		client = seat + seats * (uint64_t)(stage->now / SECONDS_A_NEWCOMER_PLAYS +
						   (double)seat / seats);
	}

	struct lb_packet packet = next_real(stage, NEWCOMER, FIRST_NEWCOMER + client, rate);
	bool passed = passes(stage, &packet, &stage->fates.newcomers);

	if (passed || !scene->retry) {
		count_later_newcomer(stage, stage->now, passed);
		return;
	}
	stage->retries[stage->retries_made % QUEUE].due = stage->now + 1;
	stage->retries[stage->retries_made++ % QUEUE].packet = packet;
	stage->next[RETRY] = stage->retries[stage->turns[RETRY] % QUEUE].due;
}

static void send_retry(struct stage *stage)
{
	count_later_newcomer(stage, stage->now - 1,
			     passes(stage, &stage->retries[stage->turns[RETRY]++ % QUEUE].packet,
				    &stage->fates.newcomers));
	stage->next[RETRY] = stage->turns[RETRY] < stage->retries_made
				     ? stage->retries[stage->turns[RETRY] % QUEUE].due
				     : INFINITY;
}

static double echo_delay(const struct scene *scene)
{
	return scene->course == COURSE_REPLAY	? 1
	       : scene->course == COURSE_DOUBLE ? 1e-6
						: INFINITY;
}

/* Returns the time of the flood's next packet. Both are in seconds from its start. */
static double flood_goes_on(const struct scene *scene, double time, uint64_t *stream)
{
	double strength = scene->strength / (isinf(echo_delay(scene)) ? 1 : 2);
	uint64_t rhythm = scene->seed;
	double on = 0.1 * pow(40, draw_fraction(&rhythm)),
	       off = 0.1 * pow(40, draw_fraction(&rhythm));

	if (scene->course == COURSE_RAMP)
		strength = 0.5 * pow(2 * strength, time / scene->flood);
	time += random_gap(stream, strength * scene->rate);
	if (scene->course == COURSE_PULSE && fmod(time, on + off) > on)
		time += on + off - fmod(time, on + off) + 1e-9;
	return time;
}

static void send_forged(struct stage *stage, enum sender sender)
{
	const struct scene *scene = stage->scene;
	double start = scene->calm + (sender == ECHO ? echo_delay(scene) : 0);
	uint64_t *stream = sender == ECHO ? &stage->echo : &stage->forger;
	uint64_t look = scene->seed * 7919ULL +
			(scene->course == COURSE_SHIFTING ? (uint64_t)(stage->now - start) : 0);
	const struct lb_packet *real = scene->headers == HEADERS_TYPICAL
					       ? &stage->typical
					       : &stage->real[draw(stream) % QUEUE];
	struct lb_packet packet = forged_packet(scene, look, real, draw(stream));

	passes(stage, &packet, &stage->fates.forged);
	stage->next[sender] = start + flood_goes_on(scene, stage->now - start, stream);
}

static void send_as_regular(struct stage *stage)
{
	struct lb_packet packet = client_packet(stage->scene, 0, &stage->forger);

	passes(stage, &packet, &stage->fates.forged_regular);
	stage->next[IMPOSTOR] += random_gap(&stage->forger, 20.0 * stage->scene->rate);
}

static void take_turn(struct stage *stage, enum sender sender)
{
	if (sender == REGULAR)
		send_regular(stage);
	else if (sender == NEWCOMER)
		send_newcomer(stage);
	else if (sender == RETRY)
		send_retry(stage);
	else if (sender == IMPOSTOR)
		send_as_regular(stage);
	else
		send_forged(stage, sender);
}

struct fates scene_play(const struct scene *scene, struct engine **kept)
{
	AUTO_FREE struct stage *stage = allocate(1, sizeof(*stage));
	AUTO_ENGINE struct engine *engine = engine_for(scene);

	stage->scene = scene;
	stage->engine = engine;
	stage->clients = scene->seed;
	stage->forger = stage->echo = draw(&(uint64_t){~(uint64_t)scene->seed});
	/* A flood that copies headers needs some to copy, even with no calm before it. */
	for (; stage->reals < QUEUE; stage->reals++)
		stage->real[stage->reals] =
			client_packet(scene, 2 * FIRST_NEWCOMER + stage->reals, &stage->clients);
	stage->typical = stage->real[0];
	stage->next[RETRY] = INFINITY;
	stage->next[FORGER] = scene->strength ? scene->calm : INFINITY;
	stage->next[ECHO] = scene->calm + echo_delay(scene);
	stage->next[IMPOSTOR] = scene->forge_regular ? scene->calm : INFINITY;
	for (;;) {
		enum sender first = 0;

		for (enum sender sender = 0; sender < SENDERS; sender++)
			first = stage->next[sender] < stage->next[first] ? sender : first;
		stage->now = stage->next[first];
		if (stage->now >= scene->calm + scene->flood)
			break;
		take_turn(stage, first);
	}
	stage->fates.load = stage->units / units_a_second(scene) / scene->flood;
	if (kept)
		*kept = TAKE(engine);
	return stage->fates;
}
