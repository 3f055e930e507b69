/* The lines of a list that has a JSON object on each. */
#pragma once

#include "policy/list/list_record.h"

/* Fills the record. It is left without an address if the line only describes the list. */
int list_json_read(const char *line, struct list_record *record);
