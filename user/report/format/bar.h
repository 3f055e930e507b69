/* Small charts made of characters: blocks in a UTF-8 locale, ASCII in any other. */
#pragma once

#include "util/base.h"

#define BAR_MAX_CELLS 60

struct bar {
	char text[3 * BAR_MAX_CELLS + 1];
};

/* `fraction` of `cells` filled. Anything above nothing shows. */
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
