#include "state/maps/event_log.h"

#include "util/base.h"
#include "util/text.h"

#include <string.h>

static char command_line[1024];

void event_log_keep_command(int argc, char *const *argv)
{
	for (int i = 1; i < argc; i++)
		text_append(command_line, sizeof(command_line), "%s%s", i > 1 ? " " : "", argv[i]);
}

/* Both kinds of entry begin with their sequence. The entry is filled in beforehand, since readers
 * have to wait from when its slot is taken until it is finished. */
static void append(__u64 *written, void *slots, size_t count, const void *entry, size_t size)
{
	uint64_t number = __atomic_fetch_add(written, 1, __ATOMIC_SEQ_CST);
	__u64 *sequence = (__u64 *)((char *)slots + number % count * size);

	__atomic_store_n(sequence, 0, __ATOMIC_RELAXED);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	memcpy(sequence + 1, (const __u64 *)entry + 1, size - sizeof(*sequence));
	__atomic_store_n(sequence, number + 1, __ATOMIC_RELEASE);
}

void event_log_command(struct maps *maps, enum lb_command_kind kind)
{
	struct lb_command_event event = {.time = kernel_clock_ns(), .user = getuid(), .kind = kind};
	struct lb_events *events;

	if ((size_t)snprintf(event.text, sizeof(event.text), "%s", command_line) >=
	    sizeof(event.text))
		memcpy(event.text + sizeof(event.text) - sizeof("..."), "...", sizeof("..."));
	if (MAPS_MAP(maps, MAP_EVENTS, &events) == 0)
		append(&events->commands_written, events->commands, LB_COMMAND_EVENTS, &event,
		       sizeof(event));
}

void event_log_ban(struct maps *maps, const struct prefix *prefix, uint64_t nanoseconds)
{
	struct lb_ban_event event = {
		.time = kernel_clock_ns(),
		.limit_id = LB_BAN_BY_HAND,
		.user = getuid(),
		.by_hand = {prefix->address, nanoseconds, prefix->family, prefix->length},
	};
	struct lb_events *events;

	if (MAPS_MAP(maps, MAP_EVENTS, &events) == 0)
		append(&events->bans_written, events->bans, LB_BAN_EVENTS, &event, sizeof(event));
}
