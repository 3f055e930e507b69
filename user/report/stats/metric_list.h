/* Every metric, as the place in the JSON of stats that holds its value. A metric has a series
 * wherever that place exists, so the two reports cannot disagree. */
#pragma once

#include "report/stats/counters.h"

enum metric_level {
	PER_INTERFACE,
	PER_LIMIT,
	PER_PARENT,
};

#define METRIC_VARIANTS 6

struct metric {
	enum metric_level level;
	const char *name; /* without "lbctl_"; that of a counter ends in "_total" */
	const char *help;
	/* A JSON pointer. An array counts as its length. */
	const char *path;
	/* There is a series for each variant, which fills the %s of the path. If the path leads to
	 * a word, such as "active", the series of that variant is 1 and the others are 0. */
	const char *label;
	const char *variants[METRIC_VARIANTS];
	const char *unit; /* only for limits whose rate is in this unit */
	size_t topic;	  /* an enum counter_topic, in an entry of the list that has no name */
};

/* In the order of the page. `metric` is valid only during the call. */
typedef void metric_visitor(void *context, const struct metric *metric);
void metrics_visit(metric_visitor *visit, void *context);
