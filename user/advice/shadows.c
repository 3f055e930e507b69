/* A packet that one limit drops is charged to no other. So a limit never fills behind a stricter
 * one whose buckets each take in all that one of its own does. */
#include "advice/adviser.h"

#include "policy/customers.h"
#include "policy/match/match_cover.h"
#include "policy/value/burst.h"
#include "policy/value/units.h"

static bool has_buckets_as_wide(const struct scope *wide, const struct scope *narrow)
{
	for (size_t family = 0; family < LB_FAMILIES; family++)
		if (wide->src_length[family] > narrow->src_length[family] ||
		    wide->dst_length[family] > narrow->dst_length[family])
			return false;
	return !(wide->fields & ~narrow->fields);
}

/* These act only once their own bucket is full, and nothing else decides when that is. */
static bool only_overflows(const struct policy *policy, const struct limit *limit)
{
	return rate_has_bucket(&limit->rate) && limit->drop == DROP_TAIL && !limit->delay &&
	       !limit->count_dropped && !*limit->pool && !*limit->child.under &&
	       !customers_count(policy, limit);
}

static bool is_stricter(const struct limit *front, const struct limit *behind)
{
	double room = burst_units(&behind->rate, &behind->burst) -
		      burst_units(&front->rate, &front->burst);

	if (front->rate.kind != behind->rate.kind || front->overhead != behind->overhead ||
	    front->min_frame != behind->min_frame || front->rate.amount > behind->rate.amount ||
	    !has_buckets_as_wide(&front->scope, &behind->scope))
		return false;
	/* With equal bursts, one packet can overflow both, and that may begin a ban. */
	return room > 0 || (room == 0 && !behind->ban && front->rate.amount < behind->rate.amount);
}

static bool shadows(const struct policy *policy, const struct limit *front,
		    const struct limit *behind)
{
	return !front->dry_run && !front->until && !customers_count(policy, front) &&
	       (front->rate.kind == RATE_BLOCK || is_stricter(front, behind)) &&
	       match_covers(&front->match, &behind->match);
}

void check_shadows(struct adviser *adviser, const struct limit *limit)
{
	const struct policy *policy = adviser->policy;

	if (!only_overflows(policy, limit))
		return;
	for (const struct limit *front = policy->limits;
	     front < policy->limits + policy->limit_count; front++) {
		if (!shadows(policy, front, limit))
			continue;

		struct limit meant = *limit;
		char fault[2 * LIMIT_NAME_SIZE];

		snprintf(fault, sizeof(fault),
			 "can never fire, since '%s' lets no more than %s through to it",
			 front->name, rate_text(&front->rate).text);
		meant.count_dropped = true;
		if (limit->ban)
			advise_instead(adviser, limit, fault, meant);
		else
			advise(adviser,
			       "limit '%s' %s; lower its rate or its burst, or narrow the other's match",
			       limit->name, fault);
		return;
	}
}
