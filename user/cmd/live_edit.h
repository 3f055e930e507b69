/* One edit of a live policy, under the lock and the SSH guard. */
#pragma once

#include "policy/policy.h"
#include "util/args.h"

#define OPTIONS_LIVE_EDIT (OPTION(DEV) | OPTION(NO_SSH_GUARD))

struct live_edit {
	/* Returns 1 to have the customers regrouped, as policy_set_rate() does. */
	int (*edit)(struct policy *policy, void *request);
	/* Says what was done, once it has been. */
	void (*echo)(const char *dev, const void *request);
};

int live_edit_run(const struct args *args, const struct live_edit *steps, void *request);
