/* The rows of a report as a table, as JSON or as CSV. A report lists its fields once, and has one
 * function that sets them, whichever of the three is wanted:
 *
 *	SHEET(sheet, fields);
 *
 *	if (json)
 *		sheet_as_json(sheet, head, "lists", stdout);
 *	for (each list) {
 *		sheet_add_row(sheet);
 *		sheet_text(sheet, NAME, list->name);
 *	}
 *	sheet_end(sheet, GRID_ANY_WIDTH, stdout);
 *
 * A field that is not set is left out. JSON and CSV are printed as they go, since a million rows
 * would take gigabytes as one json-c tree. */
#pragma once

#include "report/format/grid.h"
#include "report/format/json.h"

struct field {
	const char *title;  /* in the table; NULL if it is not there */
	const char *key;    /* in JSON and CSV; NULL if it is not there */
	const char *within; /* the JSON object that has the key. In CSV, that makes "within_key". */
	bool right;	    /* this and `spare` are as in struct grid_column */
	uint8_t spare;
	uint8_t place; /* its column in the table, from 1, if that is not the order of the fields */
	/* For sheet_number(): 1000 parts round JSON to three decimals. The table calls `show`. */
	uint32_t parts;
	struct phrase (*show)(double number);
};

/* Where a report goes, and in which form. */
struct output {
	FILE *file;
	json_object *document; /* the start of its JSON, or NULL for text */
	size_t width;	       /* of the screen, or GRID_ANY_WIDTH for plain text without bars */
};

struct sheet;

/* It is a table, unless one of the next three is called before its first row. */
struct sheet *sheet_new(const struct field *fields, size_t count);
void sheet_free(struct sheet **sheet);
#define SHEET(name, fields) \
	CLEANUP(sheet_free) struct sheet *(name) = sheet_new(fields, COUNT_OF(fields))

/* The rows are the array `key`, at the end of the document `head`. */
void sheet_as_json(struct sheet *sheet, json_object *head, const char *key, FILE *out);
/* The rows are for sheet_take_array(), to go into a larger document. */
void sheet_as_array(struct sheet *sheet);
/* Each row has to set its fields in their order. */
void sheet_as_csv(struct sheet *sheet, FILE *out);

bool sheet_is_table(const struct sheet *sheet);
/* Leaves a field out of the table. */
void sheet_hide(struct sheet *sheet, size_t field);

void sheet_add_row(struct sheet *sheet);

/* Each sets a field of the last row. Set those with the same `within` one after another. */
void sheet_text(struct sheet *sheet, size_t field, const char *text); /* NULL sets nothing */
void sheet_count(struct sheet *sheet, size_t field, uint64_t count);
void sheet_flag(struct sheet *sheet, size_t field, bool flag);
void sheet_number(struct sheet *sheet, size_t field, double number);
void sheet_seconds(struct sheet *sheet, size_t field, uint64_t nanoseconds);
/* "-" in the table, null in JSON, and empty in CSV. */
void sheet_unknown(struct sheet *sheet, size_t field);
/* To the second. A date of 0 is unknown. */
void sheet_date(struct sheet *sheet, size_t field, uint64_t date);
/* Sets what the table shows, and leaves JSON and CSV alone. */
__attribute__((format(printf, 3, 4))) void sheet_show(struct sheet *sheet, size_t field,
						      const char *format, ...);

/* Only for JSON: adds a member that is no field. It is `text`, or `count` if that is NULL. */
void sheet_member(struct sheet *sheet, const char *key, const char *text, uint64_t count);

/* A sheet ends with one of these. The second puts a blank line before a table that has rows. */
void sheet_end(struct sheet *sheet, size_t width, FILE *out);
void sheet_end_apart(struct sheet *sheet, size_t width, FILE *out);
json_object *sheet_take_array(struct sheet *sheet);
json_object *sheet_take_row(struct sheet *sheet); /* of an array that has one */
