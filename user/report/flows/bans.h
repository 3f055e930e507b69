/* The bans in force: those of `lbctl ban`, and those that limits made. */
#pragma once

#include "compile/addresses/ban_table.h"
#include "report/flows/flows.h"
#include "report/format/json.h"

struct manual_ban {
	const struct snapshot *snapshot;
	struct ban ban;
	const char *holder; /* NULL if it has none */
};

/* Start with {0}. The snapshots must outlive it. */
struct ban_report {
	struct manual_bans GROWING(struct manual_ban) manual;
	struct flow_list by_limits;
	struct GROWING(void *) holders; /* a struct lb_holders for each interface */
};

void ban_report_add(struct ban_report *report, const struct snapshot *snapshot,
		    const struct bans *manual, const struct lb_holders *holders,
		    const struct table_view *table);
void ban_report_free(struct ban_report *report);

void ban_report_print(const struct ban_report *report, bool as_json, bool with_interface,
		      FILE *out);

/* "2 manual bans and 1 ban by a limit". A kind of which there is none is left out. */
struct phrase bans_count_text(size_t manual, size_t by_limits);
