#include "live/surge_watch.h"

#include "report/samples/suggestion.h"
#include "report/stats/facts.h"
#include "util/error.h"

/* One second of traffic. */
struct second {
	uint64_t began, packets;
	double rate, sampled, unconnected; /* the last two are sums of weights */
};

static int read_count(const struct attachment *attachment, uint64_t *count)
{
	AUTO_FREE struct lb_counters *per_lane = NULL;
	size_t lanes;

	TRY(maps_read_counters(&attachment->maps, &per_lane, &lanes));
	*count = 0;
	for (size_t i = 0; i < lanes; i++)
		*count += per_lane[i].interface.received.packets;
	return 0;
}

/* Keeps only the samples of packets that arrived, and adds them up. */
static void weigh(struct top_samples *samples, struct second *second)
{
	size_t kept = 0;

	for (size_t i = 0; i < samples->count; i++) {
		const struct lb_top_sample *sample = &samples->items[i];

		if (sample->packet.direction != LB_INGRESS)
			continue;
		second->sampled += sample_packets(sample);
		if (sample->packet.standing != LB_STANDING_CONNECTED)
			second->unconnected += sample_packets(sample);
		samples->items[kept++] = *sample;
	}
	samples->count = kept;
}

static void tell(const struct surge_watch *watch, const struct attachment *attachment,
		 struct event_sink *sink, struct event event)
{
	event.date = clock_ns(CLOCK_REALTIME);
	event.interface = attachment->name;
	event.file = watch->file.path;
	sink->take(sink, &event);
}

/* A full disk must not silence the events. */
static void check_file(struct surge_watch *watch, int status)
{
	if (status >= 0)
		return;
	complain("warning: %s", error_message());
	surge_file_close(&watch->file);
}

static void tell_beginning(const struct surge_watch *watch, const struct attachment *attachment,
			   struct event_sink *sink, const struct second *second)
{
	struct suggestion suggestion =
		suggestion_for(&watch->samples, second->rate / MAX(second->sampled, 1), LB_INGRESS);

	tell(watch, attachment, sink,
	     (struct event){.kind = EVENT_SURGE,
			    .rate = second->rate,
			    .usual_rate = watch->judge.usual,
			    .command = suggestion.share > 0 ? suggestion.line : NULL});
}

static void tell_end(struct surge_watch *watch, const struct attachment *attachment,
		     struct event_sink *sink)
{
	tell(watch, attachment, sink,
	     (struct event){.kind = EVENT_SURGE_OVER,
			    .rate = watch->highest,
			    .count = watch->packets,
			    .length = watch->last_high - watch->began});
	surge_file_close(&watch->file);
}

static void add_to_surge(struct surge_watch *watch, const struct second *second)
{
	if (watch->judge.high == 1) {
		watch->began = second->began;
		watch->highest = 0;
		watch->packets = 0;
	}
	watch->last_high = watch->counted_at;
	watch->highest = MAX(watch->highest, second->rate);
	watch->packets += second->packets;
}

static void judge_second(struct surge_watch *watch, const struct attachment *attachment,
			 struct event_sink *sink, struct second *second)
{
	weigh(&watch->samples, second);

	/* Frames that are not IP are never sampled, and belong to no connection. */
	double unconnected =
		second->rate * (second->sampled > 0 ? second->unconnected / second->sampled : 1);
	enum surge_news news = surge_judge(&watch->judge, second->rate, unconnected,
					   howmany(sink->calm_after, NS_PER_SECOND));

	if (!watch->judge.low)
		add_to_surge(watch, second);
	if (news == SURGE_BEGAN && sink->folder)
		check_file(watch, surge_file_open(&watch->file, sink->folder, attachment));
	if (watch->file.path)
		check_file(watch, surge_file_add(&watch->file, &watch->samples));
	if (news == SURGE_BEGAN)
		tell_beginning(watch, attachment, sink, second);
	if (news == SURGE_ENDED)
		tell_end(watch, attachment, sink);
}

int surge_watch_poll(struct surge_watch *watch, struct attachment *attachment,
		     struct event_sink *sink)
{
	bool was_sampled = watch->judge.wants_samples;
	uint64_t now = kernel_clock_ns(), count;

	if (was_sampled)
		TRY(sampler_read(&watch->sampler, attachment, &watch->samples));
	if (watch->counted_at && now - watch->counted_at < NS_PER_SECOND)
		return 0;
	TRY(read_count(attachment, &count));

	struct second second = {watch->counted_at, .packets = counter_growth(watch->count, count)};

	second.rate = (double)second.packets * (double)NS_PER_SECOND / (double)(now - second.began);
	watch->counted_at = now;
	watch->count = count;
	if (second.began)
		judge_second(watch, attachment, sink, &second);
	free(watch->samples.items);
	watch->samples = (struct top_samples){0};
	return watch->judge.wants_samples && !was_sampled
		       ? sampler_start(&watch->sampler, attachment)
		       : 0;
}

void surge_watch_finish(struct surge_watch *watch, const struct attachment *attachment,
			struct event_sink *sink)
{
	if (watch->judge.is_surging)
		tell_end(watch, attachment, sink);
}

void surge_watch_free(struct surge_watch *watch)
{
	free(watch->samples.items);
	surge_file_close(&watch->file);
}
