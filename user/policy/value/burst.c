#include "policy/value/burst.h"

#include "policy/value/decimal.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define SHORTEST_BURST 1000
#define DEFAULT_BURST_TIME (250 * NS_PER_MS)
#define DEFAULT_BURST_PACKETS 10
#define SMALLEST_FRAME_BYTES 64

bool rate_leaks(const struct rate *rate)
{
	return rate->kind <= RATE_BYTES && rate->amount;
}

double rate_per_second(const struct rate *rate)
{
	return rate_leaks(rate) ? (double)rate->amount / RATE_ONE_PER_SECOND : 0;
}

static uint64_t least_default_burst(const struct rate *rate)
{
	return rate->kind == RATE_BYTES ? DEFAULT_BURST_PACKETS * FULL_FRAME_BYTES
					: DEFAULT_BURST_PACKETS;
}

static double units_in(const struct rate *rate, uint64_t time)
{
	return (double)((long double)rate->amount * time / (long double)COST_NUMERATOR);
}

/* Rounded up, so that a burst of N always holds N. */
static uint64_t time_of(const struct rate *rate, uint64_t units)
{
	unsigned __int128 product;

	if (__builtin_mul_overflow(COST_NUMERATOR, units, &product))
		return UINT64_MAX;
	return (uint64_t)MIN(product / rate->amount + (product % rate->amount != 0), UINT64_MAX);
}

double burst_units(const struct rate *rate, const struct burst *burst)
{
	if (!rate_leaks(rate))
		return 0;
	if (burst->kind == BURST_UNITS)
		return (double)burst->amount;
	if (burst->kind == BURST_TIME)
		return units_in(rate, burst->amount);
	return fmax(units_in(rate, DEFAULT_BURST_TIME), (double)least_default_burst(rate));
}

uint64_t burst_time(const struct rate *rate, const struct burst *burst)
{
	if (!rate_leaks(rate))
		return 0;
	if (burst->kind == BURST_UNITS)
		return time_of(rate, burst->amount);
	if (burst->kind == BURST_TIME)
		return burst->amount;
	return MAX(time_of(rate, least_default_burst(rate)), DEFAULT_BURST_TIME);
}

uint64_t burst_queue(const struct rate *rate, const struct burst *burst)
{
	double frame = rate->kind == RATE_BYTES ? SMALLEST_FRAME_BYTES : 1;

	return (uint64_t)fmin(ceil(burst_units(rate, burst) / frame), 0x1p62);
}

static bool burst_is_in_range(const struct rate *rate, const struct burst *burst)
{
	const uint64_t days = TIME_LONGEST / NS_PER_SECOND / SECONDS_PER_DAY;

	if (burst->kind == BURST_TIME)
		return burst->amount >= SHORTEST_BURST && burst->amount <= TIME_LONGEST;
	/* The amount of 100GB/30d is rounded down, and 100GB must still be 30 days of it. */
	if (burst->kind == BURST_UNITS)
		return burst->amount > 0 &&
		       burst->amount <= ((uint128)rate->amount + 1) * days / RATE_ONE_PER_DAY;
	return burst->kind == BURST_DEFAULT;
}

