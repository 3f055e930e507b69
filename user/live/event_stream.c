#include "live/event_stream.h"

#include "report/flows/key.h"
#include "report/stats/facts.h"
#include "util/error.h"

#include <string.h>

/* A command may lose the CPU halfway through writing an entry, so a reader waits many polls for
 * it. */
#define PATIENCE 100

/* A snapshot copies the whole policy, so while the rings are quiet it is taken no more often. */
#define SNAPSHOT_INTERVAL (500 * NS_PER_MS)

/* One look at a stream. */
struct poll {
	struct event_stream *stream;
	struct event_sink *sink;
	const struct snapshot *fresh;
	uint64_t now, clock_offset; /* the datapath's clock, and from that to the date */
};

static struct poll poll_of(struct event_stream *stream, struct event_sink *sink,
			   const struct snapshot *fresh)
{
	uint64_t now = kernel_clock_ns();

	return (struct poll){stream, sink, fresh, now, clock_ns(CLOCK_REALTIME) - now};
}

static void tell(const struct poll *poll, uint64_t time, struct event event)
{
	event.date = time + poll->clock_offset;
	event.interface = poll->stream->attachment->name;
	poll->sink->take(poll->sink, &event);
}

static void tell_manual_ban(const struct poll *poll, const struct lb_ban_event *ban)
{
	tell(poll, ban->time,
	     (struct event){.kind = EVENT_BAN_BY_HAND,
			    .key = {.src = ban->by_hand.address,
				    .family = ban->by_hand.family,
				    .src_length = ban->by_hand.length},
			    .length = ban->by_hand.nanoseconds,
			    .user = ban->user});
}

static void tell_ban_by_limit(const struct poll *poll, const struct lb_ban_event *ban)
{
	const struct limit_snapshot *limit =
		limit_with_id(poll->fresh, ban->limit_id)
			?: limit_with_id(&poll->stream->snapshot, ban->limit_id);
	struct event event = {.kind = EVENT_BAN,
			      .limit = limit ? &limit->limit : NULL,
			      .key = ban->key,
			      .length = ban->milliseconds * NS_PER_MS};

	event.member = key_take_member(&event.key, limit ? &limit->limit.scope : NULL,
				       &poll->fresh->members);
	tell(poll, ban->time, event);
}

static void tell_command(const struct poll *poll, struct lb_command_event *command)
{
	static const enum event_kind kinds[LB_COMMAND_KINDS] = {
		[LB_COMMAND_POLICY] = EVENT_POLICY,
		[LB_COMMAND_LIST] = EVENT_LIST,
		[LB_COMMAND_UNBAN] = EVENT_UNBAN,
	};

	command->text[sizeof(command->text) - 1] = '\0';
	tell(poll, command->time,
	     (struct event){.kind = kinds[command->kind % LB_COMMAND_KINDS],
			    .command = command->text,
			    .user = command->user});
}

static void tell_lost(const struct poll *poll, enum event_kind kind, struct ring_cursor *cursor)
{
	if (cursor->lost)
		tell(poll, poll->now, (struct event){.kind = kind, .count = cursor->lost});
	cursor->lost = 0;
}

/* What is in the two rings at one moment. */
struct backlog {
	struct ring bans, commands;
	size_t ban_count, command_count;
};

static int find_backlog(struct event_stream *stream, struct backlog *backlog)
{
	struct lb_events *events;

	TRY(MAPS_MAP(&stream->attachment->maps, MAP_EVENTS, &events));
	backlog->bans = RING_OF(events->bans_written, events->bans, PATIENCE);
	backlog->commands = RING_OF(events->commands_written, events->commands, PATIENCE);
	backlog->ban_count = ring_pending(&backlog->bans, &stream->bans);
	backlog->command_count = ring_pending(&backlog->commands, &stream->commands);
	return 0;
}

static bool read_next(const struct ring *ring, struct ring_cursor *cursor, size_t *left,
		      void *entry)
{
	return *left && (*left)-- && ring_read(ring, cursor, entry);
}

/* The two rings are merged by time. */
static void tell_backlog(const struct poll *poll, struct backlog left)
{
	struct event_stream *stream = poll->stream;
	struct lb_command_event command;
	struct lb_ban_event ban;
	bool has_command =
		read_next(&left.commands, &stream->commands, &left.command_count, &command);
	bool has_ban = read_next(&left.bans, &stream->bans, &left.ban_count, &ban);

	while (has_command || has_ban)
		if (has_command && (!has_ban || command.time <= ban.time)) {
			tell_command(poll, &command);
			has_command = read_next(&left.commands, &stream->commands,
						&left.command_count, &command);
		} else {
			if (ban.limit_id == LB_BAN_BY_HAND)
				tell_manual_ban(poll, &ban);
			else
				tell_ban_by_limit(poll, &ban);
			has_ban = read_next(&left.bans, &stream->bans, &left.ban_count, &ban);
		}
	tell_lost(poll, EVENT_LOST_COMMANDS, &stream->commands);
	tell_lost(poll, EVENT_LOST_BANS, &stream->bans);
}

