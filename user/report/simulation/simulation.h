/* A simulation as text, as JSON and as a picture. `top` is how many flows to name. */
#pragma once

#include "report/format/sheet.h"
#include "sim/simulation.h"

void simulation_print(const struct simulation *simulation, size_t top, FILE *out);
void simulation_print_json(const struct simulation *simulation, size_t top, FILE *out);
void simulation_draw(const struct simulation *simulation, FILE *out);

/* When an interval starts, as the table and the picture label it: "7s", "250ms", "1:30:00". */
struct phrase simulation_time_label(const struct timeline *timeline, size_t interval);
