/* Rates. A rate's spelling is the index of its unit and of its period in the tables
 * below. It is stored in maps, so the tables grow only at their ends. */
#include "policy/value/decimal.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define LONGEST_PERIOD (366 * SECONDS_PER_DAY * NS_PER_SECOND)
#define RATE_CHOICES \
	"write packets as 5/s, 600/min or 10kpps, bits as 10mbit, bytes as 10MB/s; or 0/s, or unlimited"

/* Sizes are in eighths, so that a bit is a whole number. */
#define WHOLE UINT64_C(8)
#define KILO UINT64_C(1000)
#define MEGA (KILO * KILO)
#define GIGA (KILO * MEGA)

static const struct unit packet_units[] = {
	{" r p pkt pkts packet packets", WHOLE},
	{"k kr kp", (WHOLE * KILO)},
	{"M Mr Mp", (WHOLE * MEGA)},
};

#define BYTE_UNITS 9
#define MEGABIT (BYTE_UNITS + 2)

static const struct unit byte_units[] = {
	{"B byte bytes", WHOLE},
	{"KB", (WHOLE * KILO)},
	{"KiB kbyte kbytes", WHOLE << 10},
	{"MB", (WHOLE * MEGA)},
	{"MiB mbyte mbytes", WHOLE << 20},
	{"GB", (WHOLE * GIGA)},
	{"GiB gbyte gbytes", WHOLE << 30},
	{"TB", (WHOLE * GIGA * KILO)},
	{"TiB", WHOLE << 40},
	[BYTE_UNITS] = {"bit bits", 1},
	{"kbit kbits", KILO},
	[MEGABIT] = {"mbit mbits", MEGA},
	{"gbit gbits", GIGA},
	{"kibit", 1 << 10},
	{"mibit", 1 << 20},
	{"gibit", 1 << 30},
	{"tbit tbits", (GIGA * KILO)},
	{"tibit", UINT64_C(1) << 40},
};

enum {
	PER_SECOND,
	PER_MINUTE,
	PER_HOUR,
	PER_DAY,
	PERIODS
};

/* The size is how many there are in a day. */
static const struct unit periods[PERIODS] = {
	{"s sec second secs seconds", SECONDS_PER_DAY},
	{"min m minute mins minutes", 1440},
	{"h hr hour hours", 24},
	{"day d days", 1},
};

static const struct family_of_units {
	const struct unit *units;
	size_t count;
	uint64_t slowest, fastest;
	const char *range;
} families[] = {
	[RATE_PACKETS] = {packet_units, COUNT_OF(packet_units), RATE_ONE_PER_DAY,
			  (100 * MEGA * RATE_ONE_PER_SECOND), "1/day to 100M/s"},
	[RATE_BYTES] = {byte_units, COUNT_OF(byte_units), (KILO * RATE_ONE_PER_SECOND),
			(50 * GIGA * RATE_ONE_PER_SECOND), "8kbit to 400gbit"},
};

bool rate_has_bucket(const struct rate *rate)
{
	return rate->kind == RATE_PACKETS || rate->kind == RATE_BYTES;
}

static uint8_t spelling_of(int unit, int period)
{
	return (uint8_t)(unit * PERIODS + period);
}

static const struct unit *spelled_unit(const struct rate *rate)
{
	const struct family_of_units *family = &families[rate->kind];

	return &family->units[(size_t)(rate->spelling / PERIODS) % family->count];
}

/* What 1 of the rate's spelling amounts to. */
static uint128 spelled_amount(const struct rate *rate)
{
	return (uint128)spelled_unit(rate)->size * periods[rate->spelling % PERIODS].size *
	       RATE_ONE_PER_DAY / WHOLE;
}

/* Any amount can be written exactly in packets or bytes a day. */
static struct phrase respell_exactly(struct rate *rate)
{
	struct phrase number;

	if (!decimal_text(rate->amount, spelled_amount(rate), &number)) {
		rate->spelling = spelling_of(0, PER_DAY);
		decimal_text(rate->amount, spelled_amount(rate), &number);
	}
	return number;
}

