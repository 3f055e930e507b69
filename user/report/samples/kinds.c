#include "report/samples/kinds.h"

#include "policy/match/match.h"
#include "policy/match/packet.h"
#include "policy/scope.h"
#include "policy/value/prefix.h"
#include "util/error.h"

#include <ctype.h>
#include <netinet/in.h>
#include <string.h>

const struct top_field_row top_fields[TOP_FIELDS] = {
	{"src", LB_FIELD_SRC, OPT_FROM},      {"dst", LB_FIELD_DST, OPT_TO},
	{"proto", LB_FIELD_PROTO, OPT_PROTO}, {"sport", LB_FIELD_SPORT, OPT_SPORT},
	{"dport", LB_FIELD_DPORT, OPT_DPORT}, {"length", LB_FIELD_LENGTH, OPT_LENGTH},
	{"ttl", LB_FIELD_TTL, OPT_TTL},	      {"tcp-flags", LB_FIELD_TCP_FLAGS, OPT_TCP_FLAGS},
};

static int add_field(struct grouping *grouping, const char *item)
{
	enum top_field field = 0;
	struct scope scope;

	while (field < TOP_FIELDS &&
	       (strlen(top_fields[field].name) != strcspn(item, "/") ||
		strncasecmp(item, top_fields[field].name, strcspn(item, "/")) != 0))
		field++;
	if (field == TOP_FIELDS || (field > TOP_DST && strchr(item, '/')))
		return refuse(
			"--by: '%.80s' is none of src, dst, proto, sport, dport, length, ttl and tcp-flags; src and dst take lengths, as in src/24,48",
			item);
	grouping->fields |= 1U << field;
	if (field > TOP_DST)
		return 0;
	TRY(scope_parse(item, &scope));
	memcpy(grouping->lengths[field], field == TOP_SRC ? scope.src_length : scope.dst_length,
	       LB_FAMILIES);
	return 0;
}

int grouping_parse(const char *text, struct grouping *grouping)
{
	*grouping = (struct grouping){0};
	for (const char *rest = text ?: "src"; rest;) {
		struct phrase item = text_next_item(&rest);

		if (rest && isdigit((unsigned char)*rest))
			text_append(item.text, sizeof(item.text), ",%s",
				    text_next_item(&rest).text);
		TRY(add_field(grouping, item.text));
	}
	return 0;
}

static bool packet_has(const struct lb_packet *packet, enum top_field field)
{
	bool has_transport = packet->kind != LB_KIND_FRAGMENT;

	if (packet->unread & 1U << top_fields[field].field)
		return false;
	if (field == TOP_SPORT || field == TOP_DPORT)
		return has_transport && (packet->key.sport || packet->key.dport);
	return field != TOP_TCP_FLAGS || (has_transport && packet->key.proto == IPPROTO_TCP);
}

struct kind kind_of(const struct lb_packet *packet, const struct grouping *grouping)
{
	enum lb_family family = packet->key.family & 1;
	struct kind kind;

	memset(&kind, 0, sizeof(kind));
	for (enum top_field field = 0; field < TOP_FIELDS; field++) {
		if (!(grouping->fields >> field & 1) || !packet_has(packet, field))
			continue;
		kind.present |= 1U << field;
		if (field > TOP_DST) {
			kind.numbers[field] = packet_number(packet, top_fields[field].field);
			continue;
		}

		struct prefix prefix =
			prefix_of(field == TOP_SRC ? &packet->key.src : &packet->key.dst, family,
				  grouping->lengths[field][family]);

		kind.addresses[field].address = prefix.address;
		kind.addresses[field].family = prefix.family;
		kind.addresses[field].length = prefix.length;
	}
	return kind;
}

static int compare_kinds(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct kind));
}

bool kind_equal(const struct kind *one, const struct kind *other)
{
	return compare_kinds(one, other) == 0;
}

static int compare_largest_first(const void *left, const void *right)
{
	const struct kind_row *one = left, *other = right;

	return ORDER(other->packets, one->packets) ?: compare_kinds(left, right);
}

struct kind_row kinds_group(const struct top_samples *samples, const struct grouping *grouping,
			    struct kind_rows *rows)
{
	struct kind_row all = {0};
	size_t kept = 0;

	rows->count = 0;
	for (size_t i = 0; i < samples->count; i++) {
		const struct lb_packet *packet = &samples->items[i].packet;
		double weight = (double)samples->items[i].weight;

		APPEND(rows, (struct kind_row){kind_of(packet, grouping), weight * packet->segments,
					       weight * packet->bytes});
		all.packets += rows->items[i].packets;
		all.bytes += rows->items[i].bytes;
	}
	SORT(rows, compare_kinds);
	for (size_t i = 0; i < rows->count; i++) {
		if (kept && compare_kinds(&rows->items[kept - 1], &rows->items[i]) == 0) {
			rows->items[kept - 1].packets += rows->items[i].packets;
			rows->items[kept - 1].bytes += rows->items[i].bytes;
		} else {
			memmove(&rows->items[kept++], &rows->items[i], sizeof(struct kind_row));
		}
	}
	rows->count = kept;
	SORT(rows, compare_largest_first);
	return all;
}

struct phrase kind_text(const struct kind *kind, enum top_field field, bool exact)
{
	uint32_t number = kind->numbers[field];

	if (field <= TOP_DST)
		return prefix_text(&kind->addresses[field]);
	if (field == TOP_PROTO)
		return proto_describe((uint8_t)number);
	if (field == TOP_TCP_FLAGS)
		return tcp_flags_text(number, !number ? UINT8_MAX
					      : exact ? ~number & (LB_TCP_SYN | LB_TCP_ACK |
								   LB_TCP_RST | LB_TCP_FIN)
						      : 0);
	return phrase_of("%u", number);
}
