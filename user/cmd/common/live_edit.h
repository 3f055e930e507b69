/* One edit of a live policy, under the lock and the SSH guard. */
#pragma once

#include "state/change.h"
#include "util/args.h"

#define OPTIONS_LIVE_EDIT (OPTION(DEV) | OPTION(NO_SSH_GUARD) | OPTION(JSON))

struct live_edit {
	int (*edit)(struct policy *policy, void *request);
	/* Says what was done, once it has been. */
	void (*echo)(const char *dev, const void *request);
	/* The name of the limit that it is about, for JSON; NULL if there is none. */
	const char *limit;
	/* If it is not NULL, the edit may leave there the lines that it changed, as they were. */
	char *const *former;
};

/* Commits unless the policy is as it was. */
int live_edit_commit(struct change *change, bool *changed);

int live_edit_run(const struct args *args, const struct live_edit *steps, void *request);

/* Warns of interfaces that a zone's policy names and that are not in the zone. Each may be one that
 * is yet to come, or a typing mistake. */
void live_edit_warn_of_absent_members(const struct change *change);
