#include "sim/replay.h"

#include "util/error.h"

/* Fixed, so that the same input always gives the same result. */
#define HASH_SEED 1

int replay_begin(struct replay *replay, const struct scenario *scenario, const char *purpose)
{
	replay->traffic = scenario->traffic;
	replay->ring = allocate(REPLAY_AHEAD, sizeof(*replay->ring));
	replay->engine = engine_new(scenario->flows, HASH_SEED);
	TRY(engine_load(replay->engine, scenario->policy, ENGINE_EPOCH, scenario->wall_clock));
	replay->traffic->image = engine_image(replay->engine);
	return traffic_start(replay->traffic, purpose);
}

static int read_ahead(struct replay *replay)
{
	while (!replay->ended && replay->read < replay->judged + REPLAY_AHEAD) {
		struct replayed *next = &replay->ring[replay->read % REPLAY_AHEAD];
		int status = traffic_next(replay->traffic, &next->arrival);

		replay->ended = status <= 0;
		if (replay->ended)
			return status;
		next->bucket_count =
			engine_locate(replay->engine, &next->arrival.packet,
				      ENGINE_EPOCH + next->arrival.time, next->buckets);
		replay->read++;
	}
	return 0;
}

int replay_step(struct replay *replay, const struct replayed **replayed)
{
	TRY(read_ahead(replay));
	if (replay->judged == replay->read)
		return 0;
	*replayed = &replay->ring[replay->judged++ % REPLAY_AHEAD];
	return 1;
}

struct lb_outcome replay_judge(struct replay *replay, const struct replayed *replayed)
{
	struct replayed *own = &replay->ring[replayed - replay->ring];
	struct lb_packet *packet = &own->arrival.packet;
	uint64_t now = ENGINE_EPOCH + own->arrival.time;

	if (!replay->traffic->shows_handshakes || !engine_image(replay->engine)->proving)
		return engine_decide(replay->engine, packet, now);
	if (engine_look_for_proof(replay->engine, packet, now))
		own->bucket_count = engine_locate(replay->engine, packet, now, own->buckets);

	struct lb_outcome outcome = engine_decide(replay->engine, packet, now);

	if (outcome.drop)
		engine_answer(replay->engine, now);
	return outcome;
}

void replay_end(struct replay *replay)
{
	free(TAKE(replay->ring));
	engine_free(&replay->engine);
}
