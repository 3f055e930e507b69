#include "fleet/redis.h"

#include "util/error.h"
#include "util/text.h"

#include <errno.h>
#include <hiredis/hiredis.h>
#include <poll.h>
#include <string.h>

#define TIMEOUT_SECONDS 1
#define LONGEST_REPLY (4 * REDIS_TEXT_SIZE)

static void free_reply(redisReply **reply)
{
	freeReplyObject(*reply);
}

void redis_disconnect(struct redis *redis)
{
	redisFree(TAKE(redis->context));
}

static int hang_up(struct redis *redis, const char *cause)
{
	int status = fail("Redis at %s: %s", redis->endpoint->label, cause);

	redis_disconnect(redis);
	return status;
}

static int hang_up_on_nonsense(struct redis *redis)
{
	return hang_up(redis, "its reply is not one that Redis would give; check the address");
}

void redis_queue(struct redis *redis, const char **words, size_t count)
{
	redisAppendCommandArgv(redis->context, (int)count, words, NULL);
	redis->deadline = clock_ns(CLOCK_MONOTONIC) + TIMEOUT_SECONDS * NS_PER_SECOND;
}

/* hiredis's own timeout starts again with every byte, so it would not end a trickle. */
static int await(struct redis *redis, short events)
{
	struct pollfd socket = {.fd = redis->context->fd, .events = events};
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t left = redis->deadline - MIN(redis->deadline, now);
	int ready = poll(&socket, 1, (int)(left / NS_PER_MS));

	if (ready <= 0)
		return hang_up(redis, ready < 0 ? strerror(errno) : "no answer within a second");
	return 0;
}

static int send_queued(struct redis *redis)
{
	int done = 0;

	while (redisBufferWrite(redis->context, &done) == REDIS_OK) {
		if (done)
			return 0;
		TRY(await(redis, POLLOUT));
	}
	return hang_up(redis, redis->context->errstr);
}

static int read_reply(struct redis *redis, redisReply **reply)
{
	const redisReader *reader = redis->context->reader;

	for (;;) {
		/* No reply should be an array, and hiredis would allocate any length that one
		 * claims. */
		if (reader->pos < reader->len && reader->buf[reader->pos] == '*')
			return hang_up_on_nonsense(redis);
		if (redisGetReplyFromReader(redis->context, (void **)reply) != REDIS_OK)
			return hang_up_on_nonsense(redis);
		if (*reply)
			return 0;
		if (reader->len - reader->pos > LONGEST_REPLY)
			return hang_up_on_nonsense(redis);
		TRY(await(redis, POLLIN));
		if (redisBufferRead(redis->context) != REDIS_OK)
			return hang_up(redis, redis->context->errstr);
	}
}

static bool has_code(const char *error, const char *code)
{
	return strncmp(error, code, strlen(code)) == 0;
}

/* Redis 6 wraps what a script's command answered: "ERR Error running script ...: -READONLY ...". */
static bool is_of_replica(const char *error)
{
	return has_code(error, "READONLY") || has_code(error, "MASTERDOWN") ||
	       strstr(error, " -READONLY ");
}

static int report_refusal(struct redis *redis, const char *error)
{
	const char *password = redis->endpoint->password;
	/* A new connection loads the script again, and may find the new primary. */
	bool reconnect = has_code(error, "NOSCRIPT") || is_of_replica(error);

	if (has_code(error, "NOAUTH")) {
		redis->login_refused = true;
		return hang_up(
			redis,
			"it wants a password; use --password-file or " ENDPOINT_PASSWORD_VARIABLE);
	}
	if (*password && strstr(error, password))
		error = "an error that is not shown, as it holds the password";
	return reconnect ? hang_up(redis, error)
			 : fail("Redis at %s: %.200s", redis->endpoint->label, error);
}

int redis_receive(struct redis *redis, char text[REDIS_TEXT_SIZE])
{
	CLEANUP(free_reply) redisReply *reply = NULL;

	TRY(send_queued(redis));
	TRY(read_reply(redis, &reply));
	if (reply->type == REDIS_REPLY_ERROR)
		return report_refusal(redis, reply->str);
	if (!reply->str || reply->len >= REDIS_TEXT_SIZE)
		return hang_up_on_nonsense(redis);
	memcpy(text, reply->str, reply->len + 1);
	return 0;
}

/* The reason for a refusal is never shown, as it may quote a part of the password. */
static int log_in(struct redis *redis)
{
	const struct endpoint *endpoint = redis->endpoint;
	CLEANUP(free_reply) redisReply *reply = NULL;

	if (*endpoint->user)
		redis_queue(redis, (const char *[]){"AUTH", endpoint->user, endpoint->password}, 3);
	else
		redis_queue(redis, (const char *[]){"AUTH", endpoint->password}, 2);
	TRY(send_queued(redis));
	TRY(read_reply(redis, &reply));
	if (reply->type != REDIS_REPLY_ERROR)
		return 0;
	if (has_code(reply->str, "ERR max number of clients"))
		return hang_up(redis, "it has too many clients; raise its maxclients");
	if (has_code(reply->str, "DENIED"))
		return hang_up(redis, "it is in protected mode; set a password on it");
	redis->login_refused = true;
	if (has_code(reply->str, "ERR AUTH <password> called without any password"))
		return hang_up(redis, "it has no password set, but sync was given one");
	return hang_up(redis, "it refused the password; check that, and the user");
}

static int greet(struct redis *redis, const char *script)
{
	const struct endpoint *endpoint = redis->endpoint;
	char text[REDIS_TEXT_SIZE];

	if (*endpoint->password)
		TRY(log_in(redis));
	if (endpoint->database) {
		struct phrase database = phrase_of("%u", endpoint->database);

		redis_queue(redis, (const char *[]){"SELECT", database.text}, 2);
		TRY(redis_receive(redis, text));
	}
	redis_queue(redis, (const char *[]){"SCRIPT", "LOAD", script}, 3);
	return redis_receive(redis, redis->script_hash);
}

int redis_connect(struct redis *redis, const char *script)
{
	const struct endpoint *endpoint = redis->endpoint;
	struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};

	if (redis->context)
		return 0;
	redis->login_refused = false;
	redis->context =
		endpoint->port ? redisConnectWithTimeout(endpoint->address, endpoint->port, timeout)
			       : redisConnectUnixWithTimeout(endpoint->address, timeout);
	if (!redis->context)
		return hang_up(redis, "out of memory");
	if (redis->context->err || redisSetTimeout(redis->context, timeout) != REDIS_OK)
		return hang_up(redis, redis->context->errstr);

	int status = greet(redis, script);

	if (status < 0)
		redis_disconnect(redis);
	return status;
}
