/* Drives the datapath's host build from the text of a policy. */
#pragma once

#include "frames.h"
#include "policy/file/file.h"
#include "seeded.h"
#include "sim/engine.h"
#include "util/error.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SECOND NS_PER_SECOND
#define START (ENGINE_EPOCH + 12345)
/* The wall clock at START: 2030-01-01T00:00:00Z. */
#define START_DATE (1893456000 * SECOND)

#define CHECK(condition, ...)                       \
	do {                                        \
		if (!(condition)) {                 \
			print_error(__VA_ARGS__);   \
			print_error(": ");          \
			fail_msg("%s", #condition); \
		}                                   \
	} while (0)

static inline struct policy *policy_from(char *text, uint64_t date)
{
	FILE *file = fmemopen(text, strlen(text), "r");
	struct policy *policy = NULL;

	/* Random policies draw many warnings, which would bury a failure. */
	FILE *terminal = stderr;

	stderr = fopen("/dev/null", "w");

	int status = policy_read(file, "policy", date, &policy);

	fclose(stderr);
	stderr = terminal;
	CHECK(status == 0, "%s\n%s", text, error_message());
	fclose(file);
	return policy;
}

static inline void load_text(struct engine *engine, uint64_t now, char *text)
{
	uint64_t date = START_DATE + (now - START);
	AUTO_POLICY struct policy *policy = policy_from(text, date);

	assert_int_equal(engine_load(engine, policy, now, date), 0);
}

#define load(engine, now, ...)                                  \
	({                                                      \
		AUTO_FREE char *text_ = NULL;                   \
		assert_true(asprintf(&text_, __VA_ARGS__) > 0); \
		load_text(engine, now, text_);                  \
	})

#define engine_with(...)                                                       \
	({                                                                     \
		struct engine *engine_ = engine_new(16384, below(UINT32_MAX)); \
		load(engine_, START, __VA_ARGS__);                             \
		engine_;                                                       \
	})

/* 64 bytes of UDP to port 53, from the IPv4 address with this number. */
static inline struct lb_packet packet_from(uint32_t source)
{
	static struct lb_packet packet;
	struct built built;

	if (!packet.bytes)
		engine_parse(
			build(&built, (struct sketch){.sport = 1000, .dport = 53, .payload = 22}),
			&packet);
	packet.key.src.words[0] = htonl(source);
	return packet;
}

/* Returns how many of them passed. */
static inline unsigned offer(struct engine *engine, uint32_t source, unsigned count, uint64_t now)
{
	struct lb_packet packet = packet_from(source);
	unsigned passed = 0;

	while (count--)
		passed += !engine_decide(engine, &packet, now).drop;
	return passed;
}

/* Valid until the next call. */
static inline const struct snapshot *snapshot_of(struct engine *engine, uint64_t now)
{
	static struct snapshot snapshot;

	assert_int_equal(engine_snapshot(engine, now, &snapshot), 0);
	return &snapshot;
}

static inline const struct limit_snapshot *limit_named(const struct snapshot *snapshot,
						       const char *name)
{
	for (size_t i = 0; i < snapshot->limit_count; i++)
		if (strcmp(snapshot->limits[i].limit.name, name) == 0)
			return &snapshot->limits[i];
	fail_msg("no limit is named %s", name);
	abort();
}

static inline struct lb_limit_counters counters_of(struct engine *engine, const char *name,
						   uint64_t now)
{
	return limit_named(snapshot_of(engine, now), name)->counters;
}
