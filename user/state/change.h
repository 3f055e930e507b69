/* Changes a live policy, whole or not at all: begin, edit change->policy, commit. */
#pragma once

#include "compile/addresses/lists.h"
#include "compile/levels.h"
#include "state/find/attachment.h"
#include "state/maps/page_maps.h"

struct change {
	struct policy *policy;
	bool reset_counters;
	bool is_of_lists; /* and of nothing else */
	bool is_upkeep;	  /* `show` will print what it did before, so `events` is not told */

	struct attachment *attachment;
	struct lb_policy *live;
	struct lists lists;	/* on offer to the policy */
	struct members members; /* of a zone, as they were when it began */
	int lock;
};

/* Takes the writers' lock and reads the policy. Without a commit nothing changes, so this is also
 * the way to read a policy with its prefixes. */
int change_begin(struct attachment *attachment, struct change **begun);

/* Whether the date was stepped since the policy was compiled. The next change_begin() then works
 * out again when its limits and boosts lapse. */
bool change_missed_clock_step(const struct lb_policy *live);

/* As change_begin(), but change->policy is `*policy`, which it takes. It also mends a damaged
 * policy. */
int change_begin_replacing(struct attachment *attachment, struct policy **policy,
			   struct change **begun);

/* Refuses a policy that looks like an accident beside the live one: see replacement_check(). */
int change_check_replacement(struct attachment *attachment, const struct policy *policy);

/* Refuses what the attachment cannot enforce: see capability_check(). */
int change_commit(struct change *change);

/* Refuses lists and labels for which a commit would find no room, and warns as it would. It takes
 * no lock, and changes nothing. */
int change_rehearse(struct attachment *attachment, const struct lb_policy *live,
		    const struct policy *policy);

/* Finishes what a writer left undone if it was killed after its switch. */
int change_settle(struct change *change);

/* Puts a first policy into new maps, which no program or command uses yet. Its limits go on with
 * what `carried` says of them: see struct image_setting. */
int change_install(struct attachment *attachment, struct policy *policy,
		   const struct lb_catalog *carried);
/* levels_pour(), into the live table. It takes no lock. */
int change_pour_levels(struct attachment *attachment, const struct levels *levels, uint64_t offset);

/* Whether a commit would change the policy or a list. Notes it if only lists would change. */
bool change_differs(struct change *change);
void change_end(struct change **change);
#define AUTO_CHANGE CLEANUP(change_end)
