/* Text in CSV that a spreadsheet is to open. */
#pragma once

#include <stdio.h>

/* Prints one field. If a spreadsheet would take it for a formula, a number or a date, it gets an
 * apostrophe in front. So does one that begins with an apostrophe, so that a script can always
 * remove the first. */
void csv_print_text(const char *text, FILE *out);
