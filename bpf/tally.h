/* A tally is a count of packets and of their bytes. Each lane has its own, so a plain addition is
 * exact, and reports add the lanes up. */
#pragma once

#include "bpf/platform.h"

LB_INLINE void tally_add(struct lb_tally *tally, const struct lb_packet *packet)
{
	tally->packets += packet->segments;
	tally->bytes += packet->bytes;
}

LB_INLINE struct lb_cell *tally_cell(lb_memory memory, const struct lb_limit *limit)
{
	return &memory_counters(memory)->cells[limit->cell & (LB_CELLS - 1)];
}
