#include "report/format/human.h"

#include <langinfo.h>
#include <math.h>
#include <string.h>

struct phrase human_number(double number)
{
	static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
	size_t step = 0;

	for (; number >= 999.5 && step < COUNT_OF(prefixes) - 1; step++)
		number /= 1000;
	return phrase_of("%.3g%s", number, prefixes[step]);
}

struct phrase human_time(uint64_t nanoseconds)
{
	uintmax_t seconds = nanoseconds / NS_PER_SECOND;

	if (seconds >= SECONDS_PER_DAY)
		return phrase_of("%jud%02juh", seconds / SECONDS_PER_DAY, seconds / 3600 % 24);
	if (seconds >= 3600)
		return phrase_of("%juh%02jumin", seconds / 3600, seconds / 60 % 60);
	if (seconds >= 60)
		return phrase_of("%jumin%02jus", seconds / 60, seconds % 60);
	if (nanoseconds >= 999 * NS_PER_MS || nanoseconds == 0)
		return phrase_of("%.3gs", (double)nanoseconds / NS_PER_SECOND);
	if (nanoseconds >= 999000)
		return phrase_of("%.3gms", (double)nanoseconds / NS_PER_MS);
	return phrase_of("%.3gus", (double)nanoseconds / 1000);
}

struct phrase human_rate(double per_second, bool bytes)
{
	if (bytes)
		return phrase_of("%sbit/s", human_number(8 * per_second).text);
	if (per_second > 0 && per_second < 0.01)
		return phrase_of("%.3g/day", per_second * SECONDS_PER_DAY);
	return phrase_of("%s/s", human_number(per_second).text);
}

struct phrase human_clock(uint64_t date)
{
	time_t seconds = (time_t)(date / NS_PER_SECOND);
	struct phrase phrase = {""};
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(phrase.text, sizeof(phrase.text), "%T", &local);
	return phrase;
}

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