static void end_run(const struct poll *poll, const struct limit *limit, struct drop_run *run)
{
	if (run->drops)
		tell(poll, poll->now,
		     (struct event){.kind = EVENT_STOPPED_DROPPING,
				    .limit = limit,
				    .count = run->drops,
				    .length = run->last - run->first});
	*run = (struct drop_run){0};
}

/* `before` is NULL for a limit that is new. */
static void follow_limit(const struct poll *poll, const struct limit_snapshot *before,
			 const struct limit_snapshot *limit, struct drop_run *run)
{
	uint64_t drops = counter_growth(before ? limit_refusals(before) : 0, limit_refusals(limit));

	if (drops && !run->drops) {
		run->first = poll->now;
		tell(poll, poll->now,
		     (struct event){.kind = EVENT_STARTED_DROPPING, .limit = &limit->limit});
	}
	if (drops)
		run->last = poll->now;
	run->drops += drops;
	if (poll->now - run->last >= poll->sink->calm_after)
		end_run(poll, &limit->limit, run);
	if (limit->state == LIMIT_EXPIRED && (!before || before->state != LIMIT_EXPIRED))
		tell(poll, poll->now,
		     (struct event){.kind = EVENT_EXPIRED, .limit = &limit->limit});
}

/* A limit is followed by its name, as its counters are. */
static void follow_limits(const struct poll *poll)
{
	struct event_stream *stream = poll->stream;
	const struct snapshot *old = &stream->snapshot;
	struct drop_run runs[LB_LIMITS] = {0};

	for (size_t i = 0; i < poll->fresh->limit_count; i++) {
		const struct limit_snapshot *limit = &poll->fresh->limits[i], *before = NULL;

		for (size_t j = 0; j < old->limit_count && !before; j++)
			if (strcmp(old->limits[j].limit.name, limit->limit.name) == 0) {
				before = &old->limits[j];
				runs[i] = stream->runs[j];
				stream->runs[j].drops = 0;
			}
		follow_limit(poll, before, limit, &runs[i]);
	}
	for (size_t j = 0; j < old->limit_count; j++)
		end_run(poll, &old->limits[j].limit, &stream->runs[j]);
	memcpy(stream->runs, runs, sizeof(runs));
}

/* False while the policy is damaged. The last snapshot then stands in for it, and the rings are
 * still read. */
static bool take_snapshot(struct event_stream *stream, struct snapshot *fresh)
{
	bool damaged = observe_snapshot(stream->attachment, false, fresh) < 0;

	if (damaged && !stream->damaged)
		complain("warning: %s: %s", stream->attachment->name, error_message());
	if (damaged)
		snapshot_clear(fresh);
	stream->damaged = damaged;
	stream->looked = kernel_clock_ns();
	return !damaged;
}

/* The backlog is measured before the snapshot is taken, so that the snapshot has the limit of every
 * ban in it. */
int event_stream_poll(struct event_stream *stream, struct event_sink *sink, bool is_last)
{
	struct backlog backlog;

	TRY(surge_watch_poll(&stream->surges, stream->attachment, sink));
	TRY(find_backlog(stream, &backlog));
	if (!backlog.ban_count && !backlog.command_count && !is_last &&
	    kernel_clock_ns() - stream->looked < MIN(SNAPSHOT_INTERVAL, sink->calm_after / 2))
		return 0;

	struct snapshot fresh = {0};
	bool is_fresh = take_snapshot(stream, &fresh);
	struct poll poll = poll_of(stream, sink, is_fresh ? &fresh : &stream->snapshot);

	tell_backlog(&poll, backlog);
	follow_limits(&poll);
	if (is_fresh) {
		snapshot_clear(&stream->snapshot);
		stream->snapshot = fresh;
	}
	return (int)(backlog.ban_count + backlog.command_count);
}

int event_stream_open(struct attachment **attachment, bool is_new, struct event_sink *sink,
		      struct event_stream **opened)
{
	CLEANUP(event_stream_close) struct event_stream *stream = allocate(1, sizeof(*stream));
	struct poll poll = poll_of(stream, sink, NULL);
	struct backlog backlog;

	stream->attachment = TAKE(*attachment);
	TRY(find_backlog(stream, &backlog));
	if (is_new) {
		tell(&poll, poll.now, (struct event){.kind = EVENT_ATTACHED});
	} else {
		stream->bans = ring_end(&backlog.bans);
		stream->commands = ring_end(&backlog.commands);
		take_snapshot(stream, &stream->snapshot);
	}
	*opened = TAKE(stream);
	return 0;
}

void event_stream_finish(struct event_stream *stream, struct event_sink *sink)
{
	const struct snapshot no_limits = {0};

	(void)event_stream_poll(stream, sink, true);

	struct poll poll = poll_of(stream, sink, &no_limits);

	follow_limits(&poll);
	surge_watch_finish(&stream->surges, stream->attachment, sink);
	tell(&poll, poll.now, (struct event){.kind = EVENT_DETACHED});
}

void event_stream_close(struct event_stream **list)
{
	struct event_stream *first = *list;

	if (!first)
		return;
	*list = first->next;
	attachment_close(&first->attachment);
	snapshot_clear(&first->snapshot);
	surge_watch_free(&first->surges);
	free(first);
}
