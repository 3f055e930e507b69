#include "live/ring.h"

#include "lb_policy.h"

#include <string.h>

static uint64_t load(const __u64 *word)
{
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

struct ring_cursor ring_end(const struct ring *ring)
{
	return (struct ring_cursor){.next = load(ring->written)};
}

size_t ring_pending(const struct ring *ring, const struct ring_cursor *cursor)
{
	uint64_t pending = load(ring->written) - cursor->next;

	return (size_t)MIN(pending, ring->count);
}

static bool copy_whole(const __u64 *slot, size_t size, uint64_t sequence, void *entry)
{
	if (load(slot) != sequence)
		return false;
	memcpy(entry, slot, size);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return load(slot) == sequence;
}

bool ring_read(const struct ring *ring, struct ring_cursor *cursor, void *entry)
{
	uint64_t written = load(ring->written);

	/* Either the writers are a whole round ahead, or the ring was replaced. */
	if (written - cursor->next > ring->count) {
		uint64_t oldest = written - MIN(written, ring->count);

		cursor->lost += oldest - MIN(cursor->next, oldest);
		cursor->next = oldest;
		cursor->waited = 0;
	}
	while (cursor->next != written) {
		const __u64 *slot = (const __u64 *)((const char *)ring->slots +
						    cursor->next % ring->count * ring->slot_size);
		bool whole = copy_whole(slot, ring->slot_size, cursor->next + 1, entry);
		bool overwritten = load(slot) > cursor->next + 1;

		if (!whole && !overwritten && cursor->waited++ < ring->patience)
			return false;
		cursor->waited = 0;
		cursor->next++;
		if (whole)
			return true;
		cursor->lost++;
	}
	return false;
}

/* The datapath finishes a sample within microseconds, so one poll is long enough to wait. */
#define PATIENCE 1

struct ring_cursor sample_ring_end(const struct lb_samples *samples)
{
	return ring_end(&RING_OF(samples->written, samples->slots, PATIENCE));
}

static bool is_sane(const struct lb_sample *sample)
{
	return sample->captured <= MIN(sample->length, LB_SAMPLE_BYTES) &&
	       sample->direction < LB_DIRECTIONS && sample->reason < LB_REASONS;
}

bool sample_ring_read(const struct lb_samples *samples, struct ring_cursor *cursor,
		      struct lb_sample *sample)
{
	const struct ring ring = RING_OF(samples->written, samples->slots, PATIENCE);

	for (size_t left = LB_SAMPLES; left && ring_read(&ring, cursor, sample); left--)
		if (is_sane(sample))
			return true;
	return false;
}
