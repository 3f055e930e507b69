#include "sim/traffic.h"

#define PROGRESS_PERIOD (500 * NS_PER_MS)
#define FRAMES_PER_CLOCK_READ 4096

static void show_progress(struct traffic *traffic)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (now < traffic->progress_due)
		return;

	double fraction = traffic->fraction_read(traffic);
	struct phrase line =
		phrase_of("%s: %ju packets", traffic->purpose, (uintmax_t)traffic->facts.frames);

	if (fraction >= 0)
		text_append(line.text, sizeof(line.text), " (%.0f%%)", 100 * fraction);
	traffic->progress_width = fprintf(stderr, "\r%-*s", traffic->progress_width, line.text) - 1;
	traffic->progress_due = now + PROGRESS_PERIOD;
}

void traffic_clear_progress(struct traffic *traffic)
{
	if (traffic->progress_width > 0)
		fprintf(stderr, "\r%*s\r", traffic->progress_width, "");
	traffic->progress_width = 0;
}

int traffic_start(struct traffic *traffic, const char *purpose)
{
	if (!traffic->progress_due && isatty(STDERR_FILENO))
		traffic->progress_due = clock_ns(CLOCK_MONOTONIC) + PROGRESS_PERIOD;
	traffic->purpose = purpose;
	traffic->facts = (struct traffic_facts){0};
	return traffic->start(traffic);
}

int traffic_next(struct traffic *traffic, struct arrival *arrival)
{
	return traffic->next(traffic, arrival);
}

void traffic_count_frame(struct traffic *traffic)
{
	if (++traffic->facts.frames % FRAMES_PER_CLOCK_READ == 0 && traffic->progress_due)
		show_progress(traffic);
}

void traffic_free(struct traffic **traffic)
{
	if (*traffic) {
		traffic_clear_progress(*traffic);
		(*traffic)->release(*traffic);
	}
	free(TAKE(*traffic));
}
