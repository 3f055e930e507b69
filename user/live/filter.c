#include "live/filter.h"

#include "policy/match/match.h"
#include "policy/match/match_example.h"
#include "policy/match/match_judge.h"
#include "policy/match/member_name.h"
#include "state/maps/page_maps.h"
#include "state/observe.h"

#include <string.h>

int filter_from_args(const struct args *args, struct filter *filter)
{
	TRY(match_from_args(args, &filter->match));
	filter->match.lists = &filter->source;
	filter->limit = args->value[OPT_NAME];
	return 0;
}

void filter_free(struct filter *filter)
{
	lists_close(&filter->lists);
}

int filter_turn_to(struct filter *filter, struct attachment *attachment)
{
	AUTO_FREE struct lb_policy *image = NULL;

	if (!match_names_list(&filter->match, NULL))
		return 0;
	TRY(observe_image(attachment, &image));
	lists_close(&filter->lists);
	lists_open(&filter->lists, &image->lists, maps_pages(&attachment->maps));
	lists_offer(&filter->lists, &filter->source);
	FOR_EACH_GIVEN(row, &filter->match)
		if (match_list_of(&filter->match, row) &&
		    lists_find(&image->lists, match_list_of(&filter->match, row)) < 0)
			return refuse("%s has no list named '%s'; `lbctl lists` shows them",
				      attachment->name, match_list_of(&filter->match, row));
	return 0;
}

int filter_check_name(const struct filter *filter, const struct snapshot *snapshots, size_t count)
{
	for (size_t i = 0; filter->limit && i < count; i++)
		for (size_t n = 0; n < snapshots[i].limit_count; n++)
			if (strcmp(snapshots[i].limits[n].limit.name, filter->limit) == 0)
				return 0;
	return filter->limit ? refuse("there is no limit named '%.255s'; `lbctl stats` shows them",
				      filter->limit)
			     : 0;
}

bool filter_takes_packet(const struct filter *filter, const struct lb_packet *packet,
			 const struct payload *payload, const char *limit)
{
	struct match match = filter->match;
	struct lb_packet seen = *packet;

	if (filter->limit && (!limit || strcmp(limit, filter->limit) != 0))
		return false;
	if (filter->match.direction == MATCH_UNSTATED)
		seen.direction = LB_INGRESS;
	match.payload = payload;
	return match_judge(&match, &seen) != MATCH_NO;
}

static uint32_t fields_of_scope(unsigned int scope)
{
	return (scope & SCOPE_SRC ? LB_FIELD_BIT(SRC) : 0) |
	       (scope & SCOPE_DST ? LB_FIELD_BIT(DST) : 0) |
	       (scope & SCOPE_PROTO ? LB_FIELD_BIT(PROTO) : 0) |
	       (scope & SCOPE_SPORT ? LB_FIELD_BIT(SPORT) : 0) |
	       (scope & SCOPE_DPORT ? LB_FIELD_BIT(DPORT) : 0);
}

/* Without `dev` in its scope, a zone's bucket is for every member that its limit is on. */
static bool is_on_wanted_member(const struct filter *filter, const struct flow *flow)
{
	const struct match *wanted = &filter->match;

	if (flow->member || !flow->snapshot->is_zone)
		return match_is_on(wanted, flow->member ?: flow->snapshot->name);
	for (size_t i = 0; i < wanted->prefix_count; i++)
		if (wanted->prefixes[i].family == PREFIX_OF_MEMBER &&
		    match_is_on(&flow->limit->limit.match,
				(const char *)wanted->prefixes[i].address.bytes))
			return true;
	return !match_has(wanted, OPT_ON);
}

/* An address must be in the flow's key. For any other field that is not, it is enough that the
 * flow's limit would take a packet of the kind that the filter asks for. */
bool filter_takes_flow(const void *context, const struct flow *flow)
{
	const struct filter *filter = context;
	const struct limit *limit = &flow->limit->limit;

	if (!filter->limit && match_is_empty(&filter->match) && !filter->match.direction)
		return true;

	uint32_t known = fields_of_scope(limit->scope.fields);
	uint32_t elsewhere = match_tested_fields(&filter->match) & ~known;
	struct lb_packet packet = {.key = flow->key,
				   .unread = LB_ALL_FIELDS & ~known,
				   .direction = (uint8_t)match_hook(&limit->match)};

	packet.key.family &= 1;
	if (!is_on_wanted_member(filter, flow))
		return false;
	if (elsewhere & LB_ADDRESS_FIELDS ||
	    !filter_takes_packet(filter, &packet, NULL, limit->name))
		return false;
	if (!elsewhere || !match_find_example(&filter->match, &packet))
		return true;
	/* A port alone implies TCP or UDP, and the example has only one of them. */
	if (!match_has(&filter->match, OPT_PROTO))
		elsewhere &= ~LB_FIELD_BIT(PROTO);
	packet.unread = LB_ALL_FIELDS & ~elsewhere;
	packet.direction = (uint8_t)match_hook(&limit->match);
	return match_judge(&limit->match, &packet) != MATCH_NO;
}
