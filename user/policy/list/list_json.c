/* The lines of a list that has a JSON object on each. */
#include "policy/list/list_record.h"

#include "util/error.h"

#include <json.h>
#include <string.h>

#define BETWEEN_WORDS " \t\r\n,"

struct span {
	const char *text;
	size_t length;
};

static struct phrase phrase_from(struct span span)
{
	struct phrase phrase;

	*(char *)mempcpy(phrase.text, span.text, MIN(span.length, sizeof(phrase.text) - 1)) = '\0';
	return phrase;
}

/* column_roles() with a cache, since the same few keys come on line after line. */
static uint8_t roles_of(struct span key)
{
	static struct known_key {
		struct phrase name;
		uint8_t roles;
	} known[256];
	struct known_key *slot =
		&known[text_hash(TEXT_HASH_START, key.text, key.length) % COUNT_OF(known)];

	if (!slot->roles || key.length != strlen(slot->name.text) ||
	    memcmp(slot->name.text, key.text, key.length) != 0) {
		slot->name = phrase_from(key);
		slot->roles = column_roles(slot->name.text);
	}
	return slot->roles;
}

static int add_member(struct span key, struct span value, struct list_record *record)
{
	const uint8_t roles = roles_of(key);
	struct phrase copy = phrase_from(value);
	char *rest, *word = strtok_r(copy.text, BETWEEN_WORDS, &rest);

	/* The value of a key such as "comment" is skipped, unless it is an address and nothing
	 * else. */
	if (word && !(roles & ~(COLUMN_NAMED | COLUMN_VAGUE)) &&
	    (!address_text_resembles(word) || strtok_r(NULL, BETWEEN_WORDS, &rest)))
		return 0;
	for (; word; word = strtok_r(NULL, BETWEEN_WORDS, &rest))
		TRY(list_record_add(record, word, roles));
	return 0;
}

/* Reads a string without escapes, or digits, and moves past it and the mark behind it. Returns that
 * mark, or 0. */
static char take_plain(const char **next, struct span *span)
{
	const bool is_string = **next == '"';
	const char *end = span->text = *next + is_string;

	while (is_string ? *end && *end != '"' && *end != '\\' : *end >= '0' && *end <= '9')
		end++;
	span->length = (size_t)(end - span->text);
	if (is_string ? *end++ != '"' : !span->length)
		return 0;
	if (*end)
		*next = end + 1 + (end[1] == ' ');
	return *end;
}

/* json-c would take most of the time of a large list, so it gets only the lines that are more than
 * a flat object with an address. */
static bool read_flat(const char *line, struct list_record *record)
{
	struct span key, value;
	char mark = *line++ == '{' ? ',' : 0;

	while (mark == ',') {
		if (*line != '"' || take_plain(&line, &key) != ':' ||
		    strncmp(key.text, "error\"", key.length + 1) == 0)
			return false;
		mark = take_plain(&line, &value);
		if (add_member(key, value, record) < 0)
			return false;
	}
	return mark == '}' && !*line && record->count;
}

static int read_value(const char *name, json_object *value, struct list_record *record)
{
	if (json_object_is_type(value, json_type_object)) {
		json_object_object_foreach(value, key, member) TRY(read_value(key, member, record));
		return 0;
	}
	if (json_object_is_type(value, json_type_array)) {
		for (size_t i = 0; i < json_object_array_length(value); i++)
			TRY(read_value(name, json_object_array_get_idx(value, i), record));
		return 0;
	}

	const char *text = value ? json_object_get_string(value) : "";

	return add_member((struct span){name, strlen(name)}, (struct span){text, strlen(text)},
			  record);
}

static int read_object(json_object *object, const char *line, struct list_record *record)
{
	if (json_object_object_get(object, "error"))
		return refuse("'%.60s' is a server's error message", line);
	TRY(read_value("", object, record));

	/* Spamhaus ends its lists with such a line. */
	const char *type = json_object_get_string(json_object_object_get(object, "type"));

	return record->count || (type && strcmp(type, "metadata") == 0)
		       ? 0
		       : refuse("'%.60s' has no address", line);
}

int list_json_read(const char *line, struct list_record *record)
{
	list_record_begin(record);
	if (read_flat(line, record))
		return 0;
	list_record_begin(record);

	json_tokener *tokener = allocated(json_tokener_new());
	json_object *object = json_tokener_parse_ex(tokener, line, (int)strlen(line));
	const char *rest = line + json_tokener_get_parse_end(tokener);
	int status =
		json_object_is_type(object, json_type_object) && !rest[strspn(rest, " \t")]
			? read_object(object, line, record)
			: refuse("'%.60s' is not one whole JSON object; a list in JSON has an object on each line, as `jq -c` prints them",
				 line);

	json_object_put(object);
	json_tokener_free(tokener);
	return status;
}
