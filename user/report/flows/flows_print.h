/* A list of flows as a table, as a live view and as JSON. */
#pragma once

#include "report/flows/flows.h"
#include "report/flows/trend.h"
#include "report/format/sheet.h"

/* `trends` adds the rates of a live view, and may be NULL. */
void flows_print(const struct flow_list *list, bool with_interface, const struct trends *trends,
		 const struct output *output);

void flows_note_trends(struct trends *trends, const struct flow_list *list);

/* The object that `flows --json` has for it. */
json_object *flow_json(const struct flow *flow);
