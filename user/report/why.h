/* All that applies to an address, a device or a customer, in plain words or as JSON. */
#pragma once

#include "compile/addresses/ban_table.h"
#include "policy/policy.h"
#include "report/flows/flows.h"
#include "report/format/json.h"
#include "report/why_subject.h"

struct inquiry {
	const char *kind, *word; /* what was asked for: "address", "mac", "dev" or "label" */
	const struct subjects *subjects;
	const char *lines; /* of a label, as `show` prints them */
	const struct snapshot *snapshot;
	const struct policy *policy; /* with its lists on offer */
	const struct lb_lists *lists;
	const struct bans *bans; /* those of `lbctl ban` that cover an address */
	const struct lb_holders *holders;
	const struct table_view *table;
	const struct fair_sources *sources;
};

/* The document that `why --json` prints. */
int why_document(const struct inquiry *inquiry, json_object **made);
void why_print(json_object *document, FILE *out);
