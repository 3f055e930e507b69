/* Ingress has no queue, so a delayed ingress packet takes a detour through an ifb device, where fq
 * can hold it.
 *
 * The kernel drops what is redirected to a device that is down or gone, and tells nobody. So the
 * same program also runs where packets enter the ifb, on the same CPU and before the next one is
 * judged. If one did not get there, the rest go straight on: still limited, but not delayed. */
#pragma once

#include "bpf/maps.h"

#define DETOUR_NOTE 0x6c62646cU
#define DETOUR_TAKEN_NOTE 0x6c62746bU
/* How long to wait before trying a broken ifb again, since each try may lose a packet. */
#define DETOUR_RETRY (10 * LB_SECOND)

/* What a classifier returns. */
#define DETOUR_TAKEN (-1)
#define DETOUR_NOT_TAKEN 0

struct detour {
	__u64 unseen;	/* packets that were sent since one last arrived in the ifb */
	__u64 retry_at; /* until then it counts as out of order */
};

/* It belongs to the program and not to the attachment, so it has no row in lb_maps.h. */
DECLARE_MAP(DETOUR, lb_detour, PERCPU_ARRAY, __u32, struct detour, 1)

/* If `departure` is not 0, the packet is stamped with it as it enters the ifb. */
LB_INLINE void detour_ask(struct __sk_buff *skb, __u64 departure)
{
	skb->cb[2] = (__u32)departure;
	skb->cb[3] = (__u32)(departure >> 32);
	skb->cb[4] = DETOUR_NOTE;
}

LB_INLINE int detour_classify(struct __sk_buff *skb)
{
	bool in_ifb = skb->ifindex != skb->ingress_ifindex;

	if (!in_ifb && skb->cb[4] != DETOUR_NOTE)
		return DETOUR_NOT_TAKEN;

	struct detour *detour = map_entry(&lb_detour, 0);

	if (!detour)
		return DETOUR_NOT_TAKEN;
	if (in_ifb) {
		__u64 departure = (__u64)skb->cb[3] << 32 | skb->cb[2];

		if (departure && skb->cb[4] == DETOUR_TAKEN_NOTE)
			skb->tstamp = departure;
		detour->unseen = 0;
		return DETOUR_NOT_TAKEN;
	}

	__u64 now = bpf_ktime_get_coarse_ns();

	skb->cb[4] = DETOUR_TAKEN_NOTE;
	/* Where packets can be preempted, one for each lane may be on its way and not lost. */
	if (detour->unseen >= frozen.kernel.lanes && now < detour->retry_at)
		return DETOUR_NOT_TAKEN;
	detour->unseen++;
	detour->retry_at = now + DETOUR_RETRY;
	return DETOUR_TAKEN;
}
