#include "sim/replay.h"

#include "util/error.h"

/* Fixed, so that the same input always gives the same result. */
#define HASH_SEED 1

int replay_begin(struct replay *replay, const struct scenario *scenario, const char *purpose)
{
	replay->traffic = scenario->traffic;
	replay->engine = engine_new(scenario->flows, HASH_SEED);
	TRY(engine_load(replay->engine, scenario->policy, ENGINE_EPOCH, scenario->wall_clock));
	return traffic_start(replay->traffic, purpose);
}

int replay_step(struct replay *replay)
{
	const struct arrival *arrival = &replay->arrival;
	int status = traffic_next(replay->traffic, &replay->arrival);

	if (status <= 0)
		return status;
	replay->outcome =
		engine_decide(replay->engine, &arrival->packet, ENGINE_EPOCH + arrival->time);
	replay->bucket_count = engine_inspect(replay->engine, &arrival->packet, replay->buckets);
	return 1;
}

void replay_end(struct replay *replay)
{
	engine_free(&replay->engine);
}
