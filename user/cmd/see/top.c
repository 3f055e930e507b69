#include "report/samples/top.h"
#include "cmd/common/command.h"
#include "live/filter.h"
#include "live/sampler.h"
#include "live/watch.h"
#include "policy/match/match.h"
#include "policy/value/units.h"
#include "sim/engine.h"
#include "sim/traffic.h"
#include "state/members.h"
#include "util/process.h"

#include <string.h>

#define MOST_SAMPLES (1U << 16)
#define DEFAULT_ROWS 10

struct viewer {
	struct top top;
	struct filter filter;
	const char *dev;
	uint64_t time;	   /* for which it samples */
	uint64_t thinning; /* one sample in so many is kept */
};

static void viewer_free(struct viewer *viewer)
{
	free(viewer->top.samples.items);
	filter_free(&viewer->filter);
}

/* At MOST_SAMPLES, a random half is dropped and the weights of the rest are doubled. From then on
 * half as many new samples are kept, so memory stays bounded. */
static void keep(struct viewer *viewer, struct lb_top_sample sample)
{
	struct top_samples *samples = &viewer->top.samples;
	const struct payload payload =
		engine_payload(&sample.packet, sample.frame, sample.captured);

	if (sample.packet.direction != viewer->top.direction || sample.packet.exempt ||
	    !filter_takes_packet(&viewer->filter, &sample.packet, &payload, NULL) ||
	    (uint64_t)random() % viewer->thinning)
		return;
	sample.weight *= viewer->thinning;
	APPEND(samples, sample);
	if (samples->count < MOST_SAMPLES)
		return;
	samples->count /= 2;
	viewer->thinning *= 2;
	for (size_t i = 0; i < samples->count; i++) {
		samples->items[i] = samples->items[2 * i + (size_t)random() % 2];
		samples->items[i].weight *= 2;
	}
}

static int listen_to(struct viewer *viewer, struct attachment *attachment)
{
	AUTO_GROWING struct members members = {0};
	AUTO_GROWING struct top_samples fresh = {0};
	struct sampler sampler;

	if (match_has(&viewer->filter.match, OPT_ON))
		TRY(members_read(attachment, &members));
	TRY(sampler_start(&sampler, attachment));

	uint64_t start = kernel_clock_ns(), now = start;

	while (now - start < viewer->time && !stop_requested()) {
		stop_nap(SAMPLER_INTERVAL);
		now = kernel_clock_ns();
		fresh.count = 0;
		TRY(sampler_read(&sampler, attachment, &fresh));
		for (size_t i = 0; i < fresh.count; i++) {
			const struct zone_member *member =
				members_at_index(&members, (int)fresh.items[i].packet.ifindex);

			viewer->filter.match.member = member ? member->name : attachment->name;
			keep(viewer, fresh.items[i]);
		}
	}
	viewer->top.scale =
		(double)NS_PER_SECOND / (double)MAX(now - start, 1) * sampler_loss_factor(&sampler);
	return 0;
}

static int update(void *context)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	struct viewer *viewer = context;

	viewer->top.samples.count = 0;
	viewer->thinning = 1;
	TRY(attachment_open_one(viewer->dev, &attachment));
	TRY(attachment_need_hook(attachment, viewer->top.direction));
	TRY(filter_turn_to(&viewer->filter, attachment));
	return listen_to(viewer, attachment);
}

static void keep_frame(void *context, const struct lb_frame *frame, const struct arrival *arrival)
{
	struct viewer *viewer = context;
	struct lb_top_sample sample = {
		.weight = 1,
		.captured = (uint16_t)MIN(frame->end - frame->data, LB_TOP_FRAME_BYTES),
		.packet = arrival->packet};

	memcpy(sample.frame, frame->data, sample.captured);
	if (arrival->time <= viewer->time)
		keep(viewer, sample);
}

static int read_capture(struct viewer *viewer, const char *path)
{
	const struct capture_options options = {
		.direction = viewer->top.direction, .observe = keep_frame, .observer = viewer};
	AUTO_TRAFFIC struct traffic *traffic = NULL;
	struct arrival arrival;
	uint64_t end = 0;
	int status;

	if (match_names_list(&viewer->filter.match, NULL))
		return refuse("a capture has no lists; give the addresses themselves");
	if (match_has(&viewer->filter.match, OPT_ON))
		return refuse("a capture does not name its interface; leave out --on");
	if (match_has(&viewer->filter.match, OPT_UNSOLICITED))
		return refuse(
			"a capture does not show the host's sockets; leave out --unsolicited");
	viewer->thinning = 1;
	TRY(traffic_from_capture(path, &options, &traffic));
	TRY(traffic_start(traffic, "reading"));
	while ((status = traffic_next(traffic, &arrival)) > 0 && arrival.time <= viewer->time)
		end = arrival.time;
	traffic_clear_progress(traffic);
	viewer->top.scale = end ? (double)NS_PER_SECOND / (double)end : 1;
	return status;
}

static void print(void *context, const struct output *output)
{
	top_print(&((struct viewer *)context)->top, output);
}

static int read_options(const struct args *args, struct viewer *viewer, struct watch *watch)
{
	TRY(args_exclude(args, OPT_PCAP, OPT_WATCH));
	TRY(args_exclude(args, OPT_PCAP, OPT_DEV));
	TRY(args_exclude(args, OPT_TIME, OPT_INTERVAL));
	TRY(watch_from_args(args, watch));
	TRY(grouping_parse(args->value[OPT_BY], &viewer->top.grouping));
	TRY(filter_from_args(args, &viewer->filter));
	TRY(watch_read_top(args, DEFAULT_ROWS, &viewer->top.most_rows));
	viewer->top.direction = match_hook(&viewer->filter.match);
	viewer->dev = args->value[OPT_DEV];
	viewer->time = args->value[OPT_PCAP] ? UINT64_MAX : watch->interval;
	TRY(option_time(args, OPT_TIME, 10 * SAMPLER_INTERVAL, TIME_LONGEST, &viewer->time));
	watch->interval = viewer->time;
	return 0;
}

static int run(const struct args *args)
{
	static const struct view view = {"lbctl top", update, print, .listens = true};
	CLEANUP(viewer_free) struct viewer viewer = {0};
	struct watch watch;

	TRY(read_options(args, &viewer, &watch));
	if (args->value[OPT_WATCH])
		return watch_run(&watch, &view, &viewer);
	TRY(args->value[OPT_PCAP] ? read_capture(&viewer, args->value[OPT_PCAP]) : update(&viewer));
	watch_print_once(&watch, &view, &viewer);
	return 0;
}

const struct command command_top = {
	.name = "top",
	.summary = "show what is arriving now, and suggest a limit for a flood",
	.usage = "[--by FIELD,...] [MATCH...] [--time TIME] [--top N|all]\n"
		 "[--watch [--count N] | --pcap FILE] [--json]",
	.details =
		"It needs no limit, and sees packets before they are dropped. The fields are src, dst,\n"
		"proto, sport, dport, length, ttl and tcp-flags; src and dst take lengths.",
	.example = "lbctl top\nlbctl top --by src/24,48,dport --proto udp",
	.options = OPTION(BY) | OPTION(TIME) | OPTION(TOP) | OPTION(PCAP) | OPTIONS_MATCH |
		   OPTIONS_WATCH | OPTION(JSON) | OPTION(DEV),
	.option_help = {[OPT_BY] = "the fields to group by (default: src)"},
	.run = run,
};
