/* Reads a ring in shared memory. A reader writes nothing into it, so any number can share it.
 * Entry N is in slot N % count. A slot begins with a word that is 0 while it is written, and then
 * N + 1. */
#pragma once

#include "lb_state.h"
#include "util/base.h"

#include <linux/types.h>

struct ring {
	const __u64 *written;
	const void *slots;
	size_t count, slot_size;
	unsigned int patience; /* after so many reads, an unfinished entry counts as lost */
};

#define RING_OF(written, slots, patience) \
	((struct ring){&(written), (slots), COUNT_OF(slots), sizeof((slots)[0]), (patience)})

struct ring_cursor {
	uint64_t next;
	uint64_t lost; /* entries that were overwritten before they were read, or never finished */
	unsigned int waited;
};

/* A cursor that skips all that is in the ring now. */
struct ring_cursor ring_end(const struct ring *ring);

/* How many reads would catch up with the writers, at most. */
size_t ring_pending(const struct ring *ring, const struct ring_cursor *cursor);

/* Copies the next entry. False when there is no more for now. The contents are untrusted. */
bool ring_read(const struct ring *ring, struct ring_cursor *cursor, void *entry);

/* The same for the ring in which the datapath leaves samples of what it drops. */
struct ring_cursor sample_ring_end(const struct lb_samples *samples);

/* False when there is no more for now. Samples that were overwritten meanwhile are lost. The ring
 * is untrusted, but the copy's length, direction and reason are within their ranges. */
bool sample_ring_read(const struct lb_samples *samples, struct ring_cursor *cursor,
		      struct lb_sample *sample);
