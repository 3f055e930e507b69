/* The general way, which any parsed packet can take. It is matched against the limits and the
 * allows. Then it goes over the matching limits three times: to check them all, to charge them all,
 * and to count. The first limit that refuses it ends the way, and gets the blame. A dry run takes
 * the same way, but its refusal is only counted.
 *
 * The limit that is checked last is charged first, while its bucket is at hand. earlier.h has
 * the others. */
#pragma once

#include "bpf/earlier.h"
#include "bpf/feature/allow.h"
#include "bpf/feature/every_frame.h"
#include "bpf/feature/manual_ban.h"
#include "bpf/proof/examine.h"

enum lb_stage {
	LB_TO_MATCH,
	LB_SETTLED,
	LB_MATCHED, /* lane->matched has its limits */
};

LB_INLINE int verdict_on_exempt(lb_memory memory, const struct lb_policy *policy,
				struct lb_lane *lane)
{
	struct lb_interface_counters *counters = &memory_counters(memory)->interface;

	every_frame_find_limits(memory, policy, lane);
	if (lane->matched && !(policy->allows && allow_covers(memory, policy, lane)))
		return LB_MATCHED;
	tally_add(lane->matched ? &counters->allowed : &counters->exempt, &lane->packet);
	return LB_SETTLED;
}

/* What comes before the limits, for an unusual frame or an interface with other duties. Returns an
 * enum lb_stage. */
LB_FUNCTION int verdict_before_limits(lb_memory memory, const struct lb_policy *policy,
				      struct lb_lane *lane)
{
	if (!memory || !policy || !lane)
		return LB_TO_MATCH;

	struct lb_interface_counters *counters = &memory_counters(memory)->interface;
	const struct lb_packet *packet = &lane->packet;

	lane->matched = 0;
	if (packet->exempt)
		return verdict_on_exempt(memory, policy, lane);
	if (packet->kind == LB_KIND_FRAGMENT)
		tally_add(&counters->fragments, packet);
	else if (packet->unread)
		tally_add(&counters->truncated, packet);
	if (packet->is_first_fragment) {
		fragment_note(memory, lane);
		if ((policy->allows & LB_ALLOWS_RULES) && allow_covers(memory, policy, lane))
			fragment_note_allowed(memory, packet);
	}
	if (memory_control(memory)->has_bans && manual_ban_settles(memory, policy, lane))
		return LB_SETTLED;
	if (packet->kind != LB_KIND_FRAGMENT || !fragment_follows_first(memory, policy, lane))
		return LB_TO_MATCH;
	lane->notes = 0;
	clock_begin(memory);
	if (policy->counting_dropped)
		lane->matched = match_all(memory, policy, &policy->limit_matcher, packet);
	return LB_SETTLED;
}

/* --count-dropped: such a limit is charged for a packet that another has dropped. */
LB_INLINE void verdict_charge_dropped(lb_memory memory, const struct lb_policy *policy,
				      struct lb_lane *lane)
{
	lane->pending = lane->matched & policy->counting_dropped;
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_LIMITS && LB_READ(lane->pending); i++) {
		earlier_check(memory, policy, lane, 0);
		if (earlier_charge(memory, policy, lane, 0) == LB_NEEDS_SETTLING)
			charge_until_settled(memory, lane,
					     check_limit(policy, lane->earlier->limit),
					     lane->earlier);
	}
}

/* Under a forged flood, nearly every packet ends at the `total`, after searches for buckets that do
 * not exist. So if all of a packet's limits would only ask for proof, that one is checked first.
 * Returns its bit, or 0. */
LB_INLINE __u64 verdict_flooded_total(const struct lb_way *way, __u64 limits)
{
	const struct lb_policy *policy = way->policy;
	__u64 total = limits & policy->lenient_totals;

	if (LB_LIKELY(limits & ~policy->lenient) || !total || bits_several(total))
		return 0;
	return fair_is_flooded(way->memory, check_limit(policy, bits_lowest_index(total))) ? total
											   : 0;
}

/* Leaves one limit pending at most. False if one drops the packet. */
LB_INLINE bool verdict_check_earlier(const struct lb_way *way, __u64 limits)
{
	struct lb_lane *lane = way->lane;
	__u64 first = verdict_flooded_total(way, limits);

	lane->pending = first ?: limits;
	if (!(first ? earlier_check(way->memory, way->policy, lane, 0)
		    : several_check(way->memory, way->policy, lane)))
		return false;
	if (first)
		lane->pending = lane->matched & way->policy->lenient & ~way->policy->lenient_totals;
	return earlier_check_rest(way);
}