static int parse_burst_size(const char *text, const struct rate *rate, struct burst *burst)
{
	struct decimal number;
	const char *name = decimal_parse(text, &number);
	const uint64_t packets = name ? rate_unit_size(RATE_PACKETS, name) : 0;
	const uint64_t bytes = name ? rate_unit_size(RATE_BYTES, name) : 0;
	const uint64_t size = packets ?: bytes;

	if (!size)
		return 0;
	if (strcasecmp(name, "m") == 0)
		return refuse(
			"--burst: '%.80s' could be minutes or millions; write min, MB or the whole number",
			text);
	if (rate->kind == RATE_BYTES && !bytes && strlen(name) <= 1 && strchr("kK", *name))
		return refuse(
			"--burst: '%.40s' is in packets, but the rate is in bytes; write %s for bytes, or a time such as 250ms",
			text,
			*name ? phrase_of("%.20sB or %.20siB", text, text).text
			      : phrase_of("%.20sB", text).text);
	if (rate->kind == RATE_BYTES && !bytes)
		return refuse(
			"--burst: '%.80s' is in packets, but the rate is in bytes; write a size such as 64KB, or a time such as 250ms",
			text);
	if (rate->kind == RATE_PACKETS && !packets)
		return refuse(
			"--burst: '%.80s' is in bytes, but the rate is in packets; write a count such as 10, or a time such as 250ms",
			text);
	if (number.divisor > size)
		return refuse("--burst: '%.80s' is not a whole number of %s", text,
			      rate_unit_word(rate));
	burst->kind = BURST_UNITS;
	burst->amount = decimal_times(&number, size);
	return 0;
}

int burst_parse(const char *text, const struct rate *rate, struct burst *burst)
{
	memset(burst, 0, sizeof(*burst));
	if (!text)
		return 0;
	if (!rate_has_bucket(rate))
		return refuse("%s has no bucket; leave out --burst", rate_text(rate).text);
	TRY(parse_burst_size(text, rate, burst));
	if (burst->kind != BURST_UNITS) {
		if (time_parse("--burst", text, 0, UINT64_MAX, &burst->amount) < 0)
			return refuse(
				"--burst: '%.80s' is not a size; write packets (10), bytes (64KB, 64KiB) or a time (250ms)",
				text);
		burst->kind = BURST_TIME;
	}
	if (!burst_is_in_range(rate, burst))
		return refuse(
			"--burst: '%.80s' is out of range; give at least 1 %s or 1us, and at most 30 days of the rate",
			text, rate->kind == RATE_BYTES ? "byte" : "packet");
	return 0;
}

int burst_parse_kept(const char *text, struct burst *burst)
{
	const struct rate packets = rate_fastest(RATE_PACKETS), bytes = rate_fastest(RATE_BYTES);

	if (burst_parse(text, &packets, burst) == 0)
		return 0;
	TRY(burst_parse(text, &bytes, burst));
	burst->kind = BURST_KEPT_BYTES;
	return 0;
}

static bool kept_burst_is_in_range(struct burst burst)
{
	const struct rate rate =
		rate_fastest(burst.kind == BURST_KEPT_BYTES ? RATE_BYTES : RATE_PACKETS);

	if (burst.kind == BURST_KEPT_BYTES)
		burst.kind = BURST_UNITS;
	return burst_is_in_range(&rate, &burst);
}

struct phrase burst_text(const struct rate *rate, const struct burst *burst)
{
	if (burst->kind == BURST_TIME)
		return time_text(burst->amount);
	if (burst->kind == BURST_DEFAULT)
		return (struct phrase){""};
	if (rate->kind != RATE_BYTES && burst->kind != BURST_KEPT_BYTES)
		return phrase_of("%" PRIu64, burst->amount);
	return bytes_exact_text(burst->amount);
}

struct phrase burst_describe(const struct rate *rate, const struct burst *burst)
{
	/* An empty bucket admits any one packet. */
	uint64_t units = (uint64_t)MAX(burst_units(rate, burst) + 1e-6, 1);

	if (!rate_has_bucket(rate))
		return phrase_of("none");
	return rate->kind == RATE_BYTES ? text_count(units, "byte", "bytes")
					: text_count(units, "packet", "packets");
}

int rate_check(const struct rate *rate, const struct burst *burst)
{
	bool valid = rate_has_bucket(rate)
			     ? rate_is_in_range(rate) && burst_is_in_range(rate, burst)
			     : rate->kind <= RATE_UNLIMITED && kept_burst_is_in_range(*burst);

	return valid ? 0 : refuse("a rate or a burst is out of range");
}
