/* A budget bounds what is spared from a limit or a ban. It is a bucket of one word, which holds the
 * time until which it is spent. Senders are hashed to a fixed number of them. */
#pragma once

#include "bpf/platform.h"

/* At any rate, a budget holds what it would spare in this time. */
#define LB_BUDGET_BURST (2 * LB_SECOND)

LB_INLINE bool budget_has_room(const volatile __u64 *spent_until, __u64 now)
{
	return *spent_until < now + LB_BUDGET_BURST;
}

LB_INLINE void budget_charge(volatile __u64 *spent_until, __u64 now, __u64 cost)
{
	if (*spent_until < now)
		*spent_until = now;
	__sync_fetch_and_add(spent_until, cost);
}
