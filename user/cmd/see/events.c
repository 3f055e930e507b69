#include "cmd/common/command.h"
#include "live/event_stream.h"
#include "policy/value/units.h"
#include "util/process.h"

#define IDLE_NAP (100 * NS_PER_MS)
#define BUSY_NAP (10 * NS_PER_MS)
#define SEARCH_INTERVAL NS_PER_SECOND
#define DEFAULT_CALM_AFTER (10 * NS_PER_SECOND)

struct follower {
	struct event_sink sink; /* first, so that the sink's address is the follower's */
	bool as_json;
	const char *dev;
	struct event_stream *streams;
	uint64_t wanted, shown, lost;
};

static void follower_free(struct follower *follower)
{
	while (follower->streams)
		event_stream_close(&follower->streams);
}

static void take(struct event_sink *sink, const struct event *event)
{
	struct follower *follower = (struct follower *)sink;

	if (follower->shown == follower->wanted)
		return;
	follower->shown++;
	if (event->kind == EVENT_LOST_BANS || event->kind == EVENT_LOST_COMMANDS)
		follower->lost += event->count;
	event_print(event, follower->as_json, stdout);
}

/* Returns whether the stream goes on. If `found` has the stream's attachment, the stream takes that
 * newer copy, since hooks or the flow table may have changed. The same map of counters means the
 * same attachment, because that map lasts as long as the rings of events. */
static bool renew(struct event_stream *stream, struct attachment **found)
{
	const struct attachment *old = stream->attachment;
	bool has_successor = false;

	for (; *found; found = &(*found)->next) {
		if ((*found)->counters_id == old->counters_id) {
			attachment_close(&stream->attachment);
			stream->attachment = attachment_take_first(found);
			return true;
		}
		has_successor |= (*found)->ifindex == old->ifindex;
	}
	return !has_successor && attachment_may_remain(old->ifindex, old->xdp_id);
}

/* Ends the streams of detached interfaces, and takes from `found` those that have no stream yet. */
static int update_streams(struct follower *follower, struct attachment **found, bool are_new)
{
	struct event_stream **place = &follower->streams;

	while (*place)
		if (renew(*place, found)) {
			place = &(*place)->next;
		} else {
			event_stream_finish(*place, &follower->sink);
			event_stream_close(place);
		}
	for (; *found; place = &(*place)->next) {
		AUTO_ATTACHMENT struct attachment *attachment = attachment_take_first(found);

		TRY(event_stream_open(&attachment, are_new, &follower->sink, place));
	}
	return 0;
}

/* With no --dev it waits for an attach, so that a service may start before any. */
static int start(struct follower *follower)
{
	AUTO_ATTACHMENT struct attachment *found = NULL;
	int status = attachment_list(follower->dev, MAPS_OF_A_STREAM, &found);

	if (status < 0 && follower->dev)
		return status;
	if (status < 0)
		complain("warning: %s", error_message());
	return update_streams(follower, &found, false);
}

static int search(struct follower *follower)
{
	AUTO_ATTACHMENT struct attachment *found = NULL;

	(void)attachment_list(follower->dev, MAPS_OF_A_STREAM, &found);
	return update_streams(follower, &found, true);
}

/* Returns whether any ring had entries. */
static int poll_all(struct follower *follower, bool is_last)
{
	bool busy = false;

	for (struct event_stream *each = follower->streams; each; each = each->next) {
		int entries = event_stream_poll(each, &follower->sink, is_last);

		TRY(entries);
		busy |= entries > 0;
	}
	return flush_output() ?: busy;
}

static int follow(struct follower *follower)
{
	uint64_t searched = clock_ns(CLOCK_MONOTONIC);

	for (;;) {
		bool is_last = stop_requested();

		if (is_last || clock_ns(CLOCK_MONOTONIC) - searched >= SEARCH_INTERVAL) {
			TRY(search(follower));
			searched = clock_ns(CLOCK_MONOTONIC);
		}

		int busy = poll_all(follower, is_last);

		if (busy < 0 || is_last || follower->shown == follower->wanted)
			return MIN(busy, 0);
		stop_nap(busy ? BUSY_NAP : IDLE_NAP);
	}
}

static int run(const struct args *args)
{
	CLEANUP(follower_free)
	struct follower follower = {
		.sink = {take, DEFAULT_CALM_AFTER, args->value[OPT_WRITE]},
		.as_json = args->value[OPT_JSON],
		.dev = args->value[OPT_DEV],
		.wanted = UINT64_MAX,
	};

	TRY(option_count(args, OPT_COUNT, 1, UINT32_MAX, &follower.wanted));
	TRY(option_time(args, OPT_INTERVAL, IDLE_NAP, SECONDS_PER_DAY * NS_PER_SECOND,
			&follower.sink.calm_after));
	if (follower.sink.folder)
		TRY(surge_file_check_folder(follower.sink.folder));
	TRY(start(&follower));
	stop_catch_signals();
	complain("listening for events; Ctrl-C stops");

	int status = follow(&follower);

	complain("events: %ju shown, %ju lost", (uintmax_t)follower.shown,
		 (uintmax_t)follower.lost);
	return status;
}

const struct command command_events = {
	.name = "events",
	.summary = "print each ban, change and surge, and when limits start and stop dropping",
	.usage = "[--write FOLDER] [--interval TIME] [--count N] [--json]",
	.details = "It does not sample. If it falls behind, a line says how many events it lost.\n"
		   "A limit is calm again after one --interval without a drop: 10s by default.\n"
		   "A surge is far more packets than usual. --write keeps a pcap file of each.",
	.example = "lbctl events\nlbctl events --json --interval 1min",
	.options = OPTION(WRITE) | OPTION(INTERVAL) | OPTION(COUNT) | OPTION(JSON) | OPTION(DEV),
	.run = run,
};
