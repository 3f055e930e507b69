/* The events of one attachment. Bans and commands come from its rings. Whether a limit is dropping
 * comes from its counters, so the datapath does nothing for that. */
#pragma once

#include "live/ring.h"
#include "live/surge_watch.h"
#include "state/observe.h"

/* A stream keeps one file open: the map of counters, which is read once more after a detach. */
#define MAPS_OF_A_STREAM (MAPS_OBSERVED | MAP_BIT(MEMBERS) | MAP_BIT(EVENTS) | MAPS_SAMPLED)

/* A time in which a limit has kept dropping. There is none while `drops` is 0. */
struct drop_run {
	uint64_t first, last, drops;
};

struct event_stream {
	struct attachment *attachment;
	struct ring_cursor bans, commands;
	struct snapshot snapshot;
	struct drop_run runs[LB_LIMITS]; /* for each limit of the snapshot */
	uint64_t looked;		 /* when the snapshot was taken */
	bool damaged;			 /* the policy could not be read the last time */
	struct surge_watch surges;
	struct event_stream *next;
};

/* Takes the attachment. If it `is_new`, the stream has all its events so far, and otherwise only
 * those from now on. */
int event_stream_open(struct attachment **attachment, bool is_new, struct event_sink *sink,
		      struct event_stream **opened);

/* Hands on what has happened since the last call. Unless it `is_last`, news from the counters may
 * wait for a later one. Returns how many entries the rings had. */
int event_stream_poll(struct event_stream *stream, struct event_sink *sink, bool is_last);

/* Tells the last events of an interface that was detached. */
void event_stream_finish(struct event_stream *stream, struct event_sink *sink);

/* Closes the first of a list, and leaves the rest in its place. */
void event_stream_close(struct event_stream **list);
