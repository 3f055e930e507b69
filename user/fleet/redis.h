/* A connection to Redis for one script. It neither trusts the server nor waits long for it. */
#pragma once

#include "fleet/endpoint.h"

#define REDIS_TEXT_SIZE 1024

struct redis {
	const struct endpoint *endpoint;
	struct redisContext *context; /* NULL while it is not connected */
	char script_hash[REDIS_TEXT_SIZE];
	uint64_t deadline; /* for the replies to all that is queued */
	bool login_refused;
};

/* Connects, logs in and loads the script. Does nothing if it is connected. */
int redis_connect(struct redis *redis, const char *script);
void redis_disconnect(struct redis *redis);

/* Queues a command. Those that are queued are sent together, by the next redis_receive(). */
void redis_queue(struct redis *redis, const char **words, size_t count);

/* The next reply, which must be a short string. After a failure the connection is closed, unless
 * Redis only refused that command. */
int redis_receive(struct redis *redis, char text[REDIS_TEXT_SIZE]);
