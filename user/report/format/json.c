#include "report/format/json.h"

#include "policy/value/units.h"

#include <math.h>
#include <string.h>

static json_object *add(json_object *parent, const char *key, json_object *value)
{
	json_object_object_add(parent, key, value);
	return value;
}

json_object *json_document(void)
{
	json_object *document = json_object_new_object();

	json_add_count(document, "schema", JSON_SCHEMA);
	return document;
}

json_object *json_outcome(const char *interface, bool changed)
{
	json_object *document = json_document();

	json_add_text(document, "interface", interface);
	json_add_flag(document, "changed", changed);
	return document;
}

json_object *json_add_object(json_object *parent, const char *key)
{
	return add(parent, key, json_object_new_object());
}

json_object *json_add_array(json_object *parent, const char *key)
{
	return add(parent, key, json_object_new_array());
}

json_object *json_append_object(json_object *array)
{
	json_object *object = json_object_new_object();

	json_object_array_add(array, object);
	return object;
}

/* JSON is UTF-8, but an interface's name may be any bytes. */
json_object *json_new_text(const char *text)
{
	locale_t before = uselocale(text_utf8_locale());
	AUTO_FREE char *escaped =
		mbstowcs(NULL, text, 0) == (size_t)-1 ? text_harmless(text) : NULL;

	uselocale(before);
	return json_object_new_string(escaped ?: text);
}

void json_add_text(json_object *parent, const char *key, const char *text)
{
	add(parent, key, text ? json_new_text(text) : NULL);
}

void json_add_text_if_any(json_object *parent, const char *key, const char *text)
{
	if (text && *text)
		json_add_text(parent, key, text);
}

void json_add_date_if_any(json_object *parent, const char *key, uint64_t date)
{
	if (date)
		json_add_text(parent, key, date_text(date).text);
}

void json_append_text(json_object *array, const char *text)
{
	json_object_array_add(array, json_new_text(text));
}

void json_append_lines(json_object *array, const char *lines)
{
	AUTO_FREE char *copy = allocated(strdup(lines));

	for (char *rest = copy; rest && *rest;)
		json_append_text(array, strsep(&rest, "\n"));
}

void json_add_flag(json_object *parent, const char *key, bool flag)
{
	add(parent, key, json_object_new_boolean(flag));
}

void json_add_count(json_object *parent, const char *key, uint64_t count)
{
	add(parent, key, json_object_new_uint64(count));
}

void json_add_null(json_object *parent, const char *key)
{
	add(parent, key, NULL);
}

json_object *json_new_number(double number)
{
	char text[32];

	snprintf(text, sizeof(text), "%.15g", number);
	return isfinite(number) ? json_object_new_double_s(number, text) : NULL;
}

void json_add_number(json_object *parent, const char *key, double number)
{
	add(parent, key, json_new_number(number));
}

void json_add_seconds(json_object *parent, const char *key, uint64_t nanoseconds)
{
	json_add_number(parent, key, (double)nanoseconds / NS_PER_SECOND);
}

const char *json_text(json_object *object)
{
	return json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE);
}

void json_print(json_object *object, FILE *out)
{
	fprintf(out, "%s\n", json_text(object));
}

const char *json_print_head(json_object *head, const char *key, FILE *out)
{
	json_add_array(head, key);

	const char *text = json_text(head);
	const char *closing = strrchr(text, ']');

	fwrite(text, 1, (size_t)(closing - text), out);
	return closing;
}

struct phrase json_key(const char *name)
{
	struct phrase key = phrase_of("%s", name);

	for (char *dash = key.text; (dash = strchr(dash, '-'));)
		*dash = '_';
	return key;
}

json_object *json_at(json_object *object, const char *path)
{
	json_object *member;

	return object && json_pointer_get(object, path, &member) == 0 ? member : NULL;
}

const char *json_text_at(json_object *object, const char *path)
{
	return json_object_get_string(json_at(object, path));
}

double json_number_at(json_object *object, const char *path)
{
	return json_object_get_double(json_at(object, path));
}

size_t json_length_at(json_object *object, const char *path)
{
	json_object *array = json_at(object, path);

	return array ? json_object_array_length(array) : 0;
}
