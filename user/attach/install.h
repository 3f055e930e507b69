/* attach. It can be killed at any step, and the next attach or detach finishes or undoes that. */
#pragma once

#include "attach/plan.h"

struct plans {
	struct plan *items; /* one for each attachment that the request touches */
	size_t count, capacity;
	size_t done; /* how many of them, from the first on, were carried out */
};

/* Makes every plan, and then carries them out. A plan is carried out whole or not at all. If one
 * fails, the lone interfaces before it that had no state yet are detached again. Start `plans` as
 * {0}, and read the outcomes there. */
int install_attach(struct attach_request *request, struct plans *plans);

void plans_free(struct plans *plans);
#define AUTO_PLANS CLEANUP(plans_free)
