/* Decimal numbers in front of a unit, read and written exactly. */
#pragma once

#include "util/text.h"

typedef unsigned __int128 uint128;

struct decimal {
	uint128 digits;
	uint128 divisor; /* a power of ten */
};

/* Reads "12" or "0.5", and returns the unit after it, past any spaces; NULL if there
 * is no number. */
const char *decimal_parse(const char *text, struct decimal *number);

/* number * unit, to the nearest whole one; UINT64_MAX if it does not fit. */
uint64_t decimal_times(const struct decimal *number, uint128 unit);

/* value / unit. False if a dozen decimals cannot give it exactly. */
bool decimal_text(uint64_t value, uint128 unit, struct phrase *text);

struct unit {
	const char *names; /* with spaces between them; the first is the one that is printed */
	uint64_t size;
};

/* The index of the unit that the `length` bytes at `name` spell, in any letter case, or -1. */
int unit_find(const struct unit *units, size_t count, const char *name, size_t length);
struct phrase unit_name(const struct unit *unit);
