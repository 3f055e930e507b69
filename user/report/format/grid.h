/* Lays out a table of text, for sheet.h. A column in which nothing is set is left out. */
#pragma once

#include "util/base.h"

struct grid_column {
	const char *title;
	bool right;
	uint8_t spare; /* where width is short, the highest goes first; 0 always stays */
};

#define GRID_CELL_SIZE 512

struct grid;

/* `columns` must outlive the grid. */
struct grid *grid_new(const struct grid_column *columns, size_t count);
void grid_free(struct grid **grid);
#define AUTO_GRID CLEANUP(grid_free)

void grid_add_row(struct grid *grid);
/* Sets a cell of the last row. What a terminal would not simply show is escaped. */
void grid_set_text(struct grid *grid, size_t column, const char *text);

#define GRID_ANY_WIDTH 0

/* Once for each grid, whose first column is a name. Until the table fits a width, very
 * long names get a line of their own, spare columns go, and then names are cut. */
void grid_print(struct grid *grid, size_t width, FILE *out);
/* The same after a blank line, and nothing at all if it has no rows. */
void grid_print_apart(struct grid *grid, size_t width, FILE *out);
