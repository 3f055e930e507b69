/* The MATCH and the --name by which a report leaves packets or flows out. */
#pragma once

#include "compile/addresses/lists.h"
#include "report/flows/flows.h"
#include "state/find/attachment.h"

#define OPTIONS_FILTER (OPTIONS_MATCH | OPTION(NAME))

/* It must not be moved while it is in use. */
struct filter {
	struct match match; /* without a direction, it takes both */
	const char *limit;  /* NULL for any */
	struct list_source source;
	struct lists lists;
};

int filter_from_args(const struct args *args, struct filter *filter);
void filter_free(struct filter *filter);

/* Call it before testing an interface's packets or flows, so that @LIST means that interface's
 * list. */
int filter_turn_to(struct filter *filter, struct attachment *attachment);
/* Refuses a --name that none of the snapshots has. */
int filter_check_name(const struct filter *filter, const struct snapshot *snapshots, size_t count);

/* `limit` is the name of the one that dropped it, or NULL. */
bool filter_takes_packet(const struct filter *filter, const struct lb_packet *packet,
			 const struct payload *payload, const char *limit);
/* Whether the flow's bucket can hold packets that the filter takes. It fits flow_list.takes. */
bool filter_takes_flow(const void *filter, const struct flow *flow);
