#include "live/sampler.h"

#include "state/maps/provide.h"
#include "util/error.h"

#define ASK_AHEAD NS_PER_SECOND

static int ask(struct attachment *attachment, struct ring *ring)
{
	volatile struct lb_control *control;
	struct lb_top *shared;

	TRY(MAPS_MAP(&attachment->maps, MAP_CONTROL, &control));
	TRY(MAPS_MAP(&attachment->maps, MAP_TOP, &shared));
	*ring = RING_OF(shared->written, shared->slots, 1);
	__atomic_store_n(&shared->until, kernel_clock_ns() + ASK_AHEAD, __ATOMIC_SEQ_CST);
	control->is_watched = true;
	return 0;
}

int sampler_start(struct sampler *sampler, struct attachment *attachment)
{
	struct ring ring;

	TRY(provide_own_addresses(&attachment->maps));
	TRY(ask(attachment, &ring));
	*sampler = (struct sampler){.cursor = ring_end(&ring)};
	return 0;
}

int sampler_read(struct sampler *sampler, struct attachment *attachment,
		 struct top_samples *samples)
{
	struct lb_top_sample sample;
	struct ring ring;

	TRY(ask(attachment, &ring));
	for (size_t left = LB_TOP_SAMPLES; left && ring_read(&ring, &sampler->cursor, &sample);
	     left--) {
		/* The owner can write anything into the ring. */
		sample.packet.key.family &= 1;
		sample.captured = MIN(sample.captured, LB_TOP_FRAME_BYTES);
		APPEND(samples, sample);
		sampler->read++;
	}
	return 0;
}

double sampler_loss_factor(struct sampler *sampler)
{
	double factor = 1 + (double)sampler->cursor.lost / (double)MAX(sampler->read, 1);

	sampler->read = sampler->cursor.lost = 0;
	return factor;
}
