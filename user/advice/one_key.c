/* A limit whose key can have only one value has one bucket, whatever its scope seems to promise. */
#include "advice/advice.h"

#include "policy/match/match.h"
#include "policy/match/match_cover.h"
#include "policy/match/packet.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/units.h"

#include <string.h>

#define SCOPE_ADDRESSES (SCOPE_SRC | SCOPE_DST)

static uint8_t scope_field_of(enum lb_field end)
{
	return end == LB_FIELD_SRC ? SCOPE_SRC : SCOPE_DST;
}

static bool has_one_port(const struct match *match, enum option_id option)
{
	const struct ranges *ports = &match->values[option - OPT_FIRST_MATCH].ranges;

	return match_has(match, option) && ports->count == 1 &&
	       ports->items->first == ports->items->last;
}

/* The fields of the scope but for its addresses, which the match does not pin to one value. */
static uint8_t other_fields_that_vary(const struct limit *limit)
{
	const struct match *match = &limit->match;
	unsigned pinned = SCOPE_ADDRESSES | (match_has(match, OPT_PROTO) ? SCOPE_PROTO : 0) |
			  (has_one_port(match, OPT_SPORT) ? SCOPE_SPORT : 0) |
			  (has_one_port(match, OPT_DPORT) ? SCOPE_DPORT : 0);

	return limit->scope.fields & (uint8_t)~pinned;
}

static bool falls_in_one_key(const struct limit *limit, enum lb_field end,
			     const struct prefix_list *list, enum lb_family family)
{
	const uint8_t length = scope_length(&limit->scope, end, family);
	struct prefix key = {0};
	size_t seen = 0;

	for (const struct prefix *each = list->prefixes; each < list->prefixes + list->count;
	     each++) {
		if (each->family != family)
			continue;
		if (!seen++)
			key = prefix_of(&each->address, family, length);
		if (each->length < length || !prefix_covers(&key, each))
			return false;
	}
	return true;
}

static bool is_pinned(const struct limit *limit, enum lb_field end, const struct prefix_list *list)
{
	return list->count && falls_in_one_key(limit, end, list, LB_IPV4) &&
	       falls_in_one_key(limit, end, list, LB_IPV6);
}

/* The same limit, with a bucket for each of those at the far end. */
static struct limit by_far_end(const struct limit *limit)
{
	struct limit meant = *limit;

	scope_parse(local_end(limit) == LB_FIELD_DST ? "src" : "dst", &meant.scope);
	return meant;
}

/* Returns whether it warned. A scope that is wider than all that the match has of one family gives
 * that family one bucket, even if the other family has many. */
static bool check_wide_scope(struct adviser *adviser, const struct limit *limit, enum lb_field end)
{
	struct limit meant = *limit;
	const struct prefix *crowded = NULL;
	struct prefix_list list;

	match_end_prefixes(&limit->match, end, &list);
	for (const struct prefix *each = list.prefixes; each < list.prefixes + list.count; each++) {
		bool has_several = each->length < prefix_full_length(each->family) ||
				   (each > list.prefixes && each[-1].family == each->family);

		if (has_several && falls_in_one_key(limit, end, &list, each->family)) {
			scope_split_by_address(&meant.scope, end, each->family);
			crowded = each;
		}
	}
	if (crowded)
		advise_instead(adviser, limit,
			       phrase_of("has one bucket for all the %s addresses that it matches",
					 crowded->family == LB_IPV4 ? "IPv4" : "IPv6")
				       .text,
			       meant);
	return crowded;
}

static void advise_inner_interface(struct adviser *adviser, const struct limit *limit)
{
	struct limit meant = *limit;
	struct statement line;

	meant.match.direction =
		limit->match.direction == MATCH_EGRESS ? MATCH_UNSTATED : MATCH_EGRESS;
	if (limit_has_canonical_name(limit))
		*meant.name = '\0';
	limit_format(&meant, line.text);
	advise(adviser,
	       "limit '%s' has one bucket for all of IPv4, since behind NAT every packet here has this machine's address; on %s, you may mean: %s",
	       limit->name, adviser->place.inner, line.text);
}

/* The scope's only field that could vary is the address at this machine's end. */
static void check_local_end(struct adviser *adviser, const struct limit *limit)
{
	const struct own_addresses *own = &adviser->own;
	const struct place *place = &adviser->place;
	const enum lb_field end = local_end(limit);
	const struct ends ipv4 = ends_of_family(LB_IPV4);
	struct prefix_list list, mine = {0};
	bool is_only_mine = true;

	match_end_prefixes(&limit->match, end, &list);
	for (size_t i = 0; i < own->count && mine.count < PREFIX_LIST_MAX; i++)
		mine.prefixes[mine.count++] = own->items[i].address;
	for (size_t i = 0; i < list.count; i++) {
		size_t at = 0;

		while (at < mine.count && prefix_compare(&list.prefixes[i], &mine.prefixes[at]))
			at++;
		is_only_mine &= at < mine.count;
	}
	if ((is_only_mine && is_pinned(limit, end, &list)) ||
	    (place->is_end_host && is_pinned(limit, end, &mine)))
		advise_instead(
			adviser, limit,
			"has one bucket for all, since its key is this machine's own address",
			by_far_end(limit));
	else if (*place->inner && match_meets(&limit->match, &ipv4) &&
		 falls_in_one_key(limit, end, &mine, LB_IPV4))
		advise_inner_interface(adviser, limit);
}

/* A match that names one host at the far end says what it does, and draws no warning. */
void check_key(struct adviser *adviser, const struct limit *limit)
{
	const uint8_t addresses = limit->scope.fields & SCOPE_ADDRESSES;
	const enum lb_field local = local_end(limit), far = field_opposite(local);

	if (!limit->scope.fields || !rate_has_bucket(&limit->rate) || other_fields_that_vary(limit))
		return;
	if (!addresses)
		advise_instead(adviser, limit,
			       "has one bucket for all, since its match leaves its key one value",
			       by_far_end(limit));
	else if (addresses == scope_field_of(far))
		check_wide_scope(adviser, limit, far);
	else if (addresses == scope_field_of(local) && !check_wide_scope(adviser, limit, local))
		check_local_end(adviser, limit);
}
