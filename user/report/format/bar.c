#include "report/format/bar.h"

#include <langinfo.h>
#include <math.h>
#include <string.h>

static bool has_blocks(void)
{
	return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

static size_t steps_of(double fraction, size_t steps)
{
	if (!(fraction > 0))
		return 0;
	return (size_t)MAX(1, round(MIN(fraction, 1) * (double)steps));
}

struct bar bar_fill(double fraction, size_t cells)
{
	const char *full = has_blocks() ? "█" : "#";
	const char *empty = has_blocks() ? "·" : ".";
	struct bar bar = {""};
	char *end = bar.text;

	cells = MIN(cells, BAR_MAX_CELLS);
	for (size_t i = 0; i < cells; i++)
		end = stpcpy(end, i < steps_of(fraction, cells) ? full : empty);
	return bar;
}

void history_add(struct history *history, double value)
{
	memmove(history->values, history->values + 1, sizeof(history->values) - sizeof(value));
	history->values[HISTORY_LENGTH - 1] = value;
	history->count = MIN(history->count + 1, HISTORY_LENGTH);
}

struct bar bar_history(const struct history *history)
{
	static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	static const char *const ascii[] = {"_", ".", ":", "-", "=", "+", "*", "#"};
	const char *const *cells = has_blocks() ? blocks : ascii;
	struct bar bar = {""};
	char *end = bar.text;
	double highest = 0;

	for (size_t i = 0; i < HISTORY_LENGTH; i++)
		highest = MAX(highest, history->values[i]);
	for (size_t i = 0; i < HISTORY_LENGTH; i++) {
		double fraction = highest > 0 ? history->values[i] / highest : 0;
		bool known = i >= HISTORY_LENGTH - history->count;

		end = stpcpy(end, known ? cells[steps_of(fraction, COUNT_OF(blocks) - 1)] : " ");
	}
	return bar;
}
