/* Traffic made up from --arrivals. */
#include "policy/match.h"
#include "policy/units.h"
#include "sim/traffic.h"
#include "util/error.h"

#include <netinet/in.h>
#include <string.h>

#define MOST_PACKETS UINT64_C(1000000000)
#define BLANKS " \t\r\n"

struct counts {
	struct traffic traffic;
	struct lb_packet packet;
	uint64_t interval;
	uint64_t *totals; /* packets up to the end of each interval */
	size_t count;
	size_t at;
};

static struct counts *counts_of(const struct traffic *traffic)
{
	return (struct counts *)traffic;
}

static int counts_start(struct traffic *traffic)
{
	counts_of(traffic)->at = 0;
	return 0;
}

static int counts_next(struct traffic *traffic, struct arrival *arrival)
{
	struct counts *counts = counts_of(traffic);

	while (counts->at < counts->count && counts->totals[counts->at] == traffic->facts.frames)
		counts->at++;
	*arrival = (struct arrival){counts->packet, counts->at * counts->interval};
	return counts->at < counts->count;
}

static double counts_fraction_read(const struct traffic *traffic)
{
	const struct counts *counts = counts_of(traffic);

	return (double)traffic->facts.frames / (double)counts->totals[counts->count - 1];
}

static void counts_release(struct traffic *traffic)
{
	free(counts_of(traffic)->totals);
}

static uint8_t proto_within(const struct match *match, enum lb_family family)
{
	if (!match->has_proto)
		return IPPROTO_UDP;
	if (match->proto == MATCH_PROTO_ICMP)
		return family == LB_IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6;
	return (uint8_t)match->proto;
}

static struct lb_key key_within(const struct match *match)
{
	static const union lb_address sources[LB_FAMILIES] = {{{198, 51, 100, 1}},
							      {{0x20, 0x01, 0x0d, 0xb8, [15] = 1}}};
	static const union lb_address destinations[LB_FAMILIES] = {
		{{192, 0, 2, 2}}, {{0x20, 0x01, 0x0d, 0xb8, [15] = 2}}};
	uint8_t family = match->has_from ? match->from.family : match->to.family;
	struct lb_key key = {
		.src = match->has_from ? match->from.address : sources[family],
		.dst = match->has_to ? match->to.address : destinations[family],
		.proto = proto_within(match, family),
		.family = family,
	};
	bool has_ports =
		!match->fragments && (key.proto == IPPROTO_UDP || key.proto == IPPROTO_TCP);

	key.sport = match->sport.count ? match->sport.ranges[0].first : has_ports ? 1000 : 0;
	key.dport = match->dport.count ? match->dport.ranges[0].first : has_ports ? 53 : 0;
	return key;
}

static struct lb_packet packet_within(const struct match *match, uint32_t size)
{
	return (struct lb_packet){
		.key = key_within(match),
		.segments = 1,
		.bytes = size,
		.segment_bytes = size,
		.vlan = match->vlan,
		.direction = (uint8_t)match_hook(match),
		.kind = match->syn	   ? LB_KIND_SYN
			: match->fragments ? LB_KIND_FRAGMENT
					   : LB_KIND_PLAIN,
		.traffic_class = (uint8_t)(match->dscp << 2),
	};
}

/* Blanks separate numbers too, as in "$(cat FILE)", and the last number may have its comma. */
static int parse_counts(const char *text, struct counts *counts)
{
	uint64_t total = 0;

	counts->totals = allocate(strlen(text) + 1, sizeof(*counts->totals));
	do {
		text += strspn(text, BLANKS);

		size_t length = strcspn(text, "," BLANKS);
		uint64_t count;

		TRY(count_parse("--arrivals", phrase_of("%.*s", (int)length, text).text, 0,
				MOST_PACKETS, &count));
		total += count;
		counts->totals[counts->count++] = total;
		text += length;
		text += strspn(text, BLANKS);
		text += *text == ',';
	} while (text[strspn(text, BLANKS)]);
	if (total > MOST_PACKETS)
		return refuse("--arrivals add up to more than %ju packets; give fewer",
			      (uintmax_t)MOST_PACKETS);
	if (counts->interval > TRAFFIC_LONGEST_SPAN / counts->count)
		return refuse("--arrivals span more than 30 years; give a shorter --interval");
	return 0;
}

int traffic_from_counts(const char *text, uint64_t interval, uint32_t size,
			const struct match *match, struct traffic **traffic)
{
	struct counts *counts = allocate(1, sizeof(*counts));
	AUTO_TRAFFIC struct traffic *made = &counts->traffic;

	*counts = (struct counts){
		.traffic = {.start = counts_start,
			    .next = counts_next,
			    .fraction_read = counts_fraction_read,
			    .release = counts_release},
		.packet = packet_within(match, size),
		.interval = interval,
	};
	TRY(parse_counts(text, counts));
	made->span = counts->count * interval;
	*traffic = TAKE(made);
	return 0;
}
