/* Under --delay, a packet that fits leaves when all that was in the bucket before it has leaked
 * out. The hook stamps it with that time, and the fq qdisc holds it until then. */
#pragma once

#include "bpf/tally.h"

/* Under several limits, a packet leaves at the latest of their times. */
LB_INLINE void delay_schedule(lb_memory memory, struct lb_lane *lane, const struct lb_limit *limit,
			      const struct lb_step *step)
{
	struct lb_cell *cell = tally_cell(memory, limit);
	__u64 delay = step->start - step->now;

	if (!lane->outcome.is_delayed || step->start > lane->outcome.departure)
		lane->outcome.departure = step->start;
	lane->outcome.is_delayed = true;
	if (!delay)
		return;
	tally_add(&cell->counters.delayed, &lane->packet);
	cell->counters.delay_sum += delay * lane->packet.segments / LB_MICROSECOND;
	if (cell->epoch != limit->counters_epoch || delay > cell->longest_delay)
		cell->longest_delay = delay;
	cell->epoch = limit->counters_epoch;
}
