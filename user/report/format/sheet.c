#include "report/format/sheet.h"

#include "policy/value/units.h"
#include "report/format/csv.h"
#include "report/format/human.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#define MOST_FIELDS 24
#define NO_COLUMN UINT8_MAX
/* json_new_number() prints 15 digits, and has an exponent for what is smaller than this. */
#define MOST_EXACT 1e15
#define LEAST_PLAIN 1e-4

enum format {
	TABLE,
	JSON,
	CSV
};

struct sheet {
	const struct field *fields;
	size_t count, rows;
	enum format format;

	struct grid *grid;
	uint8_t column_of[MOST_FIELDS];

	FILE *out;
	const char *closing;   /* what ends the document */
	const char *inner_key; /* of the object that is open within the row, or NULL */
	bool has_members;
	char *array_text;
	size_t array_size;

	size_t commas; /* in this line of CSV so far */
};

struct sheet *sheet_new(const struct field *fields, size_t count)
{
	struct sheet *sheet = allocate(1, sizeof(*sheet));
	struct grid_column columns[MOST_FIELDS];
	uint8_t shown = 0;

	assert(count <= MOST_FIELDS);
	sheet->fields = fields;
	sheet->count = count;
	memset(sheet->column_of, NO_COLUMN, sizeof(sheet->column_of));
	for (size_t i = 0; i < count; i++) {
		if (!fields[i].title)
			continue;
		shown++;
		sheet->column_of[i] = (uint8_t)((fields[i].place ?: shown) - 1);
		columns[sheet->column_of[i]] =
			(struct grid_column){fields[i].title, fields[i].right, fields[i].spare};
	}
	sheet->grid = grid_new(columns, shown);
	return sheet;
}

void sheet_free(struct sheet **sheet)
{
	grid_free(&(*sheet)->grid);
	free((*sheet)->array_text);
	free(*sheet);
}

static void set_format(struct sheet *sheet, enum format format, FILE *out)
{
	sheet->format = format;
	sheet->out = out;
	memset(sheet->column_of, NO_COLUMN, sizeof(sheet->column_of));
}

void sheet_as_json(struct sheet *sheet, json_object *head, const char *key, FILE *out)
{
	set_format(sheet, JSON, out);
	sheet->closing = json_print_head(head, key, out);
}

void sheet_as_array(struct sheet *sheet)
{
	set_format(sheet, JSON, allocated(open_memstream(&sheet->array_text, &sheet->array_size)));
	sheet->closing = "]";
	fputc('[', sheet->out);
}

void sheet_as_csv(struct sheet *sheet, FILE *out)
{
	set_format(sheet, CSV, out);
	for (const struct field *field = sheet->fields; field < sheet->fields + sheet->count;
	     field++)
		fprintf(out, "%s%s%s%c", field->within ?: "", field->within ? "_" : "", field->key,
			field + 1 < sheet->fields + sheet->count ? ',' : '\n');
}

bool sheet_is_table(const struct sheet *sheet)
{
	return sheet->format == TABLE;
}

void sheet_hide(struct sheet *sheet, size_t field)
{
	sheet->column_of[field] = NO_COLUMN;
}

/* For a few characters, this is quicker than fputs(). */
static void put(struct sheet *sheet, const char *text)
{
	while (*text)
		putc_unlocked(*text++, sheet->out);
}

static void put_key(struct sheet *sheet, const char *key)
{
	put(sheet, sheet->has_members ? ",\"" : "\"");
	put(sheet, key);
	put(sheet, "\":");
	sheet->has_members = true;
}

/* Closes and opens the object within the row, so that the next member goes into that one. */
static void enter_object(struct sheet *sheet, const char *key)
{
	if (sheet->inner_key && (!key || strcmp(key, sheet->inner_key) != 0)) {
		put(sheet, "}");
		sheet->inner_key = NULL;
	}
	if (key && !sheet->inner_key) {
		put_key(sheet, sheet->inner_key = key);
		put(sheet, "{");
		sheet->has_members = false;
	}
}

/* Prints what comes before a field's value in JSON or CSV. Returns whether the value is wanted. */
static bool begin_value(struct sheet *sheet, size_t field)
{
	if (sheet->format == TABLE || !sheet->fields[field].key)
		return false;
	if (sheet->format == JSON) {
		enter_object(sheet, sheet->fields[field].within);
		put_key(sheet, sheet->fields[field].key);
	}
	for (; sheet->format == CSV && sheet->commas < field; sheet->commas++)
		put(sheet, ",");
	return true;
}

/* `value` is for JSON and CSV, and `cell` for the table. */
static void set(struct sheet *sheet, size_t field, const char *value, const char *cell)
{
	if (begin_value(sheet, field))
		put(sheet, value);
	else if (sheet->column_of[field] != NO_COLUMN)
		grid_set_text(sheet->grid, sheet->column_of[field], cell);
}

static void end_row(struct sheet *sheet)
{
	enter_object(sheet, NULL);
	if (sheet->rows && sheet->format == JSON)
		put(sheet, "}");
	if (sheet->rows && sheet->format == CSV)
		set(sheet, sheet->count - 1, "\n", "");
	sheet->commas = 0;
	sheet->has_members = false;
}

