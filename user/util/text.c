#include "util/text.h"

#include <stdarg.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

struct phrase phrase_of(const char *format, ...)
{
	struct phrase phrase;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(phrase.text, sizeof(phrase.text), format, arguments);
	va_end(arguments);
	return phrase;
}

struct path path_printf(const char *format, ...)
{
	struct path path;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path.text, sizeof(path.text), format, arguments);
	va_end(arguments);
	return path;
}

struct phrase text_count(size_t count, const char *one, const char *several)
{
	return phrase_of("%zu %s", count, count == 1 ? one : several);
}

bool is_standard_stream(const char *path)
{
	return path && strcmp(path, "-") == 0;
}

void text_append(char *text, size_t size, const char *format, ...)
{
	size_t used = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + used, size - used, format, arguments);
	va_end(arguments);
}

char *text_put_count(char *text, uint64_t count)
{
	char *end = text + 1;

	for (uint64_t rest = count / 10; rest; rest /= 10)
		end++;
	*end = '\0';
	for (char *digit = end; digit != text; count /= 10)
		*--digit = (char)('0' + count % 10);
	return end;
}

/* The bytes of the first character, or 0 if it is a control, invisible or malformed. */
static size_t visible_length(const char *text, size_t left)
{
	mbstate_t state = {0};
	wchar_t character;
	size_t length = mbrtowc(&character, text, left, &state);

	return length <= left && iswprint((wint_t)character) && wcwidth(character) > 0 ? length : 0;
}

char *text_harmless(const char *text)
{
	const char *end = text + strlen(text);
	char *copy = allocate((size_t)(end - text) + 1, strlen("\\xNN"));
	char *next = copy;

	while (text < end) {
		size_t length = visible_length(text, (size_t)(end - text));

		if (length)
			next = mempcpy(next, text, length);
		else
			next += sprintf(next, "\\x%02x", (unsigned char)*text);
		text += MAX(length, 1);
	}
	return copy;
}

locale_t text_utf8_locale(void)
{
	static locale_t utf8;

	utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	return utf8;
}

int text_choice(const char *word, const char *const *choices, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (choices[i] && strcasecmp(word, choices[i]) == 0)
			return (int)i;
	return -1;
}

struct phrase text_next_item(const char **list)
{
	const char *start = *list + strspn(*list, " ");
	const char *end = strchrnul(start, ',');

	*list = *end ? end + 1 : NULL;
	while (end > start && end[-1] == ' ')
		end--;
	return phrase_of("%.*s", (int)(end - start), start);
}

uint64_t text_hash(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
	return hash;
}
