/* Traffic made up from --arrivals. */
#include "policy/match/match_example.h"
#include "policy/match/match_table.h"
#include "policy/value/units.h"
#include "sim/engine.h"
#include "sim/traffic.h"
#include "util/error.h"

#include <linux/if_ether.h>
#include <string.h>

#define MOST_PACKETS UINT64_C(1000000000)
#define BLANKS " \t\r\n"

struct counts {
	struct traffic traffic;
	struct lb_packet packet;
	struct lb_payload payload; /* of no size, if the match has none */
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
	struct counts *counts = counts_of(traffic);
	const struct lb_payload *payload = &counts->payload;
	size_t size = (size_t)payload->offset + payload->size;
	AUTO_FREE uint8_t *bytes = allocate(size + 1, 1);
	/* The payload alone, with zeroes before the bytes that the match asks for. */
	struct lb_packet bare = {.key.proto = counts->packet.key.proto, .length = (uint16_t)size};

	counts->at = 0;
	memcpy(bytes + payload->offset, payload->bytes, payload->size);
	if (traffic->image)
		engine_try_payloads(traffic->image,
				    &(struct lb_frame){.data = bytes, .end = bytes + size}, &bare);
	memcpy(counts->packet.payload_hits, bare.payload_hits, sizeof(bare.payload_hits));
	return 0;
}

static int counts_next(struct traffic *traffic, struct arrival *arrival)
{
	struct counts *counts = counts_of(traffic);

	while (counts->at < counts->count && counts->totals[counts->at] == traffic->facts.frames)
		counts->at++;
	if (counts->at == counts->count)
		return 0;
	*arrival = (struct arrival){counts->packet, counts->at * counts->interval};
	traffic_count_frame(traffic);
	return 1;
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

static struct lb_packet packet_within(const struct match *match, uint32_t size)
{
	struct lb_packet packet = {
		.segments = 1,
		.bytes = size,
		.segment_bytes = size,
		.length = (uint16_t)MIN(MAX(size, ETH_HLEN) - ETH_HLEN, UINT16_MAX),
	};

	match_find_example(match, &packet);
	return packet;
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
		.payload = *match_payload(match),
		.interval = interval,
	};
	TRY(parse_counts(text, counts));
	made->span = counts->count * interval;
	*traffic = TAKE(made);
	return 0;
}