void sheet_add_row(struct sheet *sheet)
{
	end_row(sheet);
	if (sheet->format == TABLE)
		grid_add_row(sheet->grid);
	if (sheet->format == JSON)
		put(sheet, sheet->rows ? ",{" : "{");
	sheet->rows++;
}

/* json-c would take most of the time of a million rows, so it gets only the unusual values. */
static void put_json_text(struct sheet *sheet, const char *text)
{
	const char *end = text;

	while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
		end++;

	AUTO_JSON json_object *unusual = *end ? json_new_text(text) : NULL;

	put(sheet, unusual ? "" : "\"");
	put(sheet, unusual ? json_text(unusual) : text);
	put(sheet, unusual ? "" : "\"");
}

/* Prints parts / scale, as 1250 / 1000 gives 1.25. `parts` is whole, and `scale` a power of ten. */
static void put_quotient(struct sheet *sheet, double parts, uint64_t scale)
{
	const double number = parts / (double)scale;
	struct phrase digits;

	if (signbit(parts) || !(parts < MOST_EXACT) || (parts > 0 && number < LEAST_PLAIN)) {
		AUTO_JSON json_object *unusual = json_new_number(number);

		put(sheet, json_text(unusual));
		return;
	}

	/* Adding `scale` keeps leading zeros: 5 thousandths are written as 1005, and the point then
	 * replaces the 1. */
	char *point = text_put_count(digits.text, (uint64_t)parts / scale);
	char *end = text_put_count(point, scale + (uint64_t)parts % scale);

	while (end[-1] == '0')
		*--end = '\0';
	*point = point[1] ? '.' : '\0';
	put(sheet, digits.text);
}

void sheet_text(struct sheet *sheet, size_t field, const char *text)
{
	if (!text)
		return;
	if (!begin_value(sheet, field))
		set(sheet, field, "", text);
	else if (sheet->format == JSON)
		put_json_text(sheet, text);
	else
		csv_print_text(text, sheet->out);
}

void sheet_count(struct sheet *sheet, size_t field, uint64_t count)
{
	struct phrase digits;

	text_put_count(digits.text, count);
	set(sheet, field, digits.text, digits.text);
}

void sheet_flag(struct sheet *sheet, size_t field, bool flag)
{
	set(sheet, field, flag ? "true" : "false", flag ? "yes" : "no");
}

void sheet_number(struct sheet *sheet, size_t field, double number)
{
	const struct field *described = &sheet->fields[field];

	if (sheet->format == TABLE && described->show)
		set(sheet, field, "", described->show(number).text);
	else if (!described->parts && begin_value(sheet, field))
		fprintf(sheet->out, "%.15g", number);
	else if (begin_value(sheet, field))
		put_quotient(sheet, round(number * described->parts), described->parts);
}

void sheet_seconds(struct sheet *sheet, size_t field, uint64_t nanoseconds)
{
	if (begin_value(sheet, field))
		put_quotient(sheet, (double)nanoseconds, NS_PER_SECOND);
	else if (sheet->column_of[field] != NO_COLUMN)
		set(sheet, field, "", human_time(nanoseconds).text);
}

void sheet_unknown(struct sheet *sheet, size_t field)
{
	set(sheet, field, sheet->format == JSON ? "null" : "", "-");
}

/* In CSV it gets no apostrophe, since a spreadsheet is meant to take it for a date. */
void sheet_date(struct sheet *sheet, size_t field, uint64_t date)
{
	if (!date)
		sheet_unknown(sheet, field);
	else if (sheet->format == CSV)
		set(sheet, field, date_text(date - date % NS_PER_SECOND).text, "");
	else
		sheet_text(sheet, field, date_text(date - date % NS_PER_SECOND).text);
}

void sheet_member(struct sheet *sheet, const char *key, const char *text, uint64_t count)
{
	struct phrase digits;

	enter_object(sheet, NULL);
	put_key(sheet, key);
	text_put_count(digits.text, count);
	if (text)
		put_json_text(sheet, text);
	else
		put(sheet, digits.text);
}

void sheet_show(struct sheet *sheet, size_t field, const char *format, ...)
{
	char text[GRID_CELL_SIZE];
	va_list arguments;

	if (sheet->column_of[field] == NO_COLUMN)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	set(sheet, field, "", text);
}

void sheet_end(struct sheet *sheet, size_t width, FILE *out)
{
	end_row(sheet);
	if (sheet->format == TABLE)
		grid_print(sheet->grid, width, out);
	if (sheet->format == JSON)
		fprintf(out, "%s\n", sheet->closing);
}

void sheet_end_apart(struct sheet *sheet, size_t width, FILE *out)
{
	if (sheet->format == TABLE && sheet->rows)
		fputc('\n', out);
	sheet_end(sheet, width, out);
}

json_object *sheet_take_array(struct sheet *sheet)
{
	sheet_end(sheet, GRID_ANY_WIDTH, sheet->out);
	fclose(sheet->out);
	return allocated(json_tokener_parse(allocated(sheet->array_text)));
}

json_object *sheet_take_row(struct sheet *sheet)
{
	AUTO_JSON json_object *array = sheet_take_array(sheet);

	return json_object_get(json_object_array_get_idx(array, 0));
}
