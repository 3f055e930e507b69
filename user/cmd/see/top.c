#include "report/samples/top.h"
#include "cmd/common/command.h"
#include "live/filter.h"
#include "live/sampler.h"
#include "live/watch.h"
#include "policy/match/match.h"
#include "policy/value/units.h"
#include "report/format/grid.h"
#include "sim/engine.h"
#include "sim/traffic.h"
#include "state/members.h"
#include "util/base.h"
#include "util/process.h"

#include <string.h>

#define MOST_SAMPLES (1U << 16)
#define DEFAULT_ROWS 10

struct state {
	struct top top;
	struct filter filter;
	const char *dev;
	uint64_t time;	   /* of one look */
	uint64_t thinning; /* one sample in so many is kept */
};

static void state_free(struct state *state)
{
	free(state->top.samples.items);
	filter_free(&state->filter);
}

/* So that memory stays bounded, a full store is halved at random, and later samples are thinned. */
static void keep(struct state *state, struct lb_top_sample sample)
{
	struct top_samples *samples = &state->top.samples;
	const struct payload payload =
		engine_payload(&sample.packet, sample.frame, sample.captured);

	if (sample.packet.direction != state->top.direction || sample.packet.exempt ||
	    !filter_takes_packet(&state->filter, &sample.packet, &payload, NULL) ||
	    (uint64_t)random() % state->thinning)
		return;
	sample.weight *= state->thinning;
	APPEND(samples, sample);
	if (samples->count < MOST_SAMPLES)
		return;
	samples->count /= 2;
	state->thinning *= 2;
	for (size_t i = 0; i < samples->count; i++) {
		samples->items[i] = samples->items[2 * i + (size_t)random() % 2];
		samples->items[i].weight *= 2;
	}
}

static int listen_to(struct state *state, struct attachment *attachment)
{
	AUTO_GROWING struct members members = {0};
	AUTO_GROWING struct top_samples fresh = {0};
	struct sampler sampler;

	if (match_has(&state->filter.match, OPT_ON))
		TRY(members_read(attachment, &members));
	TRY(sampler_start(&sampler, attachment));

	uint64_t start = kernel_clock_ns(), now = start;

	while (now - start < state->time && !stop_requested()) {
		stop_nap(SAMPLER_INTERVAL);
		now = kernel_clock_ns();
		fresh.count = 0;
		TRY(sampler_read(&sampler, attachment, &fresh));
		for (size_t i = 0; i < fresh.count; i++) {
			const struct zone_member *member =
				members_at_index(&members, (int)fresh.items[i].packet.ifindex);

			state->filter.match.member = member ? member->name : attachment->name;
			keep(state, fresh.items[i]);
		}
	}
	state->top.scale =
		(double)NS_PER_SECOND / (double)MAX(now - start, 1) * sampler_loss_factor(&sampler);
	return 0;
}

static int update(void *context)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	struct state *state = context;

	state->top.samples.count = 0;
	state->thinning = 1;
	TRY(attachment_open_one(state->dev, &attachment));
	TRY(attachment_need_hook(attachment, state->top.direction));
	TRY(filter_turn_to(&state->filter, attachment));
	return listen_to(state, attachment);
}

static void keep_frame(void *context, const struct lb_frame *frame, const struct arrival *arrival)
{
	struct state *state = context;
	struct lb_top_sample sample = {
		.weight = 1,
		.captured = (uint16_t)MIN(frame->end - frame->data, LB_TOP_FRAME_BYTES),
		.packet = arrival->packet};

	memcpy(sample.frame, frame->data, sample.captured);
	if (arrival->time <= state->time)
		keep(state, sample);
}

static int read_capture(struct state *state, const char *path)
{
	const struct capture_options options = {
		.direction = state->top.direction, .observe = keep_frame, .observer = state};
	AUTO_TRAFFIC struct traffic *traffic = NULL;
	struct arrival arrival;
	uint64_t end = 0;
	int status;

	if (match_names_list(&state->filter.match, NULL))
		return refuse("a capture has no lists; give the addresses themselves");
	if (match_has(&state->filter.match, OPT_ON))
		return refuse("a capture does not name its interface; leave out --on");
	if (match_has(&state->filter.match, OPT_UNSOLICITED))
		return refuse(
			"a capture does not show the host's sockets; leave out --unsolicited");
	state->thinning = 1;
	TRY(traffic_from_capture(path, &options, &traffic));
	TRY(traffic_start(traffic, "reading"));
	while ((status = traffic_next(traffic, &arrival)) > 0 && arrival.time <= state->time)
		end = arrival.time;
	traffic_clear_progress(traffic);
	state->top.scale = end ? (double)NS_PER_SECOND / (double)end : 1;
	return status;
}

static void print(void *context, size_t width, FILE *out)
{
	top_print(&((struct state *)context)->top, width, out);
}

static void print_json(void *context, const char *time, FILE *out)
{
	top_print_json(&((struct state *)context)->top, time, out);
}

static int read_options(const struct args *args, struct state *state, struct watch *watch)
{
	TRY(args_exclude(args, OPT_PCAP, OPT_WATCH));
	TRY(args_exclude(args, OPT_PCAP, OPT_DEV));
	TRY(args_exclude(args, OPT_TIME, OPT_INTERVAL));
	TRY(watch_from_args(args, watch));
	TRY(grouping_parse(args->value[OPT_BY], &state->top.grouping));
	TRY(filter_from_args(args, &state->filter));
	TRY(watch_read_top(args, DEFAULT_ROWS, &state->top.most_rows));
	state->top.direction = match_hook(&state->filter.match);
	state->dev = args->value[OPT_DEV];
	state->time = args->value[OPT_PCAP] ? UINT64_MAX : watch->interval;
	TRY(option_time(args, OPT_TIME, 10 * SAMPLER_INTERVAL, TIME_LONGEST, &state->time));
	watch->interval = state->time;
	return 0;
}

static int run(const struct args *args)
{
	static const struct view view = {"lbctl top", update, print, print_json, .listens = true};
	CLEANUP(state_free) struct state state = {0};
	struct watch watch;

	TRY(read_options(args, &state, &watch));
	if (args->value[OPT_WATCH])
		return watch_run(&watch, &view, &state);
	TRY(args->value[OPT_PCAP] ? read_capture(&state, args->value[OPT_PCAP]) : update(&state));
	watch_print_once(&watch, &view, &state);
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
	.run = run,
};
