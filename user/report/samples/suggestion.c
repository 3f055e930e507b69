#include "report/samples/suggestion.h"

#include "policy/match/match.h"
#include "sim/engine.h"

#include <math.h>

/* Bytes that most of some packets have at the same place, near the start of their payload. */
struct common_payload {
	struct lb_payload payload;
	double packets;	 /* that have it; 0 if there are no such bytes */
	bool sets_apart; /* some of the packets have other bytes there */
};

/* So many bytes of a payload are looked at, since a 64-bit word has a bit for each. */
#define PLACES 64
/* This part of the flood may be too short to have the chosen bytes, and get past the limit. */
#define MOST_TOO_SHORT 0.002

struct usual {
	uint8_t bytes[PLACES];
	uint64_t places; /* that have a usual byte */
};

/* How one sample compares with the usual bytes. */
struct likeness {
	uint64_t agrees; /* the places where it has the usual byte */
	bool is_of_flood;
	double packets;
};

struct reach {
	double flood, others;
};

static struct payload payload_of(const struct lb_top_sample *sample)
{
	struct payload payload = engine_payload(&sample->packet, sample->frame, sample->captured);

	payload.known = MIN(payload.known, PLACES);
	return payload;
}

static struct usual find_usual(const struct top_samples *samples)
{
	AUTO_FREE double(*counts)[UINT8_MAX + 1] = allocate(PLACES, sizeof(*counts));
	struct usual usual = {0};
	double all = 0;

	for (size_t i = 0; i < samples->count; i++) {
		const struct payload payload = payload_of(&samples->items[i]);

		all += sample_packets(&samples->items[i]);
		for (size_t place = 0; place < payload.known; place++)
			counts[place][payload.bytes[place]] += sample_packets(&samples->items[i]);
	}
	for (size_t place = 0; place < PLACES; place++)
		for (size_t byte = 0; byte <= UINT8_MAX; byte++)
			if (counts[place][byte] > all / 2) {
				usual.bytes[place] = (uint8_t)byte;
				usual.places |= UINT64_C(1) << place;
			}
	return usual;
}

static struct likeness likeness_of(const struct lb_top_sample *sample, const struct usual *usual)
{
	const struct payload payload = payload_of(sample);
	struct likeness likeness = {.is_of_flood = payload.known,
				    .packets = sample_packets(sample)};

	for (size_t place = 0; place < payload.known; place++)
		if (payload.bytes[place] == usual->bytes[place])
			likeness.agrees |= UINT64_C(1) << place;
		else if (usual->places >> place & 1)
			likeness.is_of_flood = false;
	return likeness;
}

/* The packets that have the usual byte at each of these places. */
static struct reach reach_of(const struct likeness *all, size_t count, uint64_t places)
{
	struct reach reach = {0};

	for (size_t i = 0; i < count; i++)
		if ((all[i].agrees & places) == places)
			*(all[i].is_of_flood ? &reach.flood : &reach.others) += all[i].packets;
	return reach;
}

/* At each place, a byte is usual if more than half of the packets have it. The flood is taken to be
 * the packets that have all the usual bytes, as far as they reach. A flood may share its first
 * bytes with real clients, as a protocol's header, or vary them, as a DNS query's number. So the
 * result is the earliest run of usual bytes that the fewest other packets have. */
static struct common_payload common_payload_of(const struct top_samples *samples)
{
	AUTO_FREE struct likeness *all = allocate(samples->count + 1, sizeof(*all));
	const struct usual usual = find_usual(samples);
	struct common_payload best = {0};
	double fewest_others = INFINITY;

	for (size_t i = 0; i < samples->count; i++)
		all[i] = likeness_of(&samples->items[i], &usual);

	const struct reach whole = reach_of(all, samples->count, 0);

	for (size_t first = 0; first < PLACES; first++) {
		struct lb_payload run = {.offset = (uint16_t)first};
		struct reach reach = {0};
		uint64_t places = 0;

		for (size_t place = first;
		     place < MIN(PLACES, first + LB_PAYLOAD_BYTES) && usual.places >> place & 1;
		     place++) {
			places |= UINT64_C(1) << place;

			struct reach longer = reach_of(all, samples->count, places);

			if (longer.flood < (1 - MOST_TOO_SHORT) * whole.flood)
				break;
			reach = longer;
			run.bytes[run.size++] = usual.bytes[place];
		}
		if (run.size && reach.others < fewest_others) {
			fewest_others = reach.others;
			best = (struct common_payload){run, reach.flood + reach.others,
						       reach.others < whole.others};
		}
	}
	return best;
}

/* With fewer samples than this, a majority means little. */
#define FEWEST_SAMPLES 100
#define NEARLY_ALL 0.99
/* A further field must keep this part of a kind. The rest may be real traffic that looks alike. */
#define MOST_OF_A_KIND 0.85
/* Packets a second at which a kind is worth a limit, even if open connections bring more. */
#define HEAVY 1000

/* The packets that a line is to match. */
struct target {
	struct kind kind;
	bool is_unsolicited;
	struct lb_payload payload; /* of no size, if the line has none */
	double packets;
};

static struct grouping grouping_of(uint64_t fields)
{
	return (struct grouping){(unsigned int)fields, {{32, 64}, {32, 128}}};
}

/* Narrows the traffic by one field after another, always by the one that keeps the most of it, for
 * as long as more than `least` packets are left.
 *
 * If 60% of a flood has one TTL, a line with that TTL would let the other 40% through. So once the
 * kind has a field that sets a flood apart, such as a source port, a further field is added only if
 * it keeps MOST_OF_A_KIND. */
