/* All that applies to one address, in plain words or as JSON. */
#pragma once

#include "compile/addresses/ban_table.h"
#include "policy/policy.h"
#include "report/flows/flows.h"
#include "report/format/json.h"

struct inquiry {
	struct prefix address;
	const struct snapshot *snapshot;
	const struct policy *policy; /* with its lists on offer */
	const struct lb_lists *lists;
	const struct bans *bans; /* those of `lbctl ban` that cover the address */
	const struct lb_holders *holders;
	const struct table_view *table;
	const struct fair_sources *sources;
};

/* The document that `why --json` prints. */
int why_document(const struct inquiry *inquiry, json_object **made);
void why_print(json_object *document, FILE *out);
