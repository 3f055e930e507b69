/* A list of flows as a table, as a live view and as JSON. */
#pragma once

#include "report/flows/flows.h"
#include "report/flows/trend.h"
#include "report/format/sheet.h"

struct flows_layout {
	bool with_interface;
	size_t width;		     /* GRID_ANY_WIDTH is plain: no bars and no history */
	const struct trends *trends; /* adds rates; may be NULL */
};

void flows_print(const struct flow_list *list, const struct flows_layout *layout, FILE *out);

void flows_note_trends(struct trends *trends, const struct flow_list *list);

/* `time` may be NULL. */
void flows_print_json(const struct flow_list *list, const char *time, FILE *out);

/* One element of an array of struct flow. */
json_object *flow_json(const struct flow *flow);
