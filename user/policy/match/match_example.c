#include "policy/match/match_example.h"

#include "policy/match/match_judge.h"
#include "policy/value/prefix.h"

#include <netinet/in.h>

static const struct lb_key usual_keys[LB_FAMILIES] = {
	{.src = {{198, 51, 100, 1}}, .dst = {{192, 0, 2, 2}}, .family = LB_IPV4},
	{.src = {{0x20, 0x01, 0x0d, 0xb8, [15] = 1}},
	 .dst = {{0x20, 0x01, 0x0d, 0xb8, [15] = 2}},
	 .family = LB_IPV6},
};

#define USUAL_SPORT 1000
#define USUAL_DPORT 53
#define USUAL_TTL 64

static bool accepts(const struct match *match, enum lb_field field, const struct lb_packet *packet)
{
	return match_judge_field(match, field, packet) != MATCH_NO;
}

/* The lowest address that is accepted lies at an edge of a prefix, unless it is zero. */
static bool find_address(const struct match *match, enum lb_field field, struct lb_packet *packet)
{
	union lb_address *address = field == LB_FIELD_SRC ? &packet->key.src : &packet->key.dst;

	if (!match_has(match, field == LB_FIELD_SRC ? OPT_FROM : OPT_TO) &&
	    accepts(match, field, packet))
		return true;
	FOR_EACH_GIVEN(row, match)
		for (size_t i = 0;
		     row->field == field && i < MATCH_VALUE(match, row)->addresses.count; i++) {
			const struct prefix *prefix =
				&match->prefixes[MATCH_VALUE(match, row)->addresses.first + i];

			*address = row->negated ? prefix_address_after(prefix) : prefix->address;
			if (prefix->family == packet->key.family && accepts(match, field, packet))
				return true;
		}
	*address = (union lb_address){0};
	return accepts(match, field, packet);
}

/* Where the search begins: at the lowest value that the match names, or else at the usual one. */
static uint32_t first_guess(const struct match *match, enum lb_field field,
			    const struct lb_packet *packet)
{
	FOR_EACH_GIVEN(row, match) {
		if (row->field != field || row->negated)
			continue;
		if (row->syntax == &syntax_ranges)
			return MATCH_VALUE(match, row)->ranges.items[0].first;
		if (row->syntax->test == match_test_masked)
			return MATCH_VALUE(match, row)->masked.bits;
	}
	return packet_number(packet, field);
}

static bool find_number(const struct match *match, enum lb_field field, struct lb_packet *packet)
{
	uint32_t guess = first_guess(match, field, packet);

	for (uint32_t step = 0; step <= (field_size(field) == 1 ? UINT8_MAX : UINT16_MAX); step++) {
		packet_set_number(packet, field, guess + step);
		if (accepts(match, field, packet))
			return true;
	}
	return false;
}

static bool find_in_family(const struct match *match, enum lb_family family,
			   struct lb_packet *packet)
{
	uint32_t tested = match_tested_fields(match);

	packet->key = usual_keys[family];
	packet->key.proto = IPPROTO_UDP;
	for (enum lb_field field = 0; field < LB_FIELDS; field++)
		if (tested & 1U << field &&
		    !(1U << field & LB_ADDRESS_FIELDS ? find_address : find_number)(match, field,
										    packet))
			return false;
	if (packet->kind != LB_KIND_FRAGMENT &&
	    (packet->key.proto == IPPROTO_UDP || packet->key.proto == IPPROTO_TCP)) {
		packet->key.sport = tested & LB_FIELD_BIT(SPORT) ? packet->key.sport : USUAL_SPORT;
		packet->key.dport = tested & LB_FIELD_BIT(DPORT) ? packet->key.dport : USUAL_DPORT;
	}
	if (packet->tcp_flags & LB_TCP_SYN)
		packet->kind = packet->tcp_flags & LB_TCP_ACK ? LB_KIND_SYN_ACK : LB_KIND_SYN;
	return true;
}

bool match_find_example(const struct match *match, struct lb_packet *packet)
{
	packet->direction = (uint8_t)match_hook(match);
	packet->ttl = USUAL_TTL;
	return find_in_family(match, LB_IPV4, packet) || find_in_family(match, LB_IPV6, packet);
}
