#include "live/surge.h"

#include <math.h>

/* Any host copes with fewer packets a second than this. */
#define LEAST_SURGE 5000
#define TIMES_THE_MEDIAN 5
#define TIMES_THE_PEAKS 2
/* The peaks are the busiest hundredth of the seconds. */
#define PEAKS_BEGIN_AT 0.99
#define SECONDS_TO_BEGIN 3
/* The latest seconds are left out of what is usual, or a flood that grows would raise the bar. */
#define RECENT 300

static int compare_floats(const void *one, const void *other)
{
	return ORDER(*(const float *)one, *(const float *)other);
}

static double quantile(const float *ring, size_t learnt, double share)
{
	size_t kept = MIN(learnt, SURGE_HISTORY), count = kept - MIN(RECENT, kept / 2);
	float sorted[SURGE_HISTORY];

	for (size_t i = 0; i < count; i++)
		sorted[i] = ring[(learnt - kept + i) % SURGE_HISTORY];
	qsort(sorted, count, sizeof(*sorted), compare_floats);
	return sorted[(size_t)(share * (double)(count - 1))];
}

static void recall_usual(struct surge_judge *judge)
{
	double peaks = quantile(judge->unconnected, judge->learnt, PEAKS_BEGIN_AT);

	judge->usual = quantile(judge->all, judge->learnt, 0.5);
	judge->most =
		fmax(LEAST_SURGE, fmax(TIMES_THE_MEDIAN * judge->usual, TIMES_THE_PEAKS * peaks));
}

static void learn(struct surge_judge *judge, double all, double unconnected)
{
	size_t at = judge->learnt++ % SURGE_HISTORY;

	judge->all[at] = (float)all;
	judge->unconnected[at] = (float)unconnected;
}

enum surge_news surge_judge(struct surge_judge *judge, double all, double unconnected,
			    uint64_t calm_after)
{
	bool is_many = judge->learnt && all > LEAST_SURGE;
	bool was_sampled = judge->wants_samples;

	if (is_many)
		recall_usual(judge);
	if (!was_sampled)
		unconnected = all;
	judge->wants_samples = is_many && all > TIMES_THE_MEDIAN * judge->usual;

	bool is_high = judge->wants_samples && unconnected > judge->most;

	judge->high = is_high || judge->is_surging ? judge->high + 1 : 0;
	judge->low = is_high ? 0 : judge->low + 1;
	/* A surge that has lasted an hour is learnt as the usual traffic. */
	if (!is_high || judge->high > SURGE_HISTORY)
		learn(judge, all, unconnected);
	if (judge->is_surging && judge->low >= MAX(calm_after, 1)) {
		judge->is_surging = false;
		judge->high = 0;
		return SURGE_ENDED;
	}
	if (judge->is_surging || judge->high < SECONDS_TO_BEGIN)
		return SURGE_NO_NEWS;
	judge->is_surging = true;
	return SURGE_BEGAN;
}
