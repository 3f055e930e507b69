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
	if (!trends->known)
		return NULL;
	return bsearch(subject, trends->known, trends->known_count, sizeof(struct trend),
		       compare_subjects);
}

void trends_begin(struct trends *trends, size_t most)
{
	trends->noted = allocate(most, sizeof(*trends->noted));
	trends->noted_count = 0;
}

void trends_note(struct trends *trends, struct trend_subject subject, uint64_t now,
		 const uint64_t counts[TREND_COUNTERS])
{
	const struct trend *before = find(trends, &subject);
	struct trend *trend = &trends->noted[trends->noted_count++];

	*trend = (struct trend){.subject = subject, .time = now};
	memcpy(trend->counts, counts, sizeof(trend->counts));
	if (!before || now <= before->time)
		return;
	for (size_t i = 0; i < TREND_COUNTERS; i++)
		trend->rates[i] = (double)counter_growth(before->counts[i], counts[i]) *
				  NS_PER_SECOND / (double)(now - before->time);
	trend->drops = before->drops;
	history_add(&trend->drops, trend->rates[TREND_DROPS]);
}

void trends_end(struct trends *trends)
{
	free(trends->known);
	trends->known = TAKE(trends->noted);
	trends->known_count = trends->noted_count;
	qsort(trends->known, trends->known_count, sizeof(struct trend), compare_subjects);
}

const struct trend *trends_find(const struct trends *trends, struct trend_subject subject)
{
	const struct trend *trend = find(trends, &subject);

	return trend && trend->drops.count ? trend : NULL;
}

void trends_free(struct trends *trends)
{
	free(trends->known);
	free(trends->noted);
	*trends = (struct trends){0};
}
