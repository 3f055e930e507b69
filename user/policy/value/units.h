/* Counts, times, dates, rates and bursts, from text and to text.
 * A parser refuses with a message that begins with `what`, such as "--ban". It reads back exactly
 * the value that the matching _text function was given. */
#pragma once

#include "policy/value/limit.h"
#include "util/args.h"
#include "util/text.h"

/* The longest burst or ban. */
#define TIME_LONGEST (30 * SECONDS_PER_DAY * NS_PER_SECOND)

/* A whole decimal number. If `max` is 100,000 or more, it may end in k or M (decimal). */
int count_parse(const char *what, const char *text, uint64_t min, uint64_t max, uint64_t *count);

/* Refuses a name unless it has only ASCII letters and digits, and `marks` after the first. */
int name_check(const char *what, const char *name, const char *marks, size_t longest);

/* "250ms", "1.5h", "1h30m": to nanoseconds. */
int time_parse(const char *what, const char *text, uint64_t min, uint64_t max, uint64_t *time);

/* count_parse() and time_parse() for an option's value. Without the option, they change nothing. */
int option_count(const struct args *args, enum option_id option, uint64_t min, uint64_t max,
		 uint64_t *count);
int option_time(const struct args *args, enum option_id option, uint64_t min, uint64_t max,
		uint64_t *time);
struct phrase time_text(uint64_t time);

/* ISO 8601, in local time unless it has a zone: to CLOCK_REALTIME nanoseconds, in whole ms. */
int date_parse(const char *what, const char *text, uint64_t *date);
/* The same, or a time of day such as "07:00", which is the first after `now`. */
int deadline_parse(const char *what, const char *text, uint64_t now, uint64_t *date);
struct phrase date_text(uint64_t date);

int rate_parse(const char *text, struct rate *rate);
/* "5/s", "10mbit", "unlimited": in the unit that it was given in. */
struct phrase rate_text(const struct rate *rate);
const char *rate_unit_word(const struct rate *rate);
/* Whether it is neither 0/s nor unlimited. */
bool rate_has_bucket(const struct rate *rate);

/* These three are for RATE_PACKETS and RATE_BYTES. */
bool rate_is_in_range(const struct rate *rate);
struct rate rate_fastest(enum rate_kind kind);
/* The packets or bytes that a unit such as "k" or "MiB" stands for, or 0 if it is not of that kind.
 */
uint64_t rate_unit_size(enum rate_kind kind, const char *name);
/* In the largest unit that divides it: "64KiB", "1500B". */
struct phrase bytes_exact_text(uint64_t bytes);

/* `text` may be NULL, for the default burst. */
int burst_parse(const char *text, const struct rate *rate, struct burst *burst);
/* For a customer whose rate has no bucket. */
int burst_parse_kept(const char *text, struct burst *burst);
/* The value of --burst: "10", "64KiB", "250ms". Empty for the default. */
struct phrase burst_text(const struct rate *rate, const struct burst *burst);
/* For people, with the default filled in: "10 packets", "625000 bytes". */
struct phrase burst_describe(const struct rate *rate, const struct burst *burst);

/* Refuses what the parsers could not have made, for values that were read from a map. */
int rate_check(const struct rate *rate, const struct burst *burst);

/* For a rate that was computed: `kind` is RATE_PACKETS or RATE_BYTES. The amount is rounded up to
 * one that can be written, and kept within the range of rates. */
struct rate rate_from_amount(enum rate_kind kind, uint64_t amount);
