#include "report/format/csv.h"

#include "util/text.h"

#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
/* The first bytes, in UTF-8, of the signs of currencies, and of full-width signs and digits. */
#define SIGN_LEADS "\xc2\xe2\xef"

/* Such as "SEPT2", "May 5" or "dec-30". */
static bool begins_with_month(const char *text)
{
	static const char *const months[] = {"january",	  "february", "march",	  "april",
					     "may",	  "june",     "july",	  "august",
					     "september", "october",  "november", "december"};
	size_t length = strspn(text, LETTERS);

	for (size_t i = 0; length >= strlen("jan") && i < COUNT_OF(months); i++)
		if (strncasecmp(text, months[i], length) == 0)
			return true;
	return false;
}

static bool is_truth_value(const char *text)
{
	size_t length = strspn(text, LETTERS);

	return !text[length + strspn(text + length, " ")] &&
	       ((length == strlen("true") && strncasecmp(text, "true", length) == 0) ||
		(length == strlen("false") && strncasecmp(text, "false", length) == 0));
}

static bool may_be_converted(const char *text)
{
	bool has_digit = strpbrk(text, DIGITS);

	if ((unsigned char)*text > 0x7f)
		return has_digit || strchr(SIGN_LEADS, *text);
	if (!strchr(LETTERS, *text))
		return true;
	return has_digit ? begins_with_month(text) : is_truth_value(text);
}

void csv_print_text(const char *text, FILE *out)
{
	locale_t before = uselocale(text_utf8_locale());
	AUTO_FREE char *shown = text_harmless(text);
	/* A spreadsheet may be set to split at semicolons and spaces too. */
	const char *quote = strpbrk(shown, "\",; ") ? "\"" : "";

	uselocale(before);
	fputs(quote, out);
	if (may_be_converted(shown))
		fputc('\'', out);
	for (const char *at = shown; *at; at++) {
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	fputs(quote, out);
}
