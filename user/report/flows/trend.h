/* Rates and a short history for the rows of a live view, from one interval to the next. */
#pragma once

#include "compile/snapshot.h"
#include "report/format/human.h"

enum trend_counter {
	TREND_DROPS,
	TREND_PACKETS,
	TREND_BYTES,
	TREND_COUNTERS,
};

/* A limit, or one of its flows. Compared as bytes. */
struct trend_subject {
	char interface[IF_NAMESIZE];
	uint64_t limit_id;
	struct lb_key key;
	char member[IF_NAMESIZE];
};

struct trend {
	struct trend_subject subject;
	uint64_t time;
	uint64_t counts[TREND_COUNTERS];
	double rates[TREND_COUNTERS]; /* a second; known once the history is not empty */
	struct history drops;
};

/* Start with {0}. */
struct trends {
	struct trend_list GROWING(struct trend) known,
		noted; /* in the last interval, and in this */
};

/* `key` is NULL for a limit as a whole. */
struct trend_subject trend_subject_of(const struct snapshot *snapshot,
				      const struct limit_snapshot *limit, const struct lb_key *key);

/* Note each row, and then end the interval. Rows that were not noted are forgotten. */
void trends_note(struct trends *trends, struct trend_subject subject, uint64_t now,
		 const uint64_t counts[TREND_COUNTERS]);
void trends_end_interval(struct trends *trends);

/* NULL until it has been noted in two intervals in a row. */
const struct trend *trends_find(const struct trends *trends, struct trend_subject subject);

void trends_free(struct trends *trends);
