/* Limits that can never fire: an allow lifts all of one, or a stricter limit keeps it from filling.
 * */
#include "advice/advice.h"
#include "policy/allow.h"
#include "policy/customers.h"
#include "policy/match/match.h"
#include "policy/match/match_cover.h"
#include "policy/match/packet.h"
#include "policy/statement.h"
#include "policy/value/burst.h"
#include "policy/value/units.h"

/* 1 if an allow covers all of the limit's packets between those ends, and 0 if none does. */
static int find_allow(const struct policy *policy, const struct limit *limit,
		      const struct ends *ends, struct match *allow)
{
	for (enum lb_field end = LB_FIELD_SRC; end <= LB_FIELD_DST; end++) {
		int found = policy_find_prefix_allow(policy, match_hook(&limit->match), end,
						     &ends->of[end], allow);

		if (found)
			return found;
	}
	for (size_t i = 0; i < policy->allow_count; i++)
		if (match_allow_covers(&policy->allows[i], &limit->match, ends)) {
			*allow = policy->allows[i];
			return 1;
		}
	return 0;
}

/* 1 if the limit has packets with one of `locals` at its local end, and allows cover them all. Each
 * of the limit's prefixes may have an allow of its own, and `allow` is the last of those. */
static int are_lifted(const struct policy *policy, const struct limit *limit,
		      const struct prefix *locals, size_t count, struct match *allow)
{
	enum lb_field remote_end = field_opposite(local_end(limit));
	struct prefix_list remotes;
	int lifted = 0;

	match_end_prefixes(&limit->match, remote_end, &remotes);
	for (size_t pair = 0; pair < count * remotes.count; pair++) {
		struct ends ends = ends_with(local_end(limit), &locals[pair % count]);

		ends.of[remote_end] = remotes.prefixes[pair / count];
		if (ends.of[0].family != ends.of[1].family || !match_meets(&limit->match, &ends))
			continue;
		lifted = find_allow(policy, limit, &ends, allow);
		if (lifted <= 0)
			break;
	}
	return lifted;
}

static void append_with_ends_swapped(void *text, enum option_id option, const char *value)
{
	if (option == OPT_FROM || option == OPT_TO)
		option = option == OPT_FROM ? OPT_TO : OPT_FROM;
	args_append(text, LB_STATEMENT_SIZE, option, value);
}

/* Warns of an allow that covers this machine's own address. If the machine has several, an allow of
 * just one is surely meant, so then it warns only if the allow covers the /31 or /127 around it. */
static int check_own_address(struct adviser *adviser, const struct limit *limit,
			     const struct own_address *own)
{
	const struct prefix *address = &own->address;
	struct prefix local = prefix_of(&address->address, address->family,
					address->length - (own->is_in_every_packet ? 0U : 1U));
	struct statement given, meant = {"allow"};
	struct match allow;
	int lifted = are_lifted(adviser->policy, limit, &local, 1, &allow);

	if (lifted <= 0 || !match_has(&allow, allow.direction == MATCH_EGRESS ? OPT_FROM : OPT_TO))
		return MIN(lifted, 0);
	allow_format(&allow, given.text);
	match_visit(&allow, append_with_ends_swapped, meant.text);
	advise(adviser,
	       "'%s' covers this machine's own address %s, so limit '%s' holds for nothing that it %s; you may mean: %s",
	       given.text, prefix_text(address).text, limit->name,
	       local_end(limit) == LB_FIELD_SRC ? "sends" : "receives", meant.text);
	return 1;
}

int check_allows(struct adviser *adviser, const struct limit *limit)
{
	struct prefix_list locals;
	struct statement given;
	struct match allow;

	match_end_prefixes(&limit->match, local_end(limit), &locals);

	int lifted = are_lifted(adviser->policy, limit, locals.prefixes, locals.count, &allow);

	if (lifted > 0) {
		allow_format(&allow, given.text);
		advise(adviser,
		       "limit '%s' can never fire, since '%s' exempts what it matches; narrow the allow%s",
		       limit->name, given.text,
		       allow.direction == MATCH_UNSTATED && local_end(limit) == LB_FIELD_SRC
			       ? ", or add --ingress to leave its replies out"
			       : "");
	}
	for (size_t i = 0; !lifted && i < adviser->own.count; i++)
		lifted = check_own_address(adviser, limit, &adviser->own.items[i]);
	return MIN(lifted, 0);
}

static bool has_buckets_as_wide(const struct scope *wide, const struct scope *narrow)
{
	for (size_t family = 0; family < LB_FAMILIES; family++)
		if (wide->src_length[family] > narrow->src_length[family] ||
		    wide->dst_length[family] > narrow->dst_length[family])
			return false;
	return !(wide->fields & ~narrow->fields);
}

/* Whether the limit drops only when its own bucket is full, and only its own rate and burst decide
 * when that is. */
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

/* A packet that one limit drops is charged to no other. So `src 100/s` never fills behind
 * `total 50/s`, or behind any stricter limit whose buckets are at least as wide. */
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
