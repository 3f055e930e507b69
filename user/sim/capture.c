/* Traffic from a capture: its frames get a steady clock, a direction and their segments. */
#include "policy/value/units.h"
#include "sim/capture_file.h"
#include "sim/engine.h"
#include "sim/sorter.h"
#include "util/error.h"

#include <linux/if_ether.h>
#include <netinet/in.h>
#include <string.h>

/* Packets from several interfaces or queues may be out of order by up to this much. A longer step
 * back means that the clock was set. */
#define LONGEST_REORDERING (10 * NS_PER_SECOND)
/* By then every bucket is empty and every ban is over. */
#define LONGEST_GAP (2 * TIME_LONGEST)

struct capture {
	struct traffic traffic;
	struct capture_options options;
	struct capture_file *file;
	struct sorter sorter;
	bool ended;

	/* Times here start at LONGEST_REORDERING, so that those of earlier packets
	 * are not negative. */
	uint64_t latest_read, latest_stamp; /* one moment, by our clock and by the capture's */
	uint64_t first_given, last_given;   /* 0 before the first */
};

static struct capture *capture_of(const struct traffic *traffic)
{
	return (struct capture *)traffic;
}

static int capture_start(struct traffic *traffic)
{
	struct capture *capture = capture_of(traffic);

	sorter_free(&capture->sorter);
	capture->ended = false;
	capture->latest_read = LONGEST_REORDERING;
	capture->first_given = capture->last_given = 0;
	return capture_file_start(capture->file);
}

static int read_clock(struct capture *capture, uint64_t stamp, uint64_t *time)
{
	struct traffic_facts *facts = &capture->traffic.facts;

	if (!facts->frames)
		capture->latest_stamp = stamp;
	if (stamp < capture->latest_stamp) {
		facts->steps_back++;
		if (capture->latest_stamp - stamp >= LONGEST_REORDERING) {
			facts->unsorted++;
			capture->latest_stamp = stamp;
		}
		*time = capture->latest_read - (capture->latest_stamp - stamp);
		return 0;
	}
	facts->long_gaps += stamp - capture->latest_stamp > LONGEST_GAP;
	capture->latest_read += MIN(stamp - capture->latest_stamp, LONGEST_GAP);
	capture->latest_stamp = stamp;
	*time = capture->latest_read;
	if (*time > TRAFFIC_LONGEST_SPAN)
		return refuse(
			"the capture's timestamps span more than 30 years; sort them with `reordercap`");
	return 0;
}

static uint8_t direction_of(const struct capture_options *options, const struct lb_key *key)
{
	for (size_t i = 0; i < options->local.count; i++) {
		struct prefix source =
			prefix_of(&key->src, key->family, prefix_full_length(key->family));

		if (prefix_covers(&options->local.prefixes[i], &source))
			return LB_EGRESS;
	}
	return (uint8_t)options->direction;
}

/* The bytes that each segment would repeat, or 0 for a protocol that has no super-packets. */
static uint32_t repeated_headers(struct lb_frame frame, const struct lb_packet *whole)
{
	struct lb_packet split;

	/* The parser looks inside a tunnel only if the packet has segments. */
	frame.segments = 2;
	frame.segment_size = 1;
	engine_parse(&frame, &split);
	if (whole->key.proto != IPPROTO_TCP && whole->key.proto != IPPROTO_UDP &&
	    split.header_bytes == whole->header_bytes)
		return 0;
	return split.header_bytes;
}

/* A capture does not record the segment size of a GSO or GRO packet. */
static void split_super_packet(struct capture *capture, struct lb_frame *frame,
			       struct lb_packet *packet)
{
	uint32_t mtu = capture->options.mtu;

	if (frame->length <= packet->network_offset + (mtu ?: ETH_DATA_LEN) || packet->unread ||
	    packet->kind == LB_KIND_FRAGMENT)
		return;
	if (!mtu) {
		capture->traffic.facts.oversized += packet->key.proto == IPPROTO_TCP;
		return;
	}

	uint32_t headers = repeated_headers(*frame, packet);

	if (headers && headers < packet->network_offset + mtu) {
		frame->segment_size = packet->network_offset + mtu - headers;
		frame->segments = howmany(frame->length - headers, frame->segment_size);
		engine_parse(frame, packet);
	}
}

