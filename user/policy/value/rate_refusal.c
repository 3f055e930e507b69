#include "policy/value/rate_refusal.h"

#include "policy/value/decimal.h"
#include "util/error.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

int rate_refuse_bits_or_bytes(const struct written_rate *written)
{
	const char *scale = strchr("kmgtKMGT", *written->unit) ? written->unit : "";
	char binary = *scale && tolower(scale[1]) == 'i' ? 'i' : '\0';
	char lower[] = {(char)tolower(*scale), binary, 0};
	char upper[] = {(char)toupper(*scale), binary, 0};
	const char *number = written->number.text, *per = written->per ?: "s";
	bool per_second = strcasecmp(per, "s") == 0;
	struct phrase third = {""};

	if (*scale && !binary)
		third = phrase_of(", or %s%siB/%s for bytes in powers of 1024", number, upper, per);
	return refuse(
		"rate '%.80s' means bits to some tools and bytes to others; write %s%sbit%s%.20s for bits or %s%sB/%.20s for bytes%s",
		written->text, number, lower, per_second ? "" : "/", per_second ? "" : per, number,
		upper, per, third.text);
}

int rate_refuse_bare_number(const struct written_rate *written)
{
	const char *number = written->number.text;
	char scale = (char)tolower(*written->unit);

	if (!number[strspn(number, "0.")])
		return refuse(
			"rate '%.40s' has no unit; write 0/s to drop all that match, or unlimited to drop none",
			written->text);
	if (!scale)
		return refuse(
			"rate '%s' has no unit; write %s/s or %s/min for packets, %skbit or %smbit for bits, or %sKB/s for bytes",
			number, number, number, number, number, number);
	return refuse(
		"rate '%.40s' has no unit; write %s%s%cbit for bits, or %s%cB/s or %s%ciB/s for bytes",
		written->text,
		strchr("km", scale) ? phrase_of("%.40s/s for packets, ", written->text).text : "",
		number, scale, number, toupper(scale), number, toupper(scale));
}

int rate_refuse_comma(const struct written_rate *written)
{
	const char *number = written->number.text, *rest = written->unit + 1;
	struct phrase joined = phrase_of("%s", number);

	for (const char *next = rest; *next; next++)
		if (*next != ',')
			text_append(joined.text, sizeof(joined.text), "%c", *next);
	if (strchr(rest, ',') || strchr(rest, '.'))
		return refuse("rate '%.80s' has a comma; write %s", written->text, joined.text);
	if (strspn(rest, "0123456789") != 3)
		return refuse("rate '%.80s' has a comma; write %s.%.40s", written->text, number,
			      rest);
	return refuse(
		"rate '%.80s' has a comma; write %s for thousands, or %s.%.40s for a fraction",
		written->text, joined.text, number, rest);
}

int rate_refuse_period(const struct written_rate *written)
{
	static const struct unit calendar[] = {
		{"week weeks w wk", 7}, {"month months mo", 30}, {"year years y yr", 365}};
	const char *per = written->per;
	int known = unit_find(calendar, COUNT_OF(calendar), per, strlen(per));

	if (known >= 0)
		return refuse("rate '%.80s' has an unknown period; write %.*s%" PRIu64 "d",
			      written->text, (int)(per - written->text), written->text,
			      calendar[known].size);
	return refuse(
		"rate '%.80s' has an unknown period; after the slash write s, min, h or day, or a time from 1us to 366d, such as 30s",
		written->text);
}
