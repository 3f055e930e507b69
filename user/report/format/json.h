/* The conventions of every JSON document, on top of json-c. */
#pragma once

#include "util/text.h"

#include <json.h>

#define JSON_SCHEMA 1

/* {"schema": 1} */
json_object *json_document(void);

/* How the document of each command that writes begins: `schema`, `interface` and `changed`. */
json_object *json_outcome(const char *interface, bool changed);

static inline void json_release(json_object **object)
{
	json_object_put(TAKE(*object));
}
#define AUTO_JSON CLEANUP(json_release)

/* These return the new member, which its parent owns. */
json_object *json_add_object(json_object *parent, const char *key);
json_object *json_add_array(json_object *parent, const char *key);
json_object *json_append_object(json_object *array);

json_object *json_new_text(const char *text);
json_object *json_new_number(double number);

/* A text of NULL is null. */
void json_add_text(json_object *parent, const char *key, const char *text);
/* These leave the key out for a text that is NULL or empty, and for a date of 0. */
void json_add_text_if_any(json_object *parent, const char *key, const char *text);
void json_add_date_if_any(json_object *parent, const char *key, uint64_t date);
void json_append_text(json_object *array, const char *text);
/* An element for each line. */
void json_append_lines(json_object *array, const char *lines);
void json_add_flag(json_object *parent, const char *key, bool flag);
void json_add_count(json_object *parent, const char *key, uint64_t count);
void json_add_null(json_object *parent, const char *key);
/* A whole number has no decimal point, and one that is not finite is null. */
void json_add_number(json_object *parent, const char *key, double number);
void json_add_seconds(json_object *parent, const char *key, uint64_t nanoseconds);

/* `path` is a JSON pointer, such as "/rate/unit". They give NULL, or 0, if there is nothing at that
 * place. */
json_object *json_at(json_object *object, const char *path);
const char *json_text_at(json_object *object, const char *path);
double json_number_at(json_object *object, const char *path);
size_t json_length_at(json_object *object, const char *path); /* of an array */

/* Runs the statement that follows for each element of the array at that place. */
#define JSON_FOR_EACH(element, object, path)                                                       \
	for (size_t element##_at = 0; element##_at < json_length_at(object, path); element##_at++) \
		for (json_object * (element) =                                                     \
			     json_object_array_get_idx(json_at(object, path), element##_at);       \
		     (element); (element) = NULL)

/* One line, valid until the object changes. */
const char *json_text(json_object *object);
void json_print(json_object *object, FILE *out);

/* Adds the array `key` to a document, and prints all that comes before the array's elements.
 * Returns the rest, which is part of json_text(). */
const char *json_print_head(json_object *head, const char *key, FILE *out);

/* The key for an option or a field: "tcp-flags" gives "tcp_flags". */
struct phrase json_key(const char *name);