/* Finds the simplest fraction that parses back to the same amount, such as "1/7s", by trying the
 * convergents of its continued fraction. */
static bool spell_with_longer_period(const struct rate *rate, struct phrase *text)
{
	const struct unit *period = &periods[rate->spelling % PERIODS];
	const uint128 longest = LONGEST_PERIOD / NS_PER_SECOND / SECONDS_PER_DAY * period->size;
	uint128 dividend = rate->amount, divisor = spelled_amount(rate);
	uint128 count[2] = {0, 1}, length[2] = {1, 0};

	for (size_t i = 0; divisor; i ^= 1) {
		uint128 whole = dividend / divisor, rest = dividend % divisor;

		count[i] += whole * count[!i];
		length[i] += whole * length[!i];
		if (length[i] > longest)
			break;
		if (decimal_times(&(struct decimal){count[i], length[i]}, spelled_amount(rate)) ==
		    rate->amount) {
			*text = phrase_of("%" PRIu64 "%s/%" PRIu64 "%s", (uint64_t)count[i],
					  unit_name(spelled_unit(rate)).text, (uint64_t)length[i],
					  unit_name(period).text);
			return true;
		}
		dividend = divisor;
		divisor = rest;
	}
	return false;
}

struct phrase rate_text(const struct rate *rate)
{
	if (!rate_has_bucket(rate))
		return phrase_of(rate->kind == RATE_BLOCK ? "0/s" : "unlimited");

	struct rate exact = *rate;
	struct phrase number = respell_exactly(&exact), text;
	const struct unit *unit = spelled_unit(&exact);
	int period = exact.spelling % PERIODS;

	if (exact.spelling != rate->spelling && spell_with_longer_period(rate, &text))
		return text;
	if (exact.kind == RATE_BYTES && unit >= &byte_units[BYTE_UNITS] && period == PER_SECOND)
		return phrase_of("%s%s", number.text, unit_name(unit).text);
	return phrase_of("%s%s/%s", number.text, unit_name(unit).text,
			 unit_name(&periods[period]).text);
}

/* A rate as it was typed, in its parts. Each refusal offers what the writer may have meant. */
struct written_rate {
	const char *text;
	struct phrase number;
	const char *unit; /* up to the end of the text */
	const char *per;  /* what follows the slash, or NULL */
};

/* For "5mbps" and "10Mb/s". */
static int refuse_bits_or_bytes(const struct written_rate *written)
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

/* For "600" and "10M", which other tools take for packets, for bits or for bytes. */
static int refuse_bare_number(const struct written_rate *written)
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

static int refuse_comma(const struct written_rate *written)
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

static int refuse_period(const struct written_rate *written)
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

/* Returns the row of `periods` to echo the rate in. For "30s", `times` is 30. */
static int parse_period(const struct written_rate *written, struct decimal *times)
{
	const char *per = written->per;
	int period = per ? unit_find(periods, PERIODS, per, strlen(per)) : PER_SECOND;
	uint64_t time;

	*times = (struct decimal){1, 1};
	if (period >= 0)
		return period;
	if (time_parse("rate", isalpha((unsigned char)*per) ? phrase_of("1%s", per).text : per,
		       1000, LONGEST_PERIOD, &time) < 0)
		return refuse_period(written);
	per += strspn(per, "0123456789. ");
	period = MAX(unit_find(periods, PERIODS, per, strlen(per)), PER_SECOND);
	*times = (struct decimal){time, SECONDS_PER_DAY / periods[period].size * NS_PER_SECOND};
	while (times->digits % 10 == 0 && times->divisor % 10 == 0)
		*times = (struct decimal){times->digits / 10, times->divisor / 10};
	return period;
}

