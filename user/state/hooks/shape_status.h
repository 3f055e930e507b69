/* Whether what --shape set up is still at work, and how its parts are told from the operator's own.
 * attach/shape/shape.h sets them up. */
#pragma once

#include "compile/snapshot.h"
#include "netlink/link.h"
#include "state/hooks/hook_status.h"

/* Fills in `working`, `drops` and `backlog`. Needs no privilege. */
int shape_inspect(int ifindex, struct shaping_snapshot *shaping);
/* The same from a listing of every device's qdiscs. */
int shape_inspect_among(const struct tc_qdiscs *qdiscs, int ifindex,
			struct shaping_snapshot *shaping);

/* The limiter can go ahead of other tcx programs, but the filter that leads to the ifb cannot. That
 * matters if a limit delays ingress. */
bool shape_detour_is_preceded(const struct snapshot *snapshot, const struct tcx_hook *ingress);
#define SHAPE_DETOUR_PRECEDED \
	"a tcx program runs before the way to the ifb, so --delay paces only the ingress packets that it hands on"

/* Our qdiscs are known by their handles. */
#define FQ_ROOT_HANDLE (TC_OUR_HANDLE << 16)

uint32_t fq_handle_under(uint32_t parent);
bool fq_is_ours(const struct tc_qdisc *qdisc);
bool qdisc_holds_packets(const struct tc_qdisc *qdisc);

/* An ifb's name and hardware address both come from the index of the device that it serves, and
 * only one with both is ours. */
struct ifb_identity {
	char name[IF_NAMESIZE];
	uint8_t address[ETH_ALEN];
};

struct ifb_identity ifb_identity_for(int ifindex);
bool ifb_is_ours(const struct link *link, const struct ifb_identity *identity);

/* The index of the device that it was made for, or 0 if it is no ifb of ours. */
int ifb_served_index(const struct link *link);

/* ifb->ifindex is 0 if there is none of ours. */
int ifb_find(int ifindex, struct link *ifb);

/* The filter that sends ingress packets to the ifb. */
extern const struct tc_filter DETOUR_FILTER;

bool filter_is_detour(const struct tc_filter *filter);
