/* One interface joins an attachment, or leaves it. The caller holds the lock of attach and detach.
 *
 * In a zone, an interface is on the roll from before its first hook until after its last. Whatever
 * a killed command leaves is therefore a member that `stats` can see, and that attach or detach can
 * finish. */
#pragma once

#include "state/find/zone_roll.h"
#include "state/programs.h"

struct member_modes {
	enum lb_mode wanted; /* as root gave it */
	enum lb_mode actual; /* never LB_MODE_AUTO */
};

/* What is about to be set up on one interface. */
struct member_plan {
	struct link link;
	enum {
		MEMBER_NAMED,	 /* by the command */
		MEMBER_STAYING,	 /* gets new hooks along with the rest of its zone */
		MEMBER_RESTORED, /* was in the zone that comes back from disk */
	} reason;
	bool was_attached;
	bool was_sound; /* it had both hooks, and all that --shape needs */
	struct member_modes modes;
	struct member_modes before; /* if it was attached */
	char why_not_xdp[320];	    /* where `auto` fell back to TC */
};

/* Checks the interface, picks the mode to try first, and refuses a policy that would not hold
 * there. It changes nothing. */
int member_plan(const struct attachment *attachment, const struct policy *policy,
		struct member_plan *member);
/* Once it is attached: says what the device hides from its hook, and what the hook does to it. */
void member_warn(const struct member_plan *member);

/* For both, `roll` is ZONE_ROLL_NONE outside a zone. */
int member_join(struct programs *programs, const struct zone_roll *roll,
		struct member_plan *member);
/* Reads no map, so it works whatever the layout, and whatever the owner has written. */
int member_leave(const struct zone_roll *roll, int ifindex);
