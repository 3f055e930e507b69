/* Lays out a table of text, for sheet.h. A column in which nothing is set is left out. */
#pragma once

#include "util/base.h"

struct grid_column {
	const char *title;
	bool right;
	uint8_t spare; /* on a narrow screen, the highest is left out first, and 0 never */
};

#define GRID_CELL_SIZE 512
#define GRID_MOST_COLUMNS 48

struct grid;

struct grid *grid_new(const struct grid_column *columns, size_t count);
void grid_free(struct grid **grid);
#define AUTO_GRID CLEANUP(grid_free)

void grid_add_row(struct grid *grid);
/* Sets a cell of the last row. What a terminal would not simply show is escaped. */
void grid_set_text(struct grid *grid, size_t column, const char *text);
/* For a grid that was made without columns: sets the next cell of the row. The first row adds the
 * columns, so every row must put the same ones, with "" where it has nothing to show. */
void grid_put(struct grid *grid, struct grid_column column, const char *text);

#define GRID_ANY_WIDTH 0

/* Call it only once. The first column holds names. If the table is too wide, very long names get a
 * line of their own, then spare columns are left out, and then names are cut. */
void grid_print(struct grid *grid, size_t width, FILE *out);
/* The same after a blank line, and nothing at all if it has no rows. */
void grid_print_apart(struct grid *grid, size_t width, FILE *out);
