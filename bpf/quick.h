/* The short way, for a packet that meets one limit with nothing but a rate and a burst. Its step
 * stays in registers, and it makes no call: where returns are guarded against speculation, each
 * costs as much as the hash. At anything out of the ordinary it gives up, having charged and
 * counted nothing, and the packet goes the way of stack.h. */
#pragma once

#include "step.h"

enum lb_quick {
	LB_QUICK_PASS,
	LB_QUICK_DROP,
	LB_QUICK_UNDECIDED,
};

LB_INLINE int quick_pass(lb_memory memory, const struct lb_limit *limit,
			 const struct lb_packet *packet)
{
	struct lb_cell *cell = step_cell(memory, limit);

	if (cell)
		tally_add(&cell->counters.passed, packet);
	return LB_QUICK_PASS;
}

LB_INLINE int quick_drop(lb_memory memory, const struct lb_limit *limit,
			 const struct lb_packet *packet, struct lb_bucket *bucket)
{
	struct lb_cell *cell = step_cell(memory, limit);

	if (LB_UNLIKELY(!cell || !record_drops(bucket, bucket->label.history, packet->segments,
					       cell->counters.dropped.packets)))
		return LB_QUICK_UNDECIDED;
	tally_add(&cell->counters.dropped, packet);
	return LB_QUICK_DROP;
}

LB_INLINE int quick_open(lb_memory memory, const struct lb_limit *limit,
			 const struct lb_packet *packet, const struct lb_step *placed)
{
	struct lb_workspace *workspace = memory_workspace(memory);

	if (!workspace)
		return LB_QUICK_UNDECIDED;

	struct lb_step *step = workspace->steps;

	step->terms = limit->terms;
	step->now = placed->now;
	step->need = step_need(&limit->terms, packet);
	step->fingerprint = placed->fingerprint;
	step->sets[0] = placed->sets[0];
	step->sets[1] = placed->sets[1];
	step->sets[2] = placed->sets[2];
	step->customer_length = LB_NO_CUSTOMER;
	if (step_open(memory, limit, packet, step) != LB_REASON_NONE)
		return LB_QUICK_UNDECIDED;
	return quick_pass(memory, limit, packet);
}

LB_INLINE int quick_judge(lb_memory memory, const struct lb_limit *limit,
			  const struct lb_packet *packet, __u64 now)
{
	struct lb_step step = {.now = now};
	struct lb_key key;

	key_cut(&key, limit, packet);
	key_place(memory, limit, &key, limit->terms.unit, &step);

	struct lb_bucket *bucket = table_find(memory, &step);

	if (!bucket)
		return quick_open(memory, limit, packet, &step);

	union lb_label label = {.whole = LB_READ(bucket->label.whole)};

	step.word = LB_READ(bucket->word);
	step.terms = limit->terms;
	if (LB_UNLIKELY(label.history == LB_HISTORY_UNNAMED || (step.word & LB_WORD_BANNED) ||
			!rescale_is_current(label, step.word, &step.terms)))
		return LB_QUICK_UNDECIDED;
	step.need = step_need(&step.terms, packet);
	if (!bucket_fits(step.word, &step))
		return quick_drop(memory, limit, packet, bucket);
	if (LB_UNLIKELY(!bucket_pour(bucket, step_units(&step, packet), &step)))
		return LB_QUICK_UNDECIDED;
	spill_note(memory, &step, step.start + step.cost);
	return quick_pass(memory, limit, packet);
}
