#include "report/grid.h"

#include <libsmartcols.h>
#include <stdarg.h>
#include <string.h>

#define SEPARATOR "  "
#define CELL_SIZE 512

struct grid {
	struct libscols_table *table;
	struct libscols_line *row;
	const struct grid_column *columns;
	size_t count;
	size_t widths[]; /* 0 for a column that is left out */
};

struct grid *grid_new(const struct grid_column *columns, size_t count)
{
	struct grid *grid = allocate(1, sizeof(*grid) + count * sizeof(grid->widths[0]));

	*grid = (struct grid){.table = scols_new_table(), .columns = columns, .count = count};
	scols_table_set_column_separator(grid->table, SEPARATOR);
	scols_table_set_termforce(grid->table, SCOLS_TERMFORCE_NEVER);
	for (size_t i = 0; i < count; i++)
		scols_table_new_column(grid->table, columns[i].title, 0, 0);
	return grid;
}

void grid_free(struct grid **grid)
{
	if (*grid)
		scols_unref_table((*grid)->table);
	free(TAKE(*grid));
}

void grid_add_row(struct grid *grid)
{
	grid->row = scols_table_new_line(grid->table, NULL);
}

void grid_set(struct grid *grid, size_t column, const char *format, ...)
{
	char text[CELL_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (!text[0])
		return;
	scols_line_set_data(grid->row, column, text);

	size_t characters = mbstowcs(NULL, text, 0);
	size_t width = MAX(MIN(characters, strlen(text)), strlen(grid->columns[column].title));

	grid->widths[column] = MAX(grid->widths[column], width);
}

void grid_set_count(struct grid *grid, size_t column, uint64_t count)
{
	grid_set(grid, column, "%ju", (uintmax_t)count);
}

static size_t full_width(const struct grid *grid)
{
	size_t width = 0;

	for (size_t i = 0; i < grid->count; i++)
		if (grid->widths[i])
			width += grid->widths[i] + (width ? strlen(SEPARATOR) : 0);
	return width;
}

/* Takes all spare columns out, and puts back each that fits, the least spare first. */
static void choose_columns(struct grid *grid, size_t width)
{
	AUTO_FREE size_t *wanted = allocate(grid->count, sizeof(*wanted));

	for (size_t i = 0; i < grid->count; i++) {
		wanted[i] = grid->widths[i];
		if (grid->columns[i].spare)
			grid->widths[i] = 0;
	}
	for (unsigned int spare = 1; spare <= UINT8_MAX; spare++)
		for (size_t i = 0; i < grid->count; i++) {
			if (grid->columns[i].spare != spare)
				continue;
			grid->widths[i] = wanted[i];
			if (full_width(grid) > width)
				grid->widths[i] = 0;
		}
}

/* A mark shows the cut, because a cut address would pass for another one. */
static void shorten_first_column(struct grid *grid, size_t excess)
{
	size_t least = strlen(grid->columns[0].title);
	size_t width = grid->widths[0] > least + excess ? grid->widths[0] - excess : least;

	for (size_t row = 0; row < scols_table_get_nlines(grid->table); row++) {
		struct libscols_line *line = scols_table_get_line(grid->table, row);
		const char *text = scols_cell_get_data(scols_line_get_cell(line, 0));
		char cut[CELL_SIZE];

		if (!text || strlen(text) <= width)
			continue;
		snprintf(cut, sizeof(cut), "%.*s~", (int)width - 1, text);
		scols_line_set_data(line, 0, cut);
	}
}

/* libsmartcols pads a row whose last cells are empty. */
static void print_trimmed(char *text, FILE *out)
{
	for (const char *line; (line = strsep(&text, "\n"));) {
		size_t length = strlen(line);

		while (length && line[length - 1] == ' ')
			length--;
		fprintf(out, "%.*s\n", (int)length, line);
	}
}

void grid_print(struct grid *grid, size_t width, FILE *out)
{
	AUTO_FREE char *text = NULL;

	if (!grid->row)
		return;
	if (width)
		choose_columns(grid, width);
	if (width && full_width(grid) > width)
		shorten_first_column(grid, full_width(grid) - width);
	for (size_t i = 0; i < grid->count; i++)
		scols_column_set_flags(scols_table_get_column(grid->table, i),
				       (grid->columns[i].right ? SCOLS_FL_RIGHT : 0) |
					       (grid->widths[i] ? 0 : SCOLS_FL_HIDDEN));
	if (scols_print_table_to_string(grid->table, &text) == 0)
		print_trimmed(text, out);
}

void grid_print_apart(struct grid *grid, size_t width, FILE *out)
{
	if (!grid->row)
		return;
	fputc('\n', out);
	grid_print(grid, width, out);
}
