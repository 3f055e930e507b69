/* Each feature is a file in feature/. This file has the four points at which the datapath
 * calls them: before the bucket is looked for, when it has room, when the packet passes, and
 * when it is refused.
 *
 * Every point has a mask of the limit flags that need it. The datapath tests that mask and nothing
 * else, so a limit pays only at the points that it uses. To add a feature, give it a flag, add the
 * flag to a point's mask, and call the feature from that point. Only the general instance (way.h)
 * gets the limits that have it, until it is added to LB_QUICK_FLAGS. */
#pragma once

#include "bpf/clock.h"
#include "bpf/feature/ban.h"
#include "bpf/feature/customer.h"
#include "bpf/feature/delay.h"
#include "bpf/feature/dhcp.h"
#include "bpf/feature/early.h"
#include "bpf/feature/fair.h"
#include "bpf/feature/member.h"
#include "bpf/feature/proof.h"
#include "bpf/feature/turn.h"
#include "bpf/feature/usage.h"
#include "bpf/way.h"

/* These work with levels and waits that are shorter than a tick, so they need the real time. */
#define LB_NEED_PRECISE_CLOCK (LB_LIMIT_DELAY | LB_LIMIT_EARLY)

#define LB_AT_TERMS                                                                  \
	(LB_NEED_PRECISE_CLOCK | LB_LIMIT_FAIR | LB_LIMIT_EXPIRES | LB_LIMIT_UNDER | \
	 LB_LIMIT_LEASED | LB_LIMIT_FOR_SRC | LB_LIMIT_FOR_DST | LB_PER_NEIGHBOUR | LB_LIMIT_BAN)
#define LB_AT_ROOM (LB_LIMIT_PROVES | LB_LIMIT_FAIR | LB_LIMIT_EARLY)
#define LB_AT_PASS (LB_LIMIT_PROVES | LB_LIMIT_FAIR | LB_LIMIT_EARLY | LB_LIMIT_DELAY)
#define LB_AT_REFUSAL (LB_LIMIT_FAIR | LB_LIMIT_EARLY | LB_LIMIT_BAN)

/* Before the bucket is looked for. A feature may change the step's terms. Returns 0, or
 * LB_STEP_LAPSED if the limit does not apply to the packet after all, or LB_STEP_HANDED_OVER. */
LB_INLINE __u32 features_at_terms(const struct lb_way *way, const struct lb_limit *limit,
				  struct lb_step *step)
{
	lb_memory memory = way->memory;

	if (clock_has_reached(memory, step, limit->deadline))
		return LB_STEP_LAPSED;
	/* Only the general instance spares DHCP from a ban. */
	if (!way_is_general(way) && (limit->flags & LB_LIMIT_BAN) && dhcp_is_possible(way->packet))
		return LB_STEP_HANDED_OVER;
	if (!way_is_general(way))
		return customer_is_possible(way->policy, limit, way->packet) ? LB_STEP_HANDED_OVER
									     : 0;
	if (limit->flags & LB_NEED_PRECISE_CLOCK)
		step->now = clock_precise(memory);
	if (limit->flags & LB_LIMIT_FAIR)
		fair_begin(memory, limit, way->packet, step);
	if (limit->flags & LB_LIMIT_LEASED) /* sync writes these words while packets read them */
		step->terms.cost = clock_has_reached(memory, step, limit->lease_end)
					   ? LB_READ(limit->terms.cost)
					   : LB_READ(limit->lease_terms.cost);
	if (limit->flags & LB_LIMIT_UNDER) {
		step->extras = LB_STEP_UNDER;
		step->parent = limit->parent;
		step->pressure = limit->most_pressure;
	}
	if (limit->flags & (LB_LIMIT_FOR_SRC | LB_LIMIT_FOR_DST))
		customer_find(memory, way->policy, way->lane, limit, step);
	else if ((limit->flags & LB_PER_NEIGHBOUR) &&
		 !member_apply(memory, way->policy, way->lane, limit, step))
		return LB_STEP_LAPSED;
	if (step->extras & LB_STEP_UNDER)
		parent_squeeze(memory, &way->policy->parents, step);
	return 0;
}

