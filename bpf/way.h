/* The code that checks, charges and counts a packet is written once, and compiled into each program
 * three times. Each copy is an instance. A constant tells it which one it is, so the compiler
 * leaves out all that it does not need.
 *
 * The two besides the general one are called quick. They know only a few of a limit's flags, and
 * make no call for a usual packet. When they meet anything else, they stop before they
 * have charged or counted it, and hand the work over to the general instance. So a new feature
 * needs no change to them. */
#pragma once

#include "bpf/platform.h"

enum lb_instance {
	LB_GENERAL, /* any packet and any limit, with both in the lane */
	LB_SOLE,    /* a packet that meets one limit, or none: sole.h */
	LB_SEVERAL, /* the first of a packet's several limits, in the lane: several.h */
};

/* What every part of the way needs. It is never passed to an LB_FUNCTION, so it takes no memory. */
struct lb_way {
	enum lb_instance instance;
	lb_memory memory;
	const struct lb_policy *policy;
	const struct lb_packet *packet;
	struct lb_outcome *outcome;
	struct lb_lane *lane; /* NULL for LB_SOLE */
};

LB_INLINE struct lb_way way_in_lane(enum lb_instance instance, lb_memory memory,
				    const struct lb_policy *policy, struct lb_lane *lane)
{
	return (struct lb_way){instance, memory, policy, &lane->packet, &lane->outcome, lane};
}

/* For one turn of a loop of LB_SEVERAL. clang would work out the address of every field before the
 * loop, and then keep them all on the stack. */
LB_INLINE struct lb_way way_in_loop(lb_memory memory, const struct lb_policy *policy,
				    struct lb_lane *lane)
{
	LB_OPAQUE(memory);
	LB_OPAQUE(policy);
	LB_OPAQUE(lane);
	return way_in_lane(LB_SEVERAL, memory, policy, lane);
}

LB_INLINE bool way_uses_lane(const struct lb_way *way)
{
	return way->instance != LB_SOLE;
}

LB_INLINE bool way_is_general(const struct lb_way *way)
{
	return way->instance == LB_GENERAL;
}

/* The limit's flags, less those that this instance is never given. */
LB_INLINE __u32 way_flags(const struct lb_way *way, const struct lb_limit *limit)
{
	return way_is_general(way) ? limit->flags : limit->flags & LB_QUICK_FLAGS;
}

/* LB_SOLE never changes the step's terms. Reading them from the limit again, just before
 * they are used, spares it from keeping each of their fields on the stack. */
LB_INLINE void way_renew_terms(const struct lb_way *way, const struct lb_limit *limit,
			       struct lb_step *step)
{
	if (!way_uses_lane(way))
		step->terms = limit->terms;
}

/* Which of these LB_STEP_ extras the step has. */
LB_INLINE __u32 way_extras(const struct lb_way *way, const struct lb_step *step, __u32 extras)
{
	return way_is_general(way) ? step->extras & extras : 0;
}
