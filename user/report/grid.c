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

static bool drop_spare_column(struct grid *grid)
{
	size_t *chosen = NULL;
	uint8_t highest = 1;

	for (size_t i = 0; i < grid->count; i++) {
		if (grid->widths[i] && grid->columns[i].spare >= highest) {
			highest = grid->columns[i].spare;
			chosen = &grid->widths[i];
		}
	}
	if (chosen)
		*chosen = 0;
	return chosen;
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

void grid_print(struct grid *grid, size_t width, FILE *out)
{
	if (!grid->row)
		return;
	while (width && full_width(grid) > width && drop_spare_column(grid))
		;
	if (width && full_width(grid) > width)
		shorten_first_column(grid, full_width(grid) - width);
	for (size_t i = 0; i < grid->count; i++)
		scols_column_set_flags(scols_table_get_column(grid->table, i),
				       (grid->columns[i].right ? SCOLS_FL_RIGHT : 0) |
					       (grid->widths[i] ? 0 : SCOLS_FL_HIDDEN));
	scols_table_set_stream(grid->table, out);
	scols_print_table(grid->table);
}

void grid_print_apart(struct grid *grid, size_t width, FILE *out)
{
	if (!grid->row)
		return;
	fputc('\n', out);
	grid_print(grid, width, out);
}