/* Fills in the kind and the spelling from what follows the number. */
static int parse_spelling(const struct written_rate *written, int period, struct rate *rate)
{
	const char *text = written->text, *name = written->unit;
	size_t length = strcspn(name, "/");
	bool ends_in_ps = !written->per && length > 2 && strcasecmp(name + length - 2, "ps") == 0;

	if (ends_in_ps)
		length -= 2;

	int packets = unit_find(packet_units, COUNT_OF(packet_units), name, length);
	int bytes = unit_find(byte_units, COUNT_OF(byte_units), name, length);

	if (bytes >= 0 && strchr(ends_in_ps ? "bB" : "b", name[length - 1]))
		return refuse_bits_or_bytes(written);
	if (strlen(name) <= 1 && strchr("kmgtKMGT", *name))
		return refuse_bare_number(written);
	if (packets < 0 && bytes < 0)
		return refuse("rate '%.80s' has an unknown unit; " RATE_CHOICES, text);
	if (!written->per && !ends_in_ps && bytes < BYTE_UNITS)
		return refuse("rate '%.80s' does not say in what time; write %.80s/s or %.80s/min",
			      text, text, text);
	rate->kind = packets >= 0 ? RATE_PACKETS : RATE_BYTES;
	rate->spelling = spelling_of(MAX(packets, bytes), period);
	return 0;
}

bool rate_is_in_range(const struct rate *rate)
{
	return rate->amount >= families[rate->kind].slowest &&
	       rate->amount <= families[rate->kind].fastest;
}

int rate_parse(const char *text, struct rate *rate)
{
	struct decimal number;
	const char *unit = decimal_parse(text, &number);

	memset(rate, 0, sizeof(*rate));
	if (strcasecmp(text, "unlimited") == 0) {
		rate->kind = RATE_UNLIMITED;
		return 0;
	}
	if (!unit)
		return refuse("'%.80s' is not a rate; " RATE_CHOICES, text);

	const char *slash = strchr(unit, '/');
	const struct written_rate written = {
		text, phrase_of("%.*s", (int)strspn(text, "0123456789."), text), unit,
		slash ? slash + 1 : NULL};
	struct decimal times;

	if (*unit == ',')
		return refuse_comma(&written);

	int period = parse_period(&written, &times);

	TRY(period);
	TRY(parse_spelling(&written, period, rate));
	if (number.digits == 0) {
		rate->kind = RATE_BLOCK;
		rate->spelling = 0;
		return 0;
	}
	if (!__builtin_mul_overflow(number.divisor, times.digits, &number.divisor))
		rate->amount = decimal_times(&number, spelled_amount(rate) * times.divisor);
	if (!rate_is_in_range(rate))
		return refuse("rate '%.80s' is out of range; give from %s", text,
			      families[rate->kind].range);
	if (times.digits == times.divisor)
		respell_exactly(rate);
	return 0;
}

struct rate rate_from_amount(enum rate_kind kind, uint64_t amount)
{
	struct rate rate = {.kind = (uint8_t)kind};
	uint64_t step;

	amount = MIN(MAX(amount, families[kind].slowest), families[kind].fastest);
	if (kind == RATE_BYTES)
		rate.spelling = spelling_of(MEGABIT, PER_SECOND);
	while (kind == RATE_PACKETS && amount < spelled_amount(&rate))
		rate.spelling++;
	/* A thousandth of a packet in the period, or one bit a second. */
	step = (uint64_t)(spelled_amount(&rate) / (kind == RATE_BYTES ? MEGA : KILO));
	rate.amount = roundup(amount, step);
	return rate;
}

struct rate rate_fastest(enum rate_kind kind)
{
	return (struct rate){.amount = families[kind].fastest, .kind = (uint8_t)kind};
}

uint64_t rate_unit_size(enum rate_kind kind, const char *name)
{
	const size_t count = kind == RATE_BYTES ? BYTE_UNITS : COUNT_OF(packet_units);
	int unit = unit_find(families[kind].units, count, name, strlen(name));

	return unit < 0 ? 0 : families[kind].units[unit].size / WHOLE;
}

struct phrase bytes_exact_text(uint64_t bytes)
{
	const struct unit *largest = &byte_units[0];

	for (size_t i = 0; i < BYTE_UNITS; i++)
		if (bytes % (byte_units[i].size / WHOLE) == 0)
			largest = &byte_units[i];
	return phrase_of("%" PRIu64 "%s", bytes / (largest->size / WHOLE), unit_name(largest).text);
}

const char *rate_unit_word(const struct rate *rate)
{
	return rate->kind == RATE_BYTES ? "bytes" : "packets";
}
