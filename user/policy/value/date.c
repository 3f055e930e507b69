/* Dates, from text and to text. */
#include "policy/value/decimal.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <inttypes.h>
#include <string.h>

#define YEAR_2200 INT64_C(7258118400)
#define DATE_CHOICES "write 2030-01-31T18:00:00Z, or 2030-01-31T18:00 for local time"

/* Reads "T18:00", " 18:00:30.25" or nothing, and returns what follows. */
static const char *parse_time_of_day(const char *text, struct tm *fields, uint64_t *ms)
{
	struct decimal fraction;

	if (!*text || !strchr("Tt ", *text))
		return text;
	text = strptime(text + 1, "%H:%M", fields);
	if (!text || *text != ':')
		return text;
	text = strptime(text, ":%S", fields);
	if (!text || *text != '.')
		return text;
	text = decimal_parse(text, &fraction);
	*ms = decimal_times(&fraction, 1000);
	return text;
}

/* Says what the text is instead, where that can be told. */
static int refuse_other_form(const char *what, const char *text)
{
	static const char *const orders[] = {"%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d"};
	struct phrase meanings = {""};
	uint64_t number;

	if (time_parse(what, text, 0, UINT64_MAX, &number) == 0)
		return refuse(
			"%s: '%.80s' is not a date but a length of time; write --expire %.80s",
			what, text, text);
	if (count_parse(what, text, NS_PER_SECOND, YEAR_2200 - 1, &number) == 0)
		return refuse(
			"%s: '%.80s' is not a date; for that many seconds since 1970, write %s",
			what, text, date_text(number * NS_PER_SECOND).text);
	for (size_t i = 0; i < COUNT_OF(orders); i++) {
		struct tm fields = {0};
		const char *rest = strptime(text, orders[i], &fields);
		struct phrase day;

		strftime(day.text, sizeof(day.text), "%F", &fields);
		if (rest && fields.tm_year >= 70 && !strstr(meanings.text, day.text))
			text_append(meanings.text, sizeof(meanings.text), "%s%s%.24s",
				    *meanings.text ? " or " : "", day.text, rest);
	}
	if (*meanings.text)
		return refuse(
			"%s: '%.80s' is not a date in ISO 8601; write the year, month and day, as in %s",
			what, text, meanings.text);
	return refuse("%s: '%.80s' is not a date; " DATE_CHOICES, what, text);
}

/* The offset from UTC that local time has at some moment, as "+01:00". */
static struct phrase local_offset(time_t moment)
{
	struct tm local = {0};

	localtime_r(&moment, &local);

	long minutes = labs(local.tm_gmtoff) / 60;

	return phrase_of("%c%02ld:%02ld", local.tm_gmtoff < 0 ? '-' : '+', minutes / 60,
			 minutes % 60);
}

static int read_as_local(const char *what, const char *text, const struct tm *written,
			 time_t *seconds)
{
	struct tm fields = *written;

	fields.tm_isdst = -1;
	*seconds = mktime(&fields);
	if (fields.tm_mday == written->tm_mday && fields.tm_hour == written->tm_hour)
		return 0;

	struct phrase moment;

	strftime(moment.text, sizeof(moment.text), "%FT%T", written);
	return refuse(
		"%s: '%.80s' does not come in local time, since the clocks skip it for summer time; write %s%s by the clock before the change, or %s%s by the one after",
		what, text, moment.text, local_offset(*seconds - (time_t)SECONDS_PER_DAY).text,
		moment.text, local_offset(*seconds + (time_t)SECONDS_PER_DAY).text);
}

static int read_in_zone(const char *what, const char *text, const struct tm *written,
			const char *zone, time_t *seconds)
{
	struct tm fields = *written, offset = {0};

	*seconds = timegm(&fields);
	if (fields.tm_mday != written->tm_mday || fields.tm_hour != written->tm_hour)
		return refuse("%s: '%.80s' is not in the calendar: %s", what, text,
			      written->tm_sec > 59 ? "a minute has the seconds 0 to 59"
						   : "that month is shorter");
	if (!*zone)
		return read_as_local(what, text, written, seconds);
	if (strcasecmp(zone, "UTC") == 0 || strcmp(zone, "z") == 0)
		return 0;

	const char *rest = strptime(zone, "%z", &offset);

	if (!rest || *rest)
		return refuse(
			"%s: '%.80s' ends in '%.80s', which is not a time zone that lbctl knows; write Z for UTC, an offset such as -05:00, or nothing for local time",
			what, text, zone);
	*seconds -= offset.tm_gmtoff;
	return 0;
}

int date_parse(const char *what, const char *text, uint64_t *date)
{
	struct tm fields = {0};
	uint64_t ms = 0;
	const char *rest = strptime(text, "%Y-%m-%d", &fields);
	const char *zone = rest ? parse_time_of_day(rest, &fields, &ms) : NULL;
	time_t seconds;

	if (!rest)
		return refuse_other_form(what, text);
	if (!zone)
		return refuse(
			"%s: '%.80s' has no time of day from 00:00 to 23:59:59 after its date; " DATE_CHOICES,
			what, text);
	TRY(read_in_zone(what, text, &fields, zone + strspn(zone, " "), &seconds));
	if (seconds <= 0 || seconds + (time_t)(ms / 1000) >= YEAR_2200)
		return refuse("%s: '%.80s' is not a date from 1970 to 2199; " DATE_CHOICES, what,
			      text);
	*date = (uint64_t)seconds * NS_PER_SECOND + ms * NS_PER_MS;
	return 0;
}

int deadline_parse(const char *what, const char *text, uint64_t now, uint64_t *date)
{
	const time_t seconds = (time_t)(now / NS_PER_SECOND);
	struct tm today = {0};

	if (!strptime(text, "%H:%M", &today))
		return date_parse(what, text, date);
	localtime_r(&seconds, &today);
	/* In another zone it may still be yesterday. */
	for (int days = -1;; days++) {
		struct tm fields = today;
		struct phrase day;

		fields.tm_mday += days;
		timegm(&fields);
		strftime(day.text, sizeof(day.text), "%F", &fields);

		int status = date_parse(what, phrase_of("%sT%.60s", day.text, text).text, date);

		if (status < 0 ? days > 0 : *date > now)
			return status;
	}
}

struct phrase date_text(uint64_t date)
{
	time_t seconds = (time_t)(date / NS_PER_SECOND);
	uint64_t ms = date % NS_PER_SECOND / NS_PER_MS;
	struct phrase text;
	struct tm fields;

	strftime(text.text, sizeof(text.text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &fields));
	if (ms)
		text_append(text.text, sizeof(text.text), ".%03" PRIu64, ms);
	text_append(text.text, sizeof(text.text), "Z");
	return text;
}
