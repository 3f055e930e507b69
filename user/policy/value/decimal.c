#include "policy/value/decimal.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define MOST_DIGITS 36
#define MOST_PRINTED_DECIMALS 12

const char *decimal_parse(const char *text, struct decimal *number)
{
	bool past_point = false;
	int digits = 0;

	*number = (struct decimal){.divisor = 1};
	for (;; text++) {
		if (*text == '.' && !past_point && isdigit((unsigned char)text[1])) {
			past_point = true;
			continue;
		}
		if (!isdigit((unsigned char)*text))
			return digits ? text + strspn(text, " ") : NULL;
		if (++digits > MOST_DIGITS)
			return NULL;
		number->digits = number->digits * 10 + (unsigned)(*text - '0');
		if (past_point)
			number->divisor *= 10;
	}
}

uint64_t decimal_times(const struct decimal *number, uint128 unit)
{
	uint128 product;

	if (__builtin_mul_overflow(number->digits, unit, &product) ||
	    __builtin_add_overflow(product, number->divisor / 2, &product))
		return UINT64_MAX;
	return (uint64_t)MIN(product / number->divisor, UINT64_MAX);
}

bool decimal_text(uint64_t value, uint128 unit, struct phrase *text)
{
	uint128 rest = value % unit;

	*text = phrase_of("%" PRIu64 "%s", (uint64_t)(value / unit), rest ? "." : "");
	for (int i = 0; rest && i < MOST_PRINTED_DECIMALS; i++) {
		text_append(text->text, sizeof(text->text), "%d", (int)(rest * 10 / unit));
		rest = rest * 10 % unit;
	}
	return rest == 0;
}

static bool is_named(const struct unit *unit, const char *name, size_t length)
{
	for (const char *next = unit->names;;) {
		const char *end = strchrnul(next, ' ');

		if ((size_t)(end - next) == length && strncasecmp(next, name, length) == 0)
			return true;
		if (!*end)
			return false;
		next = end + 1;
	}
}

int unit_find(const struct unit *units, size_t count, const char *name, size_t length)
{
	for (size_t i = 0; i < count; i++)
		if (is_named(&units[i], name, length))
			return (int)i;
	return -1;
}

struct phrase unit_name(const struct unit *unit)
{
	return phrase_of("%.*s", (int)strcspn(unit->names, " "), unit->names);
}
