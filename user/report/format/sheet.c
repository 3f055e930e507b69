#include "report/format/sheet.h"

#include "policy/value/units.h"
#include "report/format/csv.h"
#include "report/format/human.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

#define MOST_FIELDS 24
#define NO_COLUMN UINT8_MAX

struct sheet {
	const struct field *fields;
	size_t count, rows;
	enum {
		TABLE,
		JSON,
		CSV
	} format;

	struct grid *grid;
	struct grid_column columns[MOST_FIELDS];
	uint8_t column_of[MOST_FIELDS];

	FILE *out;
	const char *closing; /* what ends the document */
	struct json_stream row, inner;
	const char *inner_key; /* NULL unless `inner` is open */
	char *array_text;
	size_t array_size;

	size_t commas; /* in this line of CSV so far */
};

struct sheet *sheet_new(const struct field *fields, size_t count)
{
	struct sheet *sheet = allocate(1, sizeof(*sheet));
	uint8_t columns = 0;

	assert(count <= MOST_FIELDS);
	sheet->fields = fields;
	sheet->count = count;
	memset(sheet->column_of, NO_COLUMN, sizeof(sheet->column_of));
	for (size_t i = 0; i < count; i++) {
		if (!fields[i].title)
			continue;
		columns++;
		sheet->column_of[i] = (uint8_t)((fields[i].place ?: columns) - 1);
		sheet->columns[sheet->column_of[i]] =
			(struct grid_column){fields[i].title, fields[i].right, fields[i].spare};
	}
	sheet->grid = grid_new(sheet->columns, columns);
	return sheet;
}

void sheet_free(struct sheet **sheet)
{
	grid_free(&(*sheet)->grid);
	free((*sheet)->array_text);
	free(*sheet);
}

static void become(struct sheet *sheet, int format, FILE *out)
{
	sheet->format = (__typeof__(sheet->format))format;
	sheet->out = out;
	memset(sheet->column_of, NO_COLUMN, sizeof(sheet->column_of));
}

void sheet_as_json(struct sheet *sheet, json_object *head, const char *key, FILE *out)
{
	become(sheet, JSON, out);
	sheet->closing = json_print_head(head, key, out);
}

void sheet_as_array(struct sheet *sheet)
{
	become(sheet, JSON, allocated(open_memstream(&sheet->array_text, &sheet->array_size)));
	sheet->closing = "]";
	fputc('[', sheet->out);
}

