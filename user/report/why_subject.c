#include "report/why_subject.h"

#include "policy/match/match.h"
#include "policy/scope.h"

const struct prefix *subject_as_customer(const struct subject *subject, const struct scope *scope)
{
	const struct prefix *place = scope_has_dev(scope) ? &subject->member : &subject->mac;

	if (scope_goes_by_link(scope))
		return place->length ? place : NULL;
	return subject->has_address ? &subject->address : NULL;
}

static bool goes_by_far_address(const struct limit *limit)
{
	return limit->scope.fields &
	       (match_hook(&limit->match) == LB_INGRESS ? SCOPE_SRC : SCOPE_DST);
}

/* Under a scope with `dev`, a member's name is enough to find its buckets, even without a MAC. */
const char *subject_lacks(const struct subject *subject, const struct limit *limit)
{
	const struct scope *scope = &limit->scope;

	if ((scope_has_mac(scope) && subject->mac.length) ||
	    (goes_by_far_address(limit) && subject->has_address))
		return NULL;
	if (scope_has_mac(scope))
		return scope_has_dev(scope) && subject->member.length && !subject->has_address
			       ? NULL
			       : "mac";
	if (scope_has_dev(scope))
		return subject->member.length ? NULL : "dev";
	return goes_by_far_address(limit) ? "address" : NULL;
}

static bool is_elsewhere(const struct flow *flow, const struct prefix *place,
			 const struct policy *policy)
{
	return place->length && flow_holds_neighbour(flow, place, policy) <= 0;
}

enum claim subject_claim(const struct subject *subject, const struct flow *flow,
			 const struct policy *policy)
{
	const struct limit *limit = &flow->limit->limit;
	const struct scope *scope = &limit->scope;

	if (subject->has_address &&
	    (flow_holds(flow, LB_FIELD_SRC, &subject->address, policy) > 0 ||
	     flow_holds(flow, LB_FIELD_DST, &subject->address, policy) > 0))
		return CLAIM_OWN;
	if ((subject->has_address && goes_by_far_address(limit)) || subject_lacks(subject, limit) ||
	    (scope_has_dev(scope) && is_elsewhere(flow, &subject->member, policy)) ||
	    (scope_has_mac(scope) && is_elsewhere(flow, &subject->mac, policy)))
		return CLAIM_NONE;
	if (scope_has_mac(scope) && !subject->is_behind_router)
		return CLAIM_OWN;
	return scope_has_dev(scope) && !subject->has_address && !subject->mac.length ? CLAIM_OWN
										     : CLAIM_SHARED;
}
