/* Traffic from a capture: its frames get a steady clock, a direction and their segments. */
#include "policy/units.h"
#include "sim/capture_file.h"
#include "sim/engine.h"
#include "sim/traffic.h"
#include "util/error.h"

#include <linux/if_ether.h>
#include <netinet/in.h>

/* A step back of less than this is packets from several queues, and of more a clock that was set.
 */
#define LONGEST_REORDERING (100 * NS_PER_MS)
/* By then every bucket is empty and every ban is over. */
#define LONGEST_GAP (2 * TIME_LONGEST)

struct capture {
	struct traffic traffic;
	struct capture_options options;
	struct capture_file *file;
	uint64_t stamp; /* the capture's own time when `time` was reached */
	uint64_t time;
};

static struct capture *capture_of(const struct traffic *traffic)
{
	return (struct capture *)traffic;
}

static int capture_start(struct traffic *traffic)
{
	capture_of(traffic)->time = 0;
	return capture_file_start(capture_of(traffic)->file);
}

static int advance_clock(struct capture *capture, uint64_t stamp)
{
	struct traffic_facts *facts = &capture->traffic.facts;

	if (!facts->frames)
		capture->stamp = stamp;
	if (stamp < capture->stamp) {
		facts->steps_back++;
		if (capture->stamp - stamp >= LONGEST_REORDERING)
			capture->stamp = stamp;
		return 0;
	}
	facts->long_gaps += stamp - capture->stamp > LONGEST_GAP;
	capture->time += MIN(stamp - capture->stamp, LONGEST_GAP);
	capture->stamp = stamp;
	if (capture->time > TRAFFIC_LONGEST_SPAN)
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

/* A capture does not record the segment size of a GSO or GRO packet. */
static void split_super_packet(struct capture *capture, struct lb_frame *frame,
			       struct lb_packet *packet)
{
	uint32_t mtu = capture->options.mtu;
	uint32_t headers = (uint32_t)(packet->header_bytes - packet->network_offset);

	if (frame->length <= packet->network_offset + (mtu ?: ETH_DATA_LEN) || packet->unread ||
	    packet->kind == LB_KIND_FRAGMENT)
		return;
	if (!mtu) {
		capture->traffic.facts.oversized += packet->key.proto == IPPROTO_TCP;
	} else if (headers < mtu &&
		   (packet->key.proto == IPPROTO_TCP || packet->key.proto == IPPROTO_UDP)) {
		frame->segment_size = mtu - headers;
		engine_parse(frame, packet);
	}
}

static int capture_next(struct traffic *traffic, struct arrival *arrival)
{
	struct capture *capture = capture_of(traffic);
	struct lb_frame frame;
	uint64_t stamp;
	int status = capture_file_read(capture->file, &frame, &stamp);

	if (status <= 0) {
		traffic->facts.cut_short = capture_file_was_cut(capture->file);
		return status;
	}
	TRY(advance_clock(capture, stamp));
	engine_parse(&frame, &arrival->packet);
	split_super_packet(capture, &frame, &arrival->packet);
	arrival->packet.direction = direction_of(&capture->options, &arrival->packet.key);
	arrival->time = capture->time;
	return 1;
}

static double capture_fraction_read(const struct traffic *traffic)
{
	return capture_file_fraction_read(capture_of(traffic)->file);
}

static void capture_release(struct traffic *traffic)
{
	capture_file_close(&capture_of(traffic)->file);
}

int traffic_from_capture(const char *path, const struct capture_options *options,
			 struct traffic **traffic)
{
	struct capture_file *file;

	TRY(capture_file_open(path, options->repeatable, &file));

	struct capture *capture = allocate(1, sizeof(*capture));

	*capture = (struct capture){
		.traffic = {.start = capture_start,
			    .next = capture_next,
			    .fraction_read = capture_fraction_read,
			    .release = capture_release},
		.options = *options,
		.file = file,
	};
	*traffic = &capture->traffic;
	return 0;
}