static bool is_cut_within(const struct lb_matcher *matcher, struct payload payload)
{
	for (size_t i = 0; i < matcher->payload_count; i++) {
		const struct lb_payload *wanted = &matcher->payloads[i].payload;
		size_t end = (size_t)wanted->offset + wanted->size;

		if (end > payload.known && end <= payload.size)
			return true;
	}
	return false;
}

static void try_payloads(struct traffic *traffic, const struct lb_frame *frame,
			 struct lb_packet *packet)
{
	const struct lb_policy *image = traffic->image;

	if (!image || !(image->inquiries & LB_FIELD_BIT(PAYLOAD)))
		return;

	struct payload payload =
		engine_payload(packet, frame->data, (size_t)(frame->end - frame->data));

	engine_try_payloads(image, frame, packet);
	traffic->facts.cut_payloads += is_cut_within(&image->limit_matcher, payload) ||
				       is_cut_within(&image->allow_matcher, payload);
}

/* Where a capture's format has lost the two addresses, link_types.c leaves them zero. */
static int check_macs(const struct traffic *traffic, const struct lb_frame *frame)
{
	static const uint8_t none[2 * ETH_ALEN];

	if (traffic->image && traffic->image->per_mac &&
	    (!frame->has_ethernet ||
	     memcmp(frame->data, none, MIN((size_t)(frame->end - frame->data), sizeof(none))) == 0))
		return refuse(
			"the scope mac needs Ethernet addresses, and the capture has frames without them; capture on one Ethernet interface, and not on `any`");
	return 0;
}

static int read_into_sorter(struct capture *capture)
{
	struct arrival arrival;
	struct lb_frame frame;
	uint64_t stamp;
	int status = capture_file_read(capture->file, &frame, &stamp);

	if (status <= 0) {
		capture->ended = true;
		capture_file_add_facts(capture->file, &capture->traffic.facts);
		return status;
	}
	TRY(read_clock(capture, stamp, &arrival.time));
	TRY(check_macs(&capture->traffic, &frame));
	engine_parse(&frame, &arrival.packet);
	try_payloads(&capture->traffic, &frame, &arrival.packet);

	const struct lb_packet whole = arrival.packet;

	split_super_packet(capture, &frame, &arrival.packet);
	memcpy(arrival.packet.payload_hits, whole.payload_hits, sizeof(whole.payload_hits));
	engine_set_direction(frame, direction_of(&capture->options, &arrival.packet.key),
			     &arrival.packet);
	sorter_add(&capture->sorter, &arrival);
	traffic_count_frame(&capture->traffic);
	arrival.time -= MIN(arrival.time, LONGEST_REORDERING);
	if (capture->options.observe)
		capture->options.observe(capture->options.observer, &frame, &arrival);
	return 0;
}

static int capture_next(struct traffic *traffic, struct arrival *arrival)
{
	struct capture *capture = capture_of(traffic);

	while (!capture->ended && sorter_count(&capture->sorter) < SORTER_WINDOW)
		TRY(read_into_sorter(capture));
	if (!sorter_count(&capture->sorter))
		return 0;
	sorter_take_earliest(&capture->sorter, arrival);
	traffic->facts.unsorted += arrival->time < capture->last_given;
	capture->first_given = capture->first_given ?: arrival->time;
	capture->last_given = MAX(capture->last_given, arrival->time);
	arrival->time = capture->last_given - capture->first_given;
	return 1;
}

static double capture_fraction_read(const struct traffic *traffic)
{
	return capture_file_fraction_read(capture_of(traffic)->file);
}

static void capture_release(struct traffic *traffic)
{
	sorter_free(&capture_of(traffic)->sorter);
	capture_file_close(&capture_of(traffic)->file);
}

int traffic_from_capture(const char *path, const struct capture_options *options,
			 struct traffic **traffic)
{
	struct capture_file *file;

	TRY(capture_file_open(path, options->repeatable, &file));

	struct capture *capture = allocate(1, sizeof(*capture));

	*capture = (struct capture){
		.traffic = {.shows_handshakes = true,
			    .start = capture_start,
			    .next = capture_next,
			    .fraction_read = capture_fraction_read,
			    .release = capture_release},
		.options = *options,
		.file = file,
	};
	*traffic = &capture->traffic;
	return 0;
}
