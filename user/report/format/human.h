/* Measured values for people: rounded, or drawn as bars. What users type is echoed exactly, by
 * units.h. */
#pragma once

#include "util/text.h"

/* "0", "9.5", "120", "12.3k", "1.25M" */
struct phrase human_number(double number);

/* "850us", "12.3ms", "4.2s", "9min58s", "3h05min", "2d03h" */
struct phrase human_time(uint64_t nanoseconds);

/* "12.3k/s" for packets, "9.87Mbit/s" for bytes. */
struct phrase human_rate(double per_second, bool bytes);

/* The time of day in the local zone, from CLOCK_REALTIME nanoseconds: "17:20:26". */
struct phrase human_clock(uint64_t date);

#define BAR_MAX_CELLS 60

/* It is made of blocks in a UTF-8 locale, and of ASCII in any other. */
struct bar {
	char text[3 * BAR_MAX_CELLS + 1];
};

/* `fraction` of `cells` filled. Any fraction above 0 fills at least one. */
struct bar bar_fill(double fraction, size_t cells);

#define HISTORY_LENGTH 16

/* The latest values, newest last. */
struct history {
	double values[HISTORY_LENGTH];
	size_t count;
};

void history_add(struct history *history, double value);
/* One cell for each value, scaled to the highest. */
struct bar bar_history(const struct history *history);
