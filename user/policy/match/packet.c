#include "policy/match/packet.h"

#include "policy/value/prefix.h"

#define NUMBERS_AND_PORTS(ROW)      \
	ROW(SPORT, key.sport, , )   \
	ROW(DPORT, key.dport, , )   \
	ROW(STANDING, standing, , ) \
	LB_NUMBER_FIELDS(ROW)

uint32_t packet_number(const struct lb_packet *packet, enum lb_field field)
{
#define GET(id, member, table, header, ...) \
	case LB_FIELD_##id:                 \
		return packet->member;

	switch (field) {
		NUMBERS_AND_PORTS(GET)
	default:
		return 0;
	}
}

void packet_set_number(struct lb_packet *packet, enum lb_field field, uint32_t number)
{
#define SET(id, member, table, header, ...)                          \
	case LB_FIELD_##id:                                          \
		packet->member = (__typeof__(packet->member))number; \
		break;

	switch (field) {
		NUMBERS_AND_PORTS(SET)
	default:
		break;
	}
}

size_t field_size(enum lb_field field)
{
#define SIZE(id, member, table, header, ...) [LB_FIELD_##id] = sizeof(packet.member),
	const struct lb_packet packet;
	static const size_t sizes[LB_FIELDS] = { NUMBERS_AND_PORTS(SIZE) };

	return sizes[field];
}

struct prefix packet_address(const struct lb_packet *packet, enum lb_field field)
{
	const struct lb_key *key = &packet->key;
	uint8_t length = field == LB_FIELD_SRC ? key->src_length : key->dst_length;

	return prefix_of(field == LB_FIELD_SRC ? &key->src : &key->dst, key->family,
			 packet->unread & 1U << field ? 0 : length ?: prefix_full_length(key->family));
}

enum lb_field field_opposite(enum lb_field field)
{
	_Static_assert((LB_FIELD_SRC ^ LB_FIELD_DST) == 1 && (LB_FIELD_SPORT ^ LB_FIELD_DPORT) == 1,
		       "opposite fields differ in their lowest bit");

	return 1U << field & (LB_ADDRESS_FIELDS | LB_PORT_FIELDS) ? field ^ 1 : field;
}

struct lb_packet packet_with_ends_swapped(const struct lb_packet *packet)
{
	struct lb_packet swapped = *packet;

	swapped.key.src = packet->key.dst;
	swapped.key.dst = packet->key.src;
	swapped.key.src_length = packet->key.dst_length;
	swapped.key.dst_length = packet->key.src_length;
	swapped.key.sport = packet->key.dport;
	swapped.key.dport = packet->key.sport;
	swapped.unread = 0;
	for (enum lb_field field = 0; field < LB_FIELDS; field++)
		if (packet->unread & 1U << field)
			swapped.unread |= 1U << field_opposite(field);
	return swapped;
}
