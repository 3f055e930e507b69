#include "report/format/json_stream.h"

#include <math.h>
#include <string.h>

/* json_new_number() prints 15 digits, and has an exponent for what is smaller than this. */
#define MOST_EXACT 1e15
#define LEAST_PLAIN 1e-4

struct json_stream json_stream_begin(FILE *out)
{
	putc_unlocked('{', out);
	return (struct json_stream){out, false};
}

void json_stream_end(struct json_stream *stream)
{
	putc_unlocked('}', stream->out);
}

/* For a few characters, this is quicker than fputs(). */
static void put(struct json_stream *stream, const char *text)
{
	while (*text)
		putc_unlocked(*text++, stream->out);
}

static void put_member(struct json_stream *stream, const char *key, const char *value)
{
	put(stream, stream->has_members ? ",\"" : "\"");
	put(stream, key);
	put(stream, "\":");
	put(stream, value);
	stream->has_members = true;
}

/* The unusual cases are left to json-c. */
static void put_value(struct json_stream *stream, const char *key, json_object *value)
{
	put_member(stream, key, json_text(value));
	json_object_put(value);
}

struct json_stream json_stream_object(struct json_stream *parent, const char *key)
{
	put_member(parent, key, "");
	return json_stream_begin(parent->out);
}

static bool needs_no_escape(const char *text)
{
	while (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\')
		text++;
	return !*text;
}

void json_stream_text(struct json_stream *stream, const char *key, const char *text)
{
	if (!text || !needs_no_escape(text)) {
		put_value(stream, key, text ? json_new_text(text) : NULL);
		return;
	}
	put_member(stream, key, "\"");
	put(stream, text);
	put(stream, "\"");
}

void json_stream_flag(struct json_stream *stream, const char *key, bool flag)
{
	put_member(stream, key, flag ? "true" : "false");
}

void json_stream_count(struct json_stream *stream, const char *key, uint64_t count)
{
	struct phrase digits;

	text_put_count(digits.text, count);
	put_member(stream, key, digits.text);
}

/* `parts` is a whole number, and `scale` a power of ten. */
static void put_quotient(struct json_stream *stream, const char *key, double parts, uint64_t scale)
{
	double number = parts / (double)scale;
	struct phrase digits;

	if (signbit(parts) || !(parts < MOST_EXACT) || (parts > 0 && number < LEAST_PLAIN)) {
		put_value(stream, key, json_new_number(number));
		return;
	}

	/* Adding `scale` keeps the leading zeros of the decimals, behind a 1 for the point to
	 * replace. */
	char *point = text_put_count(digits.text, (uint64_t)parts / scale);
	char *end = text_put_count(point, scale + (uint64_t)parts % scale);

	while (end[-1] == '0')
		*--end = '\0';
	*point = point[1] ? '.' : '\0';
	put_member(stream, key, digits.text);
}

void json_stream_rounded(struct json_stream *stream, const char *key, double number, uint32_t parts)
{
	if (parts)
		put_quotient(stream, key, round(number * parts), parts);
	else
		put_value(stream, key, json_new_number(number));
}

void json_stream_seconds(struct json_stream *stream, const char *key, uint64_t nanoseconds)
{
	put_quotient(stream, key, (double)nanoseconds, NS_PER_SECOND);
}
