/* A match tests each field by itself, so the fields are compared one at a time. An answer can
 * change only at the edge of a range or a prefix, so those are the only values to try. */
#include "policy/match/match_cover.h"

#include "policy/match/match.h"
#include "policy/match/match_judge.h"

/* A search for a value that `inner` accepts and `outer`, if there is one, does not. */
struct search {
	const struct match *inner, *outer;
	bool as_reply; /* `outer` sees the packet with its ends swapped */
	const struct ends *ends;
	enum lb_field field;
};

struct ends ends_of_family(enum lb_family family)
{
	return (struct ends){{{.family = (uint8_t)family}, {.family = (uint8_t)family}}};
}

struct ends ends_with(enum lb_field end, const struct prefix *prefix)
{
	struct ends ends = ends_of_family(prefix->family);

	ends.of[end] = *prefix;
	return ends;
}

void match_end_prefixes(const struct match *match, enum lb_field end, struct prefix_list *list)
{
	list->count = 0;
	FOR_EACH_GIVEN(row, match) {
		const union match_value *value = MATCH_VALUE(match, row);

		for (size_t i = 0; row->field == end && !row->negated && i < value->addresses.count;
		     i++)
			list->prefixes[list->count++] = match->prefixes[value->addresses.first + i];
	}
	if (list->count)
		return;
	list->prefixes[list->count++] = (struct prefix){.family = LB_IPV4};
	list->prefixes[list->count++] = (struct prefix){.family = LB_IPV6};
}

static bool is_found(const struct search *search, struct lb_packet packet)
{
	enum lb_field field = search->field;

	packet.key.family = search->ends->of->family;
	packet.direction = (uint8_t)match_hook(search->inner);
	if (match_judge_field(search->inner, field, &packet) == MATCH_NO)
		return false;
	if (search->as_reply) {
		packet = packet_with_ends_swapped(&packet);
		field = field_opposite(field);
	}
	return !search->outer || match_judge_field(search->outer, field, &packet) != MATCH_YES;
}

static bool try_address(const struct search *search, union lb_address address)
{
	const struct prefix *end = &search->ends->of[search->field];
	struct prefix whole = prefix_of(&address, end->family, prefix_full_length(end->family));

	return prefix_covers(end, &whole) &&
	       is_found(search, (struct lb_packet){.key = {.src = address, .dst = address}});
}

static bool try_number(const struct search *search, uint32_t number)
{
	struct lb_packet packet = {0};

	packet_set_number(&packet, search->field, number);
	return is_found(search, packet);
}

static bool try_prefix_edges(const struct search *search, const struct match *match)
{
	for (size_t i = 0; match && i < match->prefix_count; i++)
		if (try_address(search, match->prefixes[i].address) ||
		    try_address(search, prefix_address_after(&match->prefixes[i])))
			return true;
	return false;
}

static bool try_number_edges(const struct search *search, const struct match *match)
{
	FOR_EACH_GIVEN(row, match) {
		const union match_value *value = MATCH_VALUE(match, row);

		for (size_t i = 0; row->syntax == &syntax_ranges && i < value->ranges.count; i++)
			if (try_number(search, value->ranges.items[i].first) ||
			    try_number(search, value->ranges.items[i].last + 1U))
				return true;
		if (row->syntax->test == match_test_masked &&
		    (try_number(search, value->masked.bits) ||
		     try_number(search, value->masked.bits | ~value->masked.mask)))
			return true;
	}
	return false;
}

static bool find_value(const struct search *search)
{
	if (1U << search->field & LB_ADDRESS_FIELDS)
		return try_address(search, search->ends->of[search->field].address) ||
		       try_prefix_edges(search, search->inner) ||
		       try_prefix_edges(search, search->outer);
	if (field_size(search->field) > 1)
		return try_number(search, 0) || try_number(search, UINT32_MAX) ||
		       try_number_edges(search, search->inner) ||
		       (search->outer && try_number_edges(search, search->outer));
	for (uint32_t number = 0; number <= UINT8_MAX; number++)
		if (try_number(search, number))
			return true;
	return false;
}

bool match_meets(const struct match *match, const struct ends *ends)
{
	uint32_t tested = match_tested_fields(match);

	for (enum lb_field field = 0; field < LB_FIELDS; field++)
		if (tested & 1U << field &&
		    !find_value(&(struct search){.inner = match, .ends = ends, .field = field}))
			return false;
	return true;
}

static bool covers_between(const struct match *outer, const struct match *inner, bool as_reply,
			   const struct ends *ends)
{
	uint32_t tested = match_tested_fields(outer);

	for (enum lb_field field = 0; field < LB_FIELDS; field++)
		if (tested & 1U << field &&
		    find_value(&(struct search){inner, outer, as_reply, ends,
						as_reply ? field_opposite(field) : field}))
			return !match_meets(inner, ends);
	return true;
}

bool match_covers(const struct match *outer, const struct match *inner)
{
	const struct ends ipv4 = ends_of_family(LB_IPV4), ipv6 = ends_of_family(LB_IPV6);

	if (match_hook(outer) != match_hook(inner))
		return false;
	if (match_names_list(outer, NULL))
		return match_equal(outer, inner);
	return covers_between(outer, inner, false, &ipv4) &&
	       covers_between(outer, inner, false, &ipv6);
}

bool match_allow_covers(const struct match *allow, const struct match *inner,
			const struct ends *ends)
{
	bool as_reply = allow->direction == MATCH_UNSTATED && match_hook(inner) == LB_EGRESS;

	if (!as_reply && match_hook(allow) != match_hook(inner))
		return false;
	if (!as_reply && match_names_list(allow, NULL))
		return match_equal(allow, inner);
	return covers_between(allow, inner, as_reply, ends);
}
