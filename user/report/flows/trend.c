#include "report/flows/trend.h"

#include "report/stats/facts.h"

#include <string.h>

struct trend_subject trend_subject_of(const struct snapshot *snapshot,
				      const struct limit_snapshot *limit, const struct lb_key *key)
{
	struct trend_subject subject = {.limit_id = limit->id};

	memccpy(subject.interface, snapshot->name, '\0', sizeof(subject.interface));
	if (key)
		subject.key = *key;
	return subject;
}

static int compare_subjects(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct trend_subject));
}

static const struct trend *find(const struct trends *trends, const struct trend_subject *subject)
{
	if (!trends->known.count)
		return NULL;
	return bsearch(subject, trends->known.items, trends->known.count, sizeof(struct trend),
		       compare_subjects);
}

void trends_note(struct trends *trends, struct trend_subject subject, uint64_t now,
		 const uint64_t counts[TREND_COUNTERS])
{
	const struct trend *before = find(trends, &subject);
	struct trend trend = {.subject = subject, .time = now};

	memcpy(trend.counts, counts, sizeof(trend.counts));
	if (before && now > before->time) {
		for (size_t i = 0; i < TREND_COUNTERS; i++)
			trend.rates[i] = (double)counter_growth(before->counts[i], counts[i]) *
					 NS_PER_SECOND / (double)(now - before->time);
		trend.drops = before->drops;
		history_add(&trend.drops, trend.rates[TREND_DROPS]);
	}
	APPEND(&trends->noted, trend);
}

void trends_end_interval(struct trends *trends)
{
	free(trends->known.items);
	trends->known = trends->noted;
	trends->noted = (struct trend_list){0};
	SORT(&trends->known, compare_subjects);
}

const struct trend *trends_find(const struct trends *trends, struct trend_subject subject)
{
	const struct trend *trend = find(trends, &subject);

	return trend && trend->drops.count ? trend : NULL;
}

void trends_free(struct trends *trends)
{
	free(trends->known.items);
	free(trends->noted.items);
}
