#include "live/listener.h"

#include "report/stats/facts.h"
#include "state/observe.h"
#include "util/error.h"

#include <string.h>

/* A listener keeps two files open: the counters, and the lists for a filter. */
#define MAPS_OF_A_LISTENER (MAPS_OBSERVED | MAP_BIT(MEMBERS) | MAP_BIT(SAMPLES) | MAP_BIT(PAGES))

#define ASK_AHEAD (2 * NS_PER_SECOND)
#define REFRESH_INTERVAL NS_PER_SECOND

/* Opening it again notices a detach, and follows an attach that made new maps. */
static int reopen(struct listener *listener)
{
	uint32_t xdp_id = listener->attachment ? listener->attachment->xdp_id : 0;

	attachment_close(&listener->attachment);
	if (attachment_open_index(listener->ifindex, &listener->attachment) < 0)
		return fail("cannot listen on %s: %s", listener->snapshot.name, error_message());
	if (!listener->attachment && attachment_may_remain(listener->ifindex, xdp_id))
		return fail(
			"cannot listen on %s: only root can see whether lbctl is still attached",
			listener->snapshot.name);
	if (!listener->attachment)
		return fail("lbctl is no longer attached to %s", listener->snapshot.name);
	maps_keep_only(&listener->attachment->maps, MAPS_OF_A_LISTENER);
	TRY(MAPS_MAP(&listener->attachment->maps, MAP_CONTROL, &listener->control));
	return MAPS_MAP(&listener->attachment->maps, MAP_SAMPLES, &listener->ring);
}

/* Prints a line when --drop fair changes its state, or when the headers that mark the flood
 * change. */
static void report_fair_state(const char *interface, const struct limit_snapshot *before,
			      const struct limit_snapshot *limit)
{
	const struct fair_summary *fair = &limit->fair;
	struct phrase looks = flood_looks(fair);

	if (limit->limit.drop != DROP_FAIR ||
	    (before && before->fair.state == fair->state &&
	     strcmp(flood_looks(&before->fair).text, looks.text) == 0))
		return;
	complain("%s: %s is %s%s, and knows %s", interface, limit->limit.name,
		 fair->state == FAIR_FLOOD ? "in a flood" : fair_state_name(fair->state),
		 fair->state == FAIR_FLOOD ? phrase_of(" (%s)", looks.text).text : "",
		 text_count(fair->regulars, "regular", "regulars").text);
}

static int count_drops(struct listener *listener)
{
	AUTO_SNAPSHOT struct snapshot fresh = {0};

	listener->generation = listener->control->generation;
	TRY(observe_snapshot(listener->attachment, false, &fresh));
	for (size_t i = 0; i < fresh.limit_count; i++) {
		const struct limit_snapshot *limit = &fresh.limits[i];
		const struct limit_snapshot *before = limit_with_id(&listener->snapshot, limit->id);

		report_fair_state(fresh.name, before, limit);
		listener->drops +=
			counter_growth(before ? limit_refusals(before) : 0, limit_refusals(limit));
	}
	snapshot_clear(&listener->snapshot);
	listener->snapshot = fresh;
	fresh = (struct snapshot){0};
	listener->clock_offset = clock_ns(CLOCK_REALTIME) - kernel_clock_ns();
	return 0;
}

int listener_refresh(struct listener *listener)
{
	TRY(reopen(listener));
	return count_drops(listener);
}

int listener_start(struct listener *listener, const struct attachment *attachment)
{
	listener->ifindex = attachment->ifindex;
	memcpy(listener->snapshot.name, attachment->name, sizeof(attachment->name));
	TRY(listener_refresh(listener));
	listener->drops = 0;
	listener->cursor = sample_ring_end(listener->ring);
	return listener_keep_asking(listener);
}

int listener_keep_asking(struct listener *listener)
{
	uint64_t now = kernel_clock_ns();

	if (now >= listener->snapshot.now + REFRESH_INTERVAL)
		TRY(listener_refresh(listener));
	listener->control->listen_until = now + ASK_AHEAD;
	return 0;
}

/* A member that joined after the last snapshot is not in it, so its name comes from the kernel. */
static const char *member_of(struct listener *listener, int ifindex)
{
	const struct zone_member *member = members_at_index(&listener->snapshot.members, ifindex);

	if (!listener->snapshot.is_zone)
		return NULL;
	if (member)
		return member->name;
	return if_indextoname((unsigned int)ifindex, listener->newcomer) ?: MEMBER_DELETED;
}

int listener_next(struct listener *listener, struct drop *drop)
{
	const struct lb_sample *sample = &drop->sample;

	if (!sample_ring_read(listener->ring, &listener->cursor, &drop->sample))
		return 0;
	if (!limit_with_id(&listener->snapshot, sample->limit_id) &&
	    listener->control->generation != listener->generation)
		TRY(count_drops(listener));

	const struct limit_snapshot *limit = limit_with_id(&listener->snapshot, sample->limit_id);
	const bool has_class = limit && limit->limit.drop == DROP_FAIR &&
			       sample->reason != LB_REASON_BLOCKED &&
			       sample->reason != LB_REASON_FRAGMENT;

	drop->date = sample->time + listener->clock_offset;
	drop->interface = listener->snapshot.name;
	drop->limit = limit ? limit->limit.name : NULL;
	drop->source_class = has_class ? class_word(sample->source_class) : NULL;
	drop->has_ethernet = sample->has_ethernet;
	drop->member = member_of(listener, (int)sample->ifindex);
	return 1;
}

void listener_stop(struct listener *listener)
{
	attachment_close(&listener->attachment);
	snapshot_clear(&listener->snapshot);
}