/* False if one of these limits drops the packet. */
LB_INLINE bool verdict_of_limits(const struct lb_way *way, __u64 limits)
{
	lb_memory memory = way->memory;
	struct lb_lane *lane = way->lane;

	lane->notes = 0;
	clock_begin(memory);
	if (bits_several(limits)) {
		if (!verdict_check_earlier(way, limits))
			return false;
		limits = lane->pending;
		if (!limits) {
			lane->last.cost = 0;
			return earlier_pass_all(way);
		}
	}

	const struct lb_limit *limit = check_limit(
		way->policy, check_index(limits, LB_READ(lane->earlier_count) & (LB_LIMITS - 1)));
	struct lb_step *step = &lane->last;
	struct lb_bucket *bucket = NULL;
	__u32 reason = check_step(way, limit, step, &bucket);

	if (!reason && LB_LIKELY(step_has_bucket(step)) &&
	    LB_UNLIKELY(!charge_at_once(way, limit, step, bucket))) {
		reason = charge_until_settled(memory, lane, limit, step);
		bucket = table_bucket(memory, step->slot);
	}
	if (!reason && LB_UNLIKELY(step->extras & LB_STEP_UNDER))
		reason = parent_admit(memory, &way->policy->parents, lane, limit, step);
	step->reason = (__u8)reason;
	if (check_drops(way, limit, reason)) {
		count_drop(way, limit, step, bucket);
		return false;
	}
	if (lane->earlier_count && !earlier_pass_all(way))
		return false;
	count_pass(way, limit, step, step->reason);
	return true;
}

/* How a hook finds a packet's enum lb_standing. On the host `find` is NULL, and a packet has the
 * standing that it came with. */
struct lb_asker {
	__u8 (*find)(void *context, const struct lb_packet *packet);
	void *context;
};

/* The limits that apply to the packet, which are none if an allow covers it. */
LB_INLINE __u64 verdict_match(const struct lb_way *way, bool is_usual, struct lb_asker asker)
{
	__u64 limits = match_begin(way->policy, way->packet, is_usual);

	if (LB_UNLIKELY(limits & way->policy->unsolicited) && asker.find)
		way->lane->packet.standing = asker.find(asker.context, way->packet);
	limits = match_finish(way->memory, way->policy, &way->policy->limit_matcher, way->packet,
			      limits);
	if (LB_UNLIKELY(limits & way->policy->searched) &&
	    (limits & way->policy->limit_matcher.sparing) &&
	    dhcp_is_spared(way->memory, way->packet, LB_DHCP_PAST_LIST))
		limits &= ~way->policy->limit_matcher.sparing;
	if (LB_UNLIKELY(way->packet->proof == LB_PROVED_BY_HANDSHAKE))
		limits &= ~examine_limits_on_length(way->policy);
	if (!limits || !allow_may_cover(way, is_usual) ||
	    !allow_covers(way->memory, way->policy, way->lane))
		return limits;
	tally_add(&memory_counters(way->memory)->interface.allowed, way->packet);
	return 0;
}

/* Judges lane->packet, and leaves the result in lane->outcome. A frame is usual if parse_common()
 * could read it. */
LB_INLINE void verdict_decide(lb_memory memory, const struct lb_policy *policy,
			      struct lb_lane *lane, bool is_usual, struct lb_asker asker)
{
	const struct lb_way way = way_in_lane(LB_GENERAL, memory, policy, lane);

	lane->outcome.whole = lane->asking = 0;

	int stage = LB_LIKELY(is_usual && !memory_control(memory)->duties_before_limits)
			    ? LB_TO_MATCH
			    : verdict_before_limits(memory, policy, lane);

	if (stage != LB_SETTLED) {
		if (stage == LB_TO_MATCH)
			lane->matched = verdict_match(&way, is_usual, asker);

		__u64 judging = lane->matched & ~policy->only_counting;

		if (!judging || verdict_of_limits(&way, judging))
			count_only(&way, LB_READ(lane->matched) & policy->only_counting);
	}
	if (LB_UNLIKELY(policy->counting_dropped) && lane->outcome.drop)
		verdict_charge_dropped(memory, policy, lane);
	if (LB_UNLIKELY(proof_is_given(&lane->packet)))
		examine_settle(memory, lane);
}
