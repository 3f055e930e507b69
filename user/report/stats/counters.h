/* The rows of rows/counters.h, as the reports read them. A report asks for the counters of a topic
 * at the place where it shows that topic, and knows none of them by name. */
#pragma once

#include "compile/snapshot.h"
#include "report/format/json.h"

enum counter_kind {
	COUNTER_COUNT,
	COUNTER_TALLY,
	COUNTER_MICROSECONDS,
	COUNTER_BY_CLASS,
};

enum counter_topic {
	/* Of a limit. All but the first are shown only if the limit has that option. */
	TOPIC_LIMIT,
	TOPIC_DRY_RUN,
	TOPIC_BAN,
	TOPIC_DELAY,
	TOPIC_EARLY,
	TOPIC_FAIR,
	TOPIC_PROOF,
	/* Of an interface. The text of stats has the first in its line "table:", and the others in
	 * this order in its line "packets:". */
	TOPIC_TABLE,
	TOPIC_EXEMPT,
	TOPIC_ALLOW,
	TOPIC_MANUAL_BAN,
	TOPIC_PARSER,
	TOPIC_UNTRACKED,
	TOPIC_TOTAL,
	TOPICS,
};

struct counter_place {
	const char *key;
	const char *within; /* the object that has the key, unless that is the outer one */
};

struct counter_metric {
	const char *name, *help; /* as in struct metric */
};

/* Each needs its place in `json`. A report for which it has no name leaves it out. */
struct counter_row {
	enum counter_kind kind;
	enum counter_topic topic;
	size_t offset;
	const char *manual;
	struct counter_place json;
	/* The heading of a limit's column, or the words after an interface's number. */
	const char *title, *bytes_title;
	uint8_t spare; /* as in struct grid_column */
	struct counter_metric metric, bytes_metric;
	/* simulate shows a limit's counters as stats does. Of an interface's, it has only these: */
	struct counter_place simulate; /* in its JSON */
	const char *doubt;	       /* its warning, unless the counter is 0 */
};

extern const struct counter_row counter_rows[];
extern const size_t counter_row_count;

#define FOR_EACH_COUNTER(row)                                \
	for (const struct counter_row *(row) = counter_rows; \
	     (row) < counter_rows + counter_row_count; (row)++)
#define FOR_EACH_COUNTER_OF(row, wanted) \
	FOR_EACH_COUNTER(row)            \
		if ((row)->topic == (wanted))

static inline bool topic_is_of_limit(enum counter_topic topic)
{
	return topic < TOPIC_TABLE;
}

bool limit_has_topic(const struct limit *limit, enum counter_topic topic);

/* `counters` is the limit's or the interface's, as the topic says. Of a tally, the first gives the
 * packets and the second the bytes. */
uint64_t counter_value(const struct counter_row *row, const void *counters);
uint64_t counter_bytes(const struct counter_row *row, const void *counters);

void counters_add_json(json_object *object, enum counter_topic topic, const void *counters);
void counters_add_simulated_json(json_object *document,
				 const struct lb_interface_counters *counters);
