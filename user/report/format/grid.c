#include "report/format/grid.h"

#include "util/text.h"

#include <assert.h>
#include <string.h>
#include <wchar.h>

#define GAP 2
/* A longer name may get a line of its own. The name of any IPv4 flow is within this. */
#define LONGEST_NAME_IN_LINE 49

struct grid {
	struct grid_column columns[GRID_MOST_COLUMNS];
	size_t count;
	size_t next; /* the column that grid_put() fills */
	size_t rows;
	char *cells; /* of the finished rows, one string after another */
	size_t used, capacity;
	size_t short_names_width; /* of the first column, without cells that are too long */
	size_t longest_name;	  /* a longer one gets a line of its own */
	struct column {
		size_t width;		   /* 0 if it is left out */
		char cell[GRID_CELL_SIZE]; /* of the last row */
	} state[GRID_MOST_COLUMNS];
};

struct grid *grid_new(const struct grid_column *columns, size_t count)
{
	struct grid *grid = allocate(1, sizeof(*grid));

	for (; grid->count < count; grid->count++)
		grid->columns[grid->count] = columns[grid->count];
	grid->longest_name = GRID_CELL_SIZE;
	return grid;
}

void grid_free(struct grid **grid)
{
	if (*grid)
		free((*grid)->cells);
	free(TAKE(*grid));
}

static void finish_row(struct grid *grid)
{
	if (grid->capacity - grid->used < grid->count * GRID_CELL_SIZE) {
		grid->capacity = 2 * grid->capacity + grid->count * GRID_CELL_SIZE;
		grid->cells = reallocate(grid->cells, grid->capacity, 1);
	}
	for (size_t i = 0; i < grid->count; i++) {
		char *end = stpcpy(grid->cells + grid->used, grid->state[i].cell);

		grid->used = (size_t)(end + 1 - grid->cells);
		grid->state[i].cell[0] = '\0';
	}
}

void grid_add_row(struct grid *grid)
{
	if (grid->rows++)
		finish_row(grid);
	grid->next = 0;
}

/* How many columns of a terminal the text takes, or -1 if a terminal would not simply show it. */
static int shown_width(const char *text)
{
	wchar_t characters[GRID_CELL_SIZE];
	int ascii = 0;

	while (text[ascii] >= ' ' && text[ascii] <= '~')
		ascii++;
	if (!text[ascii])
		return ascii;
	return mbstowcs(characters, text, GRID_CELL_SIZE) < GRID_CELL_SIZE
		       ? wcswidth(characters, GRID_CELL_SIZE)
		       : -1;
}

void grid_set_text(struct grid *grid, size_t column, const char *text)
{
	struct column *state = &grid->state[column];
	int shown = shown_width(text);
	AUTO_FREE char *escaped = shown < 0 ? text_harmless(text) : NULL;

	if (escaped) {
		text = escaped;
		shown = shown_width(text);
	}
	*(char *)mempcpy(state->cell, text, strnlen(text, GRID_CELL_SIZE - 1)) = '\0';
	if (!*text)
		return;

	size_t width = MAX(MIN((size_t)shown, GRID_CELL_SIZE), strlen(grid->columns[column].title));

	state->width = MAX(state->width, width);
	if (column == 0 && width <= LONGEST_NAME_IN_LINE)
		grid->short_names_width = MAX(grid->short_names_width, width);
}

void grid_put(struct grid *grid, struct grid_column column, const char *text)
{
	assert(grid->next < GRID_MOST_COLUMNS);
	if (grid->next == grid->count)
		grid->columns[grid->count++] = column;
	grid_set_text(grid, grid->next++, text);
}

static size_t full_width(const struct grid *grid)
{
	size_t width = 0;

	for (size_t i = 0; i < grid->count; i++)
		if (grid->state[i].width)
			width += grid->state[i].width + (width ? GAP : 0);
	return width;
}

/* Takes all spare columns out, and puts back each that fits, the least spare first. */
static void choose_columns(struct grid *grid, size_t width)
{
	size_t wanted[GRID_MOST_COLUMNS];

	for (size_t i = 0; i < grid->count; i++) {
		wanted[i] = grid->state[i].width;
		if (grid->columns[i].spare)
			grid->state[i].width = 0;
	}
	for (unsigned int spare = 1; spare <= UINT8_MAX; spare++)
		for (size_t i = 0; i < grid->count; i++) {
			if (grid->columns[i].spare != spare)
				continue;
			grid->state[i].width = wanted[i];
			if (full_width(grid) > width)
				grid->state[i].width = 0;
		}
}

static void fit(struct grid *grid, size_t width)
{
	size_t *names = &grid->state[0].width;
	size_t least = strlen(grid->columns[0].title);

	if (full_width(grid) <= width)
		return;
	grid->longest_name = LONGEST_NAME_IN_LINE;
	*names = MAX(grid->short_names_width, least);
	choose_columns(grid, width);
	if (full_width(grid) > width)
		*names -= MIN(full_width(grid) - width, *names - least);
}

/* A mark shows the cut, because a cut address would pass for another one. */
static void cut(char *text, size_t width)
{
	size_t length = strlen(text);

	if (length <= width || (size_t)shown_width(text) <= width)
		return;
	/* Half a character has no width, and goes too. */
	while (length && (size_t)shown_width(text) >= width)
		text[--length] = '\0';
	stpcpy(text + length, "~");
}

static char *put_spaces(char *line, size_t count)
{
	return (char *)memset(line, ' ', count) + count;
}

/* `line` has room for GRID_CELL_SIZE bytes of text and as many of padding in each column. This is
 * not left to a table library: libsmartcols takes 6 s for a million flows. */
static void print_row(const struct grid *grid, const char *const *cells, char *line, FILE *out)
{
	char *end = line;

	for (size_t i = 0; i < grid->count; i++) {
		size_t width = grid->state[i].width;

		if (!width)
			continue;

		size_t padding = width - MIN(width, (size_t)shown_width(cells[i]));
		size_t before = grid->columns[i].right ? padding : 0;

		end = put_spaces(stpcpy(put_spaces(end, before), cells[i]), padding - before + GAP);
	}
	while (end > line && end[-1] == ' ')
		end--;
	*end++ = '\n';
	fwrite(line, 1, (size_t)(end - line), out);
}

void grid_print(struct grid *grid, size_t width, FILE *out)
{
	if (!grid->rows)
		return;
	finish_row(grid);
	if (width)
		fit(grid, width);

	const char *cells[GRID_MOST_COLUMNS];
	AUTO_FREE char *line = allocate(grid->count, 2 * GRID_CELL_SIZE + GAP);
	char *next = grid->cells;

	for (size_t i = 0; i < grid->count; i++)
		cells[i] = grid->columns[i].title;
	print_row(grid, cells, line, out);
	for (size_t row = 0; row < grid->rows; row++) {
		char *name = next;

		for (size_t i = 0; i < grid->count; next += strlen(next) + 1)
			cells[i++] = next;
		if (strlen(name) > grid->longest_name) {
			cut(name, width);
			fprintf(out, "%s\n", name);
			*name = '\0';
		}
		cut(name, grid->state[0].width);
		print_row(grid, cells, line, out);
	}
}

void grid_print_apart(struct grid *grid, size_t width, FILE *out)
{
	if (!grid->rows)
		return;
	fputc('\n', out);
	grid_print(grid, width, out);
}
