/* One thing that happened on an interface, as a line or as a JSON document. */
#pragma once

#include "policy/value/limit.h"

enum event_kind {
	EVENT_BAN,
	EVENT_BAN_BY_HAND,
	EVENT_UNBAN,
	EVENT_POLICY,
	EVENT_LIST,
	EVENT_STARTED_DROPPING,
	EVENT_STOPPED_DROPPING,
	EVENT_EXPIRED,
	EVENT_SURGE,
	EVENT_SURGE_OVER,
	EVENT_ATTACHED,
	EVENT_DETACHED,
	EVENT_LOST_BANS,
	EVENT_LOST_COMMANDS,
};

struct event {
	enum event_kind kind;
	uint64_t date; /* CLOCK_REALTIME nanoseconds */
	const char *interface;
	const struct limit *limit; /* NULL for a ban whose limit has been removed since */
	struct lb_key key;	   /* who is banned */
	const char *member;	   /* and on which member of a zone, if the scope has `dev` */
	/* Of a ban, the dropping or a surge, in nanoseconds. 0 for a ban without an end. */
	uint64_t length;
	uint64_t count;	     /* of packets dropped or in a surge, or of events lost */
	const char *command; /* that was run; for a surge, the one to try, or NULL */
	uint32_t user;
	/* Of a surge, in packets a second. At its end, `rate` is the highest that it reached. */
	double rate, usual_rate;
	const char *file; /* its capture, or NULL */
};

void event_print(const struct event *event, bool as_json, FILE *out);

/* Where events go. */
struct event_sink {
	void (*take)(struct event_sink *sink, const struct event *event);
	uint64_t calm_after; /* a limit has stopped dropping, or a surge is over, after so long */
	const char *folder;  /* for the captures of surges, or NULL */
};
