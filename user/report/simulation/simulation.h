/* A simulation as text, as JSON and as a picture. `top` is how many flows to name. */
#pragma once

#include "report/format/json.h"
#include "sim/simulation.h"

void simulation_print(const struct simulation *simulation, size_t top, FILE *out);
void simulation_print_json(const struct simulation *simulation, size_t top, FILE *out);
void simulation_draw(const struct simulation *simulation, FILE *out);

/* When an interval starts, as the table and the picture label it: "7s", "250ms", "1:30:00". */
struct phrase simulation_time_label(const struct timeline *timeline, size_t interval);

/* The parts of the text and of the JSON that have rows. */
void simulation_print_intervals(const struct simulation *simulation, FILE *out);
void simulation_print_losers(const struct simulation *simulation, size_t top, FILE *out);
json_object *simulation_intervals_json(const struct timeline *timeline);
json_object *simulation_losers_json(const struct simulation *simulation, size_t top);