void sheet_as_csv(struct sheet *sheet, FILE *out)
{
	become(sheet, CSV, out);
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

/* Opens and closes the object within the row, as the next member needs. */
static struct json_stream *object_named(struct sheet *sheet, const char *key)
{
	if (sheet->inner_key && (!key || strcmp(key, sheet->inner_key) != 0)) {
		json_stream_end(&sheet->inner);
		sheet->inner_key = NULL;
	}
	if (key && !sheet->inner_key)
		sheet->inner = json_stream_object(&sheet->row, sheet->inner_key = key);
	return key ? &sheet->inner : &sheet->row;
}

struct json_stream *sheet_json_row(struct sheet *sheet)
{
	return sheet->format == JSON ? object_named(sheet, NULL) : NULL;
}

/* Each of these three says whether the field goes that way, and makes ready for its value. */
static bool in_table(const struct sheet *sheet, size_t field)
{
	return sheet->column_of[field] != NO_COLUMN;
}

static struct json_stream *in_json(struct sheet *sheet, size_t field)
{
	return sheet->format == JSON && sheet->fields[field].key
		       ? object_named(sheet, sheet->fields[field].within)
		       : NULL;
}

static bool in_csv(struct sheet *sheet, size_t field)
{
	for (; sheet->format == CSV && sheet->commas < field; sheet->commas++)
		fputc(',', sheet->out);
	return sheet->format == CSV;
}

static void end_row(struct sheet *sheet)
{
	if (sheet->rows && sheet->format == JSON)
		json_stream_end(object_named(sheet, NULL));
	if (sheet->rows && in_csv(sheet, sheet->count - 1))
		fputc('\n', sheet->out);
	sheet->commas = 0;
}

void sheet_add_row(struct sheet *sheet)
{
	end_row(sheet);
	if (sheet->format == TABLE)
		grid_add_row(sheet->grid);
	if (sheet->format == JSON && sheet->rows)
		putc_unlocked(',', sheet->out);
	if (sheet->format == JSON)
		sheet->row = json_stream_begin(sheet->out);
	sheet->rows++;
}

static void set_cell(struct sheet *sheet, size_t field, const char *text)
{
	grid_set_text(sheet->grid, sheet->column_of[field], text);
}

void sheet_text(struct sheet *sheet, size_t field, const char *text)
{
	struct json_stream *json = text ? in_json(sheet, field) : NULL;

	if (json)
		json_stream_text(json, sheet->fields[field].key, text);
	else if (text && in_table(sheet, field))
		set_cell(sheet, field, text);
	else if (text && in_csv(sheet, field))
		csv_print_text(text, sheet->out);
}

void sheet_count(struct sheet *sheet, size_t field, uint64_t count)
{
	struct json_stream *json = in_json(sheet, field);

	if (json)
		json_stream_count(json, sheet->fields[field].key, count);
	else if (in_table(sheet, field))
		grid_set_count(sheet->grid, sheet->column_of[field], count);
	else if (in_csv(sheet, field))
		fprintf(sheet->out, "%ju", (uintmax_t)count);
}

void sheet_flag(struct sheet *sheet, size_t field, bool flag)
{
	struct json_stream *json = in_json(sheet, field);

	if (json)
		json_stream_flag(json, sheet->fields[field].key, flag);
	else if (in_table(sheet, field))
		set_cell(sheet, field, flag ? "yes" : "no");
	else if (in_csv(sheet, field))
		fputs(flag ? "true" : "false", sheet->out);
}

void sheet_number(struct sheet *sheet, size_t field, double number)
{
	const struct field *described = &sheet->fields[field];
	struct json_stream *json = in_json(sheet, field);

	if (json)
		json_stream_rounded(json, described->key, number, described->parts);
	else if (in_table(sheet, field) && described->show)
		set_cell(sheet, field, described->show(number).text);
	else if (in_csv(sheet, field))
		fprintf(sheet->out, "%.15g", number);
}

void sheet_seconds(struct sheet *sheet, size_t field, uint64_t nanoseconds)
{
	struct json_stream *json = in_json(sheet, field);

	if (json)
		json_stream_seconds(json, sheet->fields[field].key, nanoseconds);
	else if (in_table(sheet, field))
		set_cell(sheet, field, human_time(nanoseconds).text);
	else
		sheet_number(sheet, field, (double)nanoseconds / NS_PER_SECOND);
}

void sheet_unknown(struct sheet *sheet, size_t field)
{
	struct json_stream *json = in_json(sheet, field);

	if (json)
		json_stream_text(json, sheet->fields[field].key, NULL);
	else if (in_table(sheet, field))
		set_cell(sheet, field, "-");
}

/* In CSV it gets no apostrophe, since a spreadsheet is meant to take it for a date. */
void sheet_date(struct sheet *sheet, size_t field, uint64_t date)
{
	if (!date)
		sheet_unknown(sheet, field);
	else if (in_csv(sheet, field))
		fputs(date_text(date - date % NS_PER_SECOND).text, sheet->out);
	else
		sheet_text(sheet, field, date_text(date - date % NS_PER_SECOND).text);
}

void sheet_show(struct sheet *sheet, size_t field, const char *format, ...)
{
	char text[GRID_CELL_SIZE];
	va_list arguments;

	if (!in_table(sheet, field))
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	set_cell(sheet, field, text);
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
