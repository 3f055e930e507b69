/* The limits of one snapshot with their counters, as stats and simulate show them. */
#pragma once

#include "policy/snapshot.h"
#include "report/json.h"

/* A row for each limit, and then a table for each feature that is in use. */
void limits_print(const struct snapshot *snapshot, FILE *out);

/* Adds the array "limits". */
void limits_add_json(json_object *parent, const struct snapshot *snapshot);
