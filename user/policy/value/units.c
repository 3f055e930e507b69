/* Counts and times. Dates are in date.c, rates in rate.c, and bursts in burst.c. */
#include "policy/value/units.h"

#include "policy/value/decimal.h"
#include "util/error.h"

#include <inttypes.h>
#include <string.h>

#define SMALLEST_COUNT_WITH_SUFFIX 100000

static const struct unit count_units[] = {{"", 1}, {"k", 1000}, {"M", 1000000}};

static const struct unit time_units[] = {
	{"d day days", (SECONDS_PER_DAY * NS_PER_SECOND)},
	{"h hr hour hours", 3600 * NS_PER_SECOND},
	{"min m mins minute minutes", 60 * NS_PER_SECOND},
	{"s sec secs second seconds", NS_PER_SECOND},
	{"ms msec", NS_PER_MS},
	{"us usec µs", 1000},
	{"ns", 1},
};

int count_parse(const char *what, const char *text, uint64_t min, uint64_t max, uint64_t *count)
{
	size_t units = max >= SMALLEST_COUNT_WITH_SUFFIX ? COUNT_OF(count_units) : 1;
	struct decimal number;
	const char *suffix = decimal_parse(text, &number);
	int unit = suffix ? unit_find(count_units, units, suffix, strlen(suffix)) : -1;
	uint64_t value = unit < 0 ? 0 : decimal_times(&number, count_units[unit].size);

	if (unit < 0 || number.divisor > count_units[unit].size || value < min || value > max)
		return refuse("%s: '%.80s' is not a whole number from %" PRIu64 " to %" PRIu64,
			      what, text, min, max);
	*count = value;
	return 0;
}

/* Adds up parts such as those of "1h30m", whose units must fall. */
static bool read_time(const char *text, uint64_t *time)
{
	uint128 sum = 0;

	for (int unit, earlier = -1; *text || earlier < 0; earlier = unit) {
		struct decimal number;
		const char *name = decimal_parse(text, &number);

		if (!name)
			return false;

		size_t length = strcspn(name, " .0123456789");

		unit = unit_find(time_units, COUNT_OF(time_units), name, length);
		if (unit <= earlier)
			return false;
		sum += decimal_times(&number, time_units[unit].size);
		text = name + length + strspn(name + length, " ");
	}
	*time = (uint64_t)MIN(sum, UINT64_MAX);
	return true;
}

int time_parse(const char *what, const char *text, uint64_t min, uint64_t max, uint64_t *time)
{
	struct decimal number;
	const char *name = decimal_parse(text, &number);
	uint64_t value;

	if (name && !*name)
		return refuse(
			"%s: '%.40s' is not a time; write %.40ss for seconds, %.40smin for minutes or %.40sh for hours",
			what, text, text, text, text);
	if (!read_time(text, &value))
		return refuse(
			"%s: '%.80s' is not a time; write a number and ms, s, min, h or d, such as 30s or 1h30m",
			what, text);
	if (value < min || value > max)
		return refuse("%s: '%.80s' is out of range; give from %s to %s", what, text,
			      time_text(min).text, time_text(max).text);
	*time = value;
	return 0;
}

struct phrase time_text(uint64_t time)
{
	const struct unit *unit = time_units;

	if (!time)
		return phrase_of("0s");
	while (time % unit->size)
		unit++;
	return phrase_of("%" PRIu64 "%s", time / unit->size, unit_name(unit).text);
}

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

int name_check(const char *what, const char *name, const char *marks, size_t longest)
{
	if (strlen(name) > longest)
		return refuse("%s: '%.20s...' is too long; use at most %zu characters", what, name,
			      longest);
	for (const char *next = name; *next; next++)
		if (!strchr(LETTERS_AND_DIGITS, *next) && (next == name || !strchr(marks, *next)))
			return refuse(
				"%s: '%s' must begin with an ASCII letter or digit, and hold only those and %s",
				what, name, marks);
	return 0;
}

int option_count(const struct args *args, enum option_id option, uint64_t min, uint64_t max,
		 uint64_t *count)
{
	const struct phrase name = phrase_of("--%s", option_specs[option].name);

	return args->value[option] ? count_parse(name.text, args->value[option], min, max, count)
				   : 0;
}

int option_time(const struct args *args, enum option_id option, uint64_t min, uint64_t max,
		uint64_t *time)
{
	const struct phrase name = phrase_of("--%s", option_specs[option].name);

	return args->value[option] ? time_parse(name.text, args->value[option], min, max, time) : 0;
}
