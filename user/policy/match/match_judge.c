#include "policy/match/match_judge.h"

#include <netinet/in.h>

/* Whether it asks for something in a transport header, which a later fragment does not have. */
static bool needs_transport_header(const struct match *match)
{
	uint32_t fields = LB_PORT_FIELDS | lb_fields_in(LB_IN_TCP) | lb_fields_in(LB_IN_ICMP) |
			  LB_INQUIRED_FIELDS;

	FOR_EACH_GIVEN(row, match)
		if (!row->negated && fields & 1U << row->field)
			return true;
	return false;
}

uint32_t match_tested_fields(const struct match *match)
{
	uint32_t fields =
		needs_transport_header(match) ? LB_FIELD_BIT(PROTO) | LB_FIELD_BIT(KIND) : 0;

	FOR_EACH_GIVEN(row, match)
		fields |= 1U << row->field;
	return fields;
}

bool match_sees_ports(const struct match *match, uint8_t proto)
{
	return match_has(match, OPT_PROTO) || proto == IPPROTO_TCP || proto == IPPROTO_UDP;
}

static bool lacks_needed_header(const struct match *match, enum lb_field field,
				const struct lb_packet *packet)
{
	return ((field == LB_FIELD_KIND && packet->kind == LB_KIND_FRAGMENT) ||
		(field == LB_FIELD_PROTO && !match_sees_ports(match, packet->key.proto))) &&
	       needs_transport_header(match);
}

enum match_answer match_judge_field(const struct match *match, enum lb_field field,
				    const struct lb_packet *packet)
{
	enum match_answer least = MATCH_YES;

	FOR_EACH_GIVEN(row, match)
		if (row->field == field) {
			enum match_answer answer = row->syntax->test(row, match, packet);

			least = MIN(least, row->negated ? MATCH_YES - answer : answer);
		}
	return least == MATCH_NO || lacks_needed_header(match, field, packet) ? MATCH_NO : least;
}

static bool has_no_ports(const struct match *match, const struct lb_packet *packet)
{
	return packet->kind == LB_KIND_FRAGMENT || (!(packet->unread & LB_FIELD_BIT(PROTO)) &&
						    !match_sees_ports(match, packet->key.proto));
}

static enum match_answer judge_partly_known(const struct match *match, enum lb_field field,
					    const struct lb_packet *packet)
{
	bool knows_family = ~packet->unread & LB_ADDRESS_FIELDS;
	enum match_answer answer = match_judge_field(match, field, packet);
	struct lb_packet in_other_family = *packet;

	/* If either address is known, so is the family, and that may be enough to rule out the
	 * other. */
	if (1U << field & LB_ADDRESS_FIELDS)
		return knows_family ? answer : MATCH_MAYBE;
	if (packet->unread & 1U << field)
		return MATCH_MAYBE;
	/* This is for --not-dport. With --dport, such a packet fails on its protocol
	 * or its kind. */
	if (1U << field & LB_PORT_FIELDS && has_no_ports(match, packet))
		return MATCH_YES;
	in_other_family.key.family ^= 1;
	return knows_family || match_judge_field(match, field, &in_other_family) == answer
		       ? answer
		       : MATCH_MAYBE;
}

static enum match_answer judge_fields(const struct match *match, const struct lb_packet *packet)
{
	uint32_t tested = match_tested_fields(match);
	enum match_answer least = MATCH_YES;

	for (enum lb_field field = 0; field < LB_FIELDS && least != MATCH_NO; field++) {
		enum match_answer answer =
			tested & 1U << field ? judge_partly_known(match, field, packet) : MATCH_YES;

		least = MIN(least, answer);
	}
	return least;
}

enum match_answer match_judge(const struct match *match, const struct lb_packet *packet)
{
	return packet->direction == match_hook(match) ? judge_fields(match, packet) : MATCH_NO;
}

enum match_answer match_judge_allow(const struct match *match, const struct lb_packet *packet)
{
	struct lb_packet swapped = packet_with_ends_swapped(packet);

	if (match->direction == MATCH_UNSTATED && packet->direction == LB_EGRESS)
		return judge_fields(match, &swapped);
	return match_judge(match, packet);
}
