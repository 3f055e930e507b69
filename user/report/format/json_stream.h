/* Prints JSON as it goes, for documents with a million elements, where building each with json-c
 * would take most of the time. The text is what report/format/json.h would give. */
#pragma once

#include "report/format/json.h"

/* An object that is being printed. Keys are not escaped. */
struct json_stream {
	FILE *out;
	bool has_members;
};

struct json_stream json_stream_begin(FILE *out);
/* Begins an object that is a member of `parent`. End it before `parent` goes on. */
struct json_stream json_stream_object(struct json_stream *parent, const char *key);
void json_stream_end(struct json_stream *stream);

/* A text of NULL is null. */
void json_stream_text(struct json_stream *stream, const char *key, const char *text);
void json_stream_flag(struct json_stream *stream, const char *key, bool flag);
void json_stream_count(struct json_stream *stream, const char *key, uint64_t count);
/* Rounded to so many parts of 1, which is a power of ten, or 0 for no rounding. */
void json_stream_rounded(struct json_stream *stream, const char *key, double number,
			 uint32_t parts);
void json_stream_seconds(struct json_stream *stream, const char *key, uint64_t nanoseconds);
