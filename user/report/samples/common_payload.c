/* At each place, a byte is usual if more than half of the packets have it. The flood is taken to be
 * the packets that have all the usual bytes, as far as they reach. A flood may share its first
 * bytes with real clients, as a protocol's header, or vary them, as a DNS query's number. So the
 * result is the run of usual bytes that the fewest other packets have, and the earliest of those.
 */
#include "report/samples/common_payload.h"

#include "sim/engine.h"

#include <math.h>

/* One bit of a word for each. */
#define PLACES 64
/* So much of the flood may be too short for the run, and get past the limit. */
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

struct common_payload common_payload_of(const struct top_samples *samples)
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