static struct kind_row find_dominant(const struct top_samples *samples, double least)
{
	AUTO_GROWING struct kind_rows rows = {0};
	struct kind_row dominant = {0};

	for (;;) {
		uint64_t chosen = dominant.kind.present;
		bool is_telling = chosen & ~(1U << TOP_DST | 1U << TOP_PROTO | 1U << TOP_DPORT |
					     1U << TOP_TCP_FLAGS);
		struct kind_row best = {
			.packets = MAX(least, is_telling ? MOST_OF_A_KIND * dominant.packets : 0)};

		for (enum top_field field = 0; field < TOP_FIELDS; field++) {
			const struct grouping wider = grouping_of(chosen | 1U << field);

			if (chosen >> field & 1)
				continue;
			kinds_group(samples, &wider, &rows);
			if (rows.count && rows.items->kind.present == wider.fields &&
			    rows.items->packets > best.packets)
				best = *rows.items;
		}
		if (!best.kind.present)
			return dominant;
		dominant = best;
	}
}

static void keep_only_kind(struct top_samples *samples, const struct kind *kind)
{
	const struct grouping grouping = grouping_of(kind->present);
	size_t kept = 0;

	for (size_t i = 0; i < samples->count; i++) {
		const struct kind own = kind_of(&samples->items[i].packet, &grouping);

		if (kind_equal(&own, kind))
			samples->items[kept++] = samples->items[i];
	}
	samples->count = kept;
}

/* Packets of open connections are no flood, however many they are. So the kind has to be more than
 * half of the others. If that many are unsolicited, only those are looked at. */
static struct target find_target(const struct top_samples *samples)
{
	AUTO_GROWING struct top_samples suspects = {0};
	double unconnected = 0, unsolicited = 0;

	for (size_t i = 0; i < samples->count; i++) {
		uint8_t standing = samples->items[i].packet.standing;
		double packets = sample_packets(&samples->items[i]);

		unconnected += standing != LB_STANDING_CONNECTED ? packets : 0;
		unsolicited += standing == LB_STANDING_UNSOLICITED ? packets : 0;
	}

	struct target target = {.is_unsolicited = unsolicited > unconnected / 2};

	for (size_t i = 0; i < samples->count; i++)
		if (target.is_unsolicited
			    ? samples->items[i].packet.standing == LB_STANDING_UNSOLICITED
			    : samples->items[i].packet.standing != LB_STANDING_CONNECTED)
			APPEND(&suspects, samples->items[i]);
	if (suspects.count < FEWEST_SAMPLES)
		return (struct target){0};

	struct kind_row dominant = find_dominant(&suspects, unconnected / 2);

	target.kind = dominant.kind;
	target.packets = dominant.kind.present ? dominant.packets : unsolicited;
	keep_only_kind(&suspects, &dominant.kind);

	struct common_payload common = common_payload_of(&suspects);

	/* A line with --unsolicited spares clients anyway, and a payload is easily changed. */
	if (common.packets > unconnected / 2 && (!target.is_unsolicited || common.sets_apart)) {
		target.payload = common.payload;
		target.packets = common.packets;
	}
	return target;
}

/* A line that may match real clients too gets a higher rate. */
static double rate_for(const struct target *target, double per_second)
{
	double rate = target->payload.size     ? fmax(10, per_second / 1000)
		      : target->is_unsolicited ? fmax(10, per_second / 100)
					       : fmax(100, per_second / 10);
	double unit = pow(10, floor(log10(rate)));

	return round(rate / unit) * unit;
}

static void write_line(const struct target *target, double scale, enum lb_direction direction,
		       char line[LB_STATEMENT_SIZE])
{
	const size_t size = LB_STATEMENT_SIZE;

	snprintf(line, size, "set-rate total %.0f/s%s", rate_for(target, target->packets * scale),
		 direction == LB_EGRESS ? " --egress" : "");
	for (enum top_field field = 0; field < TOP_FIELDS; field++)
		if (target->kind.present >> field & 1)
			args_append(line, size, top_fields[field].option,
				    kind_text(&target->kind, field, true).text);
	if (target->payload.size)
		args_append(line, size, OPT_PAYLOAD, payload_text(&target->payload).text);
	if (target->is_unsolicited)
		args_append(line, size, OPT_UNSOLICITED, NULL);
	else if (direction == LB_INGRESS)
		args_append(line, size, OPT_DROP, "fair");
	text_append(line, size, " --name flood --dry-run");
}

struct suggestion suggestion_for(const struct top_samples *samples, double scale,
				 enum lb_direction direction)
{
	const struct grouping by_destination = grouping_of(1U << TOP_DST);
	AUTO_GROWING struct kind_rows destinations = {0};
	double all = kinds_group(samples, &by_destination, &destinations).packets;
	struct target target = find_target(samples);
	struct suggestion suggestion = {0};

	/* An address that nearly all packets go to does not set a flood apart, nor does a protocol
	 * alone. */
	if (destinations.count && destinations.items->packets >= NEARLY_ALL * all)
		target.kind.present &= ~(1U << TOP_DST);
	if (!(target.kind.present & ~(1U << TOP_PROTO)) && !target.payload.size &&
	    !target.is_unsolicited)
		return suggestion;
	if (target.packets <= all / 2 && target.packets * scale < HEAVY)
		return suggestion;
	suggestion.share = target.packets / all;
	write_line(&target, scale, direction, suggestion.line);
	return suggestion;
}
