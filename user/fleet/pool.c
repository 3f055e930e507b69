#include "fleet/pool.h"

#include "util/error.h"
#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* Changes whenever old and new scripts could not work on the same keys. */
#define KEY_FORMAT "1"
#define KEY_SIZE (POOL_NAME_SIZE + 64)
#define MOST_ARGUMENTS 6

static const char pool_script[] = {
#include <pool.lua.h>
	0};

int pool_connect(struct redis *redis)
{
	return redis_connect(redis, pool_script);
}

bool pool_is_same(const struct limit *one, const struct limit *other)
{
	return strcmp(one->pool, other->pool) == 0 && one->rate.kind == other->rate.kind &&
	       one->dry_run == other->dry_run;
}

static void queue_call(struct redis *redis, const struct limit *limit, const char **arguments,
		       size_t count)
{
	/* The last key is of the pool that has the same name but counts the other unit. */
	static const char *const parts[] = {"state", "hosts", "wants", "due", "rates", "wants"};
	struct phrase key_count = phrase_of("%zu", COUNT_OF(parts));
	char keys[COUNT_OF(parts)][KEY_SIZE];
	const char *words[3 + COUNT_OF(parts) + MOST_ARGUMENTS] = {"EVALSHA", redis->script_hash,
								   key_count.text};
	size_t used = 3;

	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		bool bytes = (limit->rate.kind == RATE_BYTES) != (i == COUNT_OF(parts) - 1);

		snprintf(keys[i], KEY_SIZE, "lbctl:" KEY_FORMAT ":{%s}:%s%s:%s", limit->pool,
			 bytes ? "bytes" : "packets", limit->dry_run ? "-trial" : "", parts[i]);
		words[used++] = keys[i];
	}
	memcpy(words + used, arguments, count * sizeof(*arguments));
	redis_queue(redis, words, used + count);
}

void pool_queue_renewal(struct redis *redis, const struct shared_limit *shared)
{
	const struct limit *limit = &shared->limit;
	struct phrase rate = phrase_of("%020" PRIu64, limit->rate.amount);
	struct phrase want = phrase_of("%" PRIu64, shared->want);
	struct phrase held = phrase_of("%" PRIu64, shared->held);
	struct phrase hosts =
		phrase_of("%" PRIu64, MIN((uint64_t)limit->lease.hosts, POOL_MOST_HOSTS));
	const char *arguments[MOST_ARGUMENTS] = {"renew",   shared->name, rate.text,
						 want.text, held.text,	  hosts.text};

	queue_call(redis, limit, arguments, COUNT_OF(arguments));
}

/* Reads a number and the space after it. */
static bool take_number(char **text, uint64_t min, uint64_t max, uint64_t *number)
{
	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*number = strtoull(*text, text, 10);
	return errno == 0 && *number >= min && *number <= max && *(*text)++ == ' ';
}

int pool_receive_grant(struct redis *redis, struct shared_limit *shared, struct grant *grant)
{
	uint64_t own_rate = shared->limit.rate.amount;
	uint64_t parts, hosts, lowest, highest, hurry, other_unit_hosts;
	char reply[REDIS_TEXT_SIZE];
	char *text = reply;

	TRY(redis_receive(redis, reply));
	if (!take_number(&text, 1, POOL_PARTS, &parts) ||
	    !take_number(&text, 1, POOL_MOST_HOSTS, &hosts) ||
	    !take_number(&text, 1, own_rate, &lowest) ||
	    !take_number(&text, own_rate, UINT64_MAX, &highest) ||
	    !take_number(&text, 0, 1, &hurry) ||
	    !take_number(&text, 0, UINT64_MAX, &other_unit_hosts))
		return fail("Redis at %s gave a lease that makes no sense", redis->endpoint->label);

	uint64_t share = (uint64_t)((unsigned __int128)lowest * parts / POOL_PARTS);

	/* The lease is counted from before the request, so it ends here no later than it does in
	 * Redis. */
	grant->lease = (struct lb_lease){
		.renewed = shared->read_at,
		.end = shared->read_at + POOL_LEASE_TIME,
		.share = MAX(share, 1),
		.pool_rate = lowest,
		.highest_rate = highest,
		.hosts = hosts,
	};
	grant->other_unit_hosts = other_unit_hosts;
	snprintf(grant->dissenter, sizeof(grant->dissenter), "%s", lowest == highest ? "" : text);
	shared_limit_reported(shared, hurry);
	return 0;
}

int pool_leave(struct redis *redis, const struct shared_limit *shared)
{
	char reply[REDIS_TEXT_SIZE];

	queue_call(redis, &shared->limit, (const char *[]){"leave", shared->name}, 2);
	return redis_receive(redis, reply);
}