/* The bucket exists and has room. A feature may still refuse the packet, by returning a reason. It
 * charges nothing yet, since another limit may refuse the packet too. */
LB_INLINE enum lb_reason features_at_room(lb_memory memory, struct lb_lane *lane,
					  const struct lb_limit *limit, struct lb_step *step)
{
	const struct lb_packet *packet = &lane->packet;

	if ((limit->flags & LB_LIMIT_PROVES) && proof_lacks_room(memory, limit, packet, step))
		return LB_REASON_UNPROVED;
	if (limit->flags & LB_LIMIT_FAIR)
		return fair_check(memory, limit, packet, step);
	if (!(limit->flags & LB_LIMIT_EARLY))
		return LB_REASON_NONE;
	if (limit->flags & LB_LIMIT_DELAY)
		turn_read_bucket(memory, packet, step);

	__u32 early = limit->flags & LB_LIMIT_DELAY ? turn_check(memory, packet, step)
						    : early_for_bucket(memory, packet, step);

	if (early == LB_EARLY_QUIET)
		return LB_REASON_NONE;
	step->mark = early == LB_EARLY_SIGNAL && (packet->traffic_class & LB_ECN_MASK);
	return step->mark ? LB_REASON_NONE : LB_REASON_EARLY;
}

/* Every limit has been charged, and the packet passes. A dry run must leave the packet as it is. */
LB_FUNCTION int features_at_pass(lb_memory memory, struct lb_lane *lane,
				 const struct lb_limit *limit, struct lb_step *step)
{
	if (!memory || !lane || !limit || !step)
		return 0;
	if (step->extras & LB_STEP_LABELLED)
		usage_count(memory, &lane->packet, step, false);
	if (!step->cost || step->reason)
		return 0;
	if (limit->flags & LB_LIMIT_FAIR)
		fair_passed(memory, lane, limit, step);
	if ((limit->flags & LB_LIMIT_DELAY) && (limit->flags & LB_LIMIT_EARLY))
		turn_passed(memory, &lane->packet, step);
	if (limit->flags & LB_LIMIT_DRY_RUN)
		return 0;
	if (limit->flags & LB_LIMIT_PROVES)
		proof_passed(memory, limit, &lane->packet);
	if (step->mark) {
		tally_cell(memory, limit)->counters.marked += lane->packet.segments;
		lane->outcome.mark = true;
	}
	if (limit->flags & LB_LIMIT_DELAY)
		delay_schedule(memory, lane, limit, step);
	return 0;
}

/* The limit has refused the packet, or would have if another had not dropped it first. */
LB_INLINE void features_at_overflow(lb_memory memory, struct lb_lane *lane,
				    struct lb_bucket *bucket, const struct lb_limit *limit,
				    struct lb_step *step)
{
	if (limit->flags & LB_LIMIT_PROVES)
		proof_refused(lane, limit, step);
	if ((limit->flags & LB_LIMIT_BAN) &&
	    (step->reason == LB_REASON_FULL || step->reason == LB_REASON_UNFAIR) &&
	    proof_allows_ban(limit, &lane->packet) && ban_begin(memory, bucket, limit, step))
		tally_cell(memory, limit)->counters.bans++;
}

/* This limit is the one that is blamed for a drop, or it is a dry run that would have dropped. */
LB_INLINE void features_at_refusal(lb_memory memory, struct lb_lane *lane, struct lb_bucket *bucket,
				   const struct lb_limit *limit, struct lb_step *step)
{
	if (limit->flags & LB_LIMIT_FAIR)
		fair_refused(memory, lane, limit, step);
	if (step->reason == LB_REASON_EARLY)
		tally_cell(memory, limit)->counters.early_drops += lane->packet.segments;
	features_at_overflow(memory, lane, bucket, limit, step);
}
