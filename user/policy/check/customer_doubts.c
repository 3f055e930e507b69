#include "policy/check/customer_doubts.h"

#include "policy/allow.h"
#include "policy/match/match.h"
#include "policy/match/match_cover.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <string.h>

static enum lb_field customers_end(const struct limit *limit)
{
	return limit->scope.fields & SCOPE_SRC ? LB_FIELD_SRC : LB_FIELD_DST;
}

/* A limit is replaced whole, but its customers stay. It is easy to leave out what the lines of
 * those customers may leave out. */
static void doubt_replacement(const struct limit *old, const struct limit *limit,
			      char doubt[DOUBT_SIZE])
{
	struct limit meant = *limit;
	char line[LB_STATEMENT_SIZE];
	struct phrase change;

	if (match_is_empty(&limit->match) && !match_is_empty(&old->match)) {
		change = phrase_of("to all %s packets", direction_name(match_hook(&limit->match)));
		meant.match = old->match;
	} else if (match_hook(&limit->match) != match_hook(&old->match)) {
		change = phrase_of("from %s to %s", direction_name(match_hook(&old->match)),
				   direction_name(match_hook(&limit->match)));
		meant.match.direction = old->match.direction;
	} else if (!scope_goes_by_link(&limit->scope) &&
		   customers_end(limit) != customers_end(old)) {
		change = phrase_of("into %s addresses",
				   customers_end(limit) == LB_FIELD_SRC ? "source" : "destination");
		meant.scope = old->scope;
	} else {
		return;
	}
	/* Whoever left that out has left these out too. */
	if (!*meant.child.under && !meant.delay && meant.drop == DROP_TAIL &&
	    !meant.count_dropped &&
	    (meant.rate.kind == old->rate.kind || !rate_has_bucket(&meant.rate))) {
		memcpy(meant.child.under, old->child.under, sizeof(meant.child.under));
		meant.delay = old->delay;
		meant.drop = old->drop;
	}
	limit_format(&meant, line);
	text_append(doubt, DOUBT_SIZE,
		    "this turns all customers of limit '%s' %s; you may mean: %s", limit->name,
		    change.text, line);
}

static int doubt_prefix(const struct policy *policy, const struct limit *limit,
			const struct prefix *prefix, char doubt[DOUBT_SIZE])
{
	const struct ends ends = ends_with(customers_end(limit), prefix);
	char line[LB_STATEMENT_SIZE];
	struct match allow;

	if (scope_goes_by_link(&limit->scope))
		return 0;
	if (limit->match.prefix_count && !match_meets(&limit->match, &ends)) {
		text_append(
			doubt, DOUBT_SIZE,
			"--for %s has no effect, since limit '%s' matches none of its packets; widen the limit's match",
			prefix_text(prefix).text, limit->name);
		return 0;
	}

	int allowed = policy_find_prefix_allow(policy, match_hook(&limit->match),
					       customers_end(limit), prefix, &allow);

	if (allowed <= 0)
		return allowed;
	allow_format(&allow, line);
	text_append(doubt, DOUBT_SIZE,
		    "--for %s has no effect, since '%s' exempts it; narrow the allow",
		    prefix_text(prefix).text, line);
	return 0;
}

/* --each keeps the scope's buckets, and the scope may have only one for the whole prefix. */
static void doubt_each(const struct limit *limit, const struct prefix *prefix,
		       char doubt[DOUBT_SIZE])
{
	const enum lb_field end = customers_end(limit);
	struct limit meant = *limit;
	char line[LB_STATEMENT_SIZE];

	if (limit->scope.fields != (end == LB_FIELD_SRC ? SCOPE_SRC : SCOPE_DST) ||
	    prefix->length == prefix_full_length(prefix->family) ||
	    prefix->length < scope_length(&limit->scope, end, prefix->family))
		return;
	scope_split_by_address(&meant.scope, end, prefix->family);
	limit_format(&meant, line);
	text_append(
		doubt, DOUBT_SIZE,
		"--each leaves all of %s one bucket, since the scope of limit '%s' is no narrower; give the limit and its --for lines another; you may mean: %s",
		prefix_text(prefix).text, limit->name, line);
}

int customers_doubt(const struct policy *policy, const struct rate_request *request,
		    char doubt[DOUBT_SIZE])
{
	const struct limit *old = policy_find(policy, request->limit.name);

	*doubt = '\0';
	if (old && !request->customer.count && !request->label && customers_count(policy, old))
		doubt_replacement(old, &request->limit, doubt);
	for (size_t i = 0; old && !*doubt && i < request->customer.count; i++) {
		TRY(doubt_prefix(policy, old, &request->customer.prefixes[i], doubt));
		if (!*doubt && request->each && rate_has_bucket(&request->limit.rate))
			doubt_each(old, &request->customer.prefixes[i], doubt);
	}
	return 0;
}
