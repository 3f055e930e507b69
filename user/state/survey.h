/* A snapshot of each attached interface. Taking one opens them afresh, so a command that runs for
 * long follows every attach and detach. Only one is open at a time. */
#pragma once

#include "state/find/attachment.h"

struct survey {
	struct snapshot *snapshots;
	struct attachment **attachments; /* one for each snapshot, without its maps */
	size_t count;
	size_t unreadable; /* left out, so that one damaged interface does not hide the others */
	char *failure;	   /* why the last of them was */
	struct attachment *list;
};

/* Replaces what `survey` held. `dev` may be NULL, for all. Fails if none can be read. */
int survey_take(const char *dev, bool count_flows, struct survey *survey);

/* The same, and calls `visit` for each while its maps are open. A failure of that ends it. */
typedef int survey_visitor(struct attachment *attachment, const struct snapshot *snapshot,
			   void *context);
int survey_visit(const char *dev, bool count_flows, survey_visitor *visit, void *context,
		 struct survey *survey);

/* Fails if any was left out. */
int survey_check(const struct survey *survey);
/* The same as a line of a live view, which carries on. */
void survey_print_warning(const struct survey *survey, FILE *out);

void survey_free(struct survey *survey);
#define AUTO_SURVEY CLEANUP(survey_free)
