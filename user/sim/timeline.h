/* A simulation's counts for each interval, in a bounded number of intervals. */
#pragma once

#include "lb_policy.h"
#include "util/base.h"

#define TIMELINE_MOST_INTERVALS 100000

struct interval {
	struct lb_tally incoming, dropped, sent, would_drop;
	double fill;  /* the most that any bucket held, as a part of its burst */
	double level; /* the same in that bucket's packets or bytes */
};

/* Start with {.width, .most}. */
struct timeline {
	uint64_t width; /* nanoseconds */
	size_t most;
	bool widens; /* when there would be more than `most`; or else that is refused */

	struct interval *intervals;
	size_t count;
	size_t current; /* that of the latest arrival */
	uint64_t current_end;

	/* The bucket that will run empty last gives the level of an interval without arrivals. */
	uint64_t empty_at;
	struct lb_terms terms;
};

/* Moves `current` on to the interval that holds `time`. */
int timeline_advance(struct timeline *timeline, uint64_t time);

/* The interval that holds `time`, which may lie ahead. It is valid until the next call. */
int timeline_find(struct timeline *timeline, uint64_t time, struct interval **interval);

/* Takes note of a bucket at `time`, in the current interval. `level` is nanoseconds of leaking. */
void timeline_see_bucket(struct timeline *timeline, uint64_t time, uint64_t level,
			 const struct lb_terms *terms);

struct interval timeline_total(const struct timeline *timeline);
/* The most packets that came in or were sent in one interval. */
uint64_t timeline_busiest(const struct timeline *timeline);

void timeline_free(struct timeline *timeline);

/* Packets that were dropped or, under a dry run, would have been. */
static inline uint64_t interval_refusals(const struct interval *interval)
{
	return interval->dropped.packets + interval->would_drop.packets;
}

static inline void tally_merge(struct lb_tally *sum, struct lb_tally more)
{
	sum->packets += more.packets;
	sum->bytes += more.bytes;
}

#define DELAY_BINS_PER_DOUBLING 32

/* How long packets wait, in a histogram of fixed size. */
struct delays {
	uint64_t packets;
	uint64_t delayed; /* those that wait at all */
	double sum;
	struct delay_bin {
		uint64_t packets;
		uint64_t longest;
	} bins[64 * DELAY_BINS_PER_DOUBLING];
};

void delays_add(struct delays *delays, uint64_t wait, uint64_t packets);

/* Over the delayed packets, as in stats. */
uint64_t delays_mean(const struct delays *delays);
/* Over all packets. It is at most 3% too high, and the 100th is exact. */
uint64_t delays_percentile(const struct delays *delays, unsigned int percent);
