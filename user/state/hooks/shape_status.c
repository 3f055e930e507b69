#include "state/hooks/shape_status.h"

#include "policy/match/match_table.h"
#include "util/error.h"

#include <arpa/inet.h>
#include <string.h>

struct fq_status {
	bool working; /* every packet that leaves passes through it */
	uint64_t drops;
	uint64_t backlog;
};

uint32_t fq_handle_under(uint32_t parent)
{
	return parent == TC_H_ROOT ? FQ_ROOT_HANDLE : FQ_ROOT_HANDLE + (TC_H_MIN(parent) << 16);
}

static bool is_kind(const struct tc_qdisc *qdisc, const char *kind)
{
	return strcmp(qdisc->kind, kind) == 0;
}

bool fq_is_ours(const struct tc_qdisc *qdisc)
{
	return qdisc->handle == fq_handle_under(qdisc->parent) &&
	       (is_kind(qdisc, "fq") || is_kind(qdisc, "mq"));
}

bool qdisc_holds_packets(const struct tc_qdisc *qdisc)
{
	return qdisc->parent != TC_H_CLSACT && !is_kind(qdisc, "mq");
}

static void fq_inspect(const struct tc_qdiscs *qdiscs, int ifindex, struct fq_status *status)
{
	size_t queues = 0;
	size_t ours = 0;

	*status = (struct fq_status){0};
	for (size_t i = 0; i < qdiscs->count; i++) {
		const struct tc_qdisc *qdisc = &qdiscs->items[i];

		if (qdisc->ifindex != ifindex || !qdisc_holds_packets(qdisc))
			continue;
		queues++;
		if (!fq_is_ours(qdisc))
			continue;
		ours++;
		status->drops += qdisc->drops;
		status->backlog += qdisc->backlog;
	}
	status->working = ours && ours == queues;
}

/* Our ifbs are known by their hardware address. Unlike an alias, that is set in the step that makes
 * the device, so a kill cannot leave one unmarked. */
struct ifb_identity ifb_identity_for(int ifindex)
{
	struct ifb_identity identity = {.address = {0x6e, 0x62}};
	uint32_t index = htonl((uint32_t)ifindex);

	snprintf(identity.name, sizeof(identity.name), "lbctl%u", (unsigned int)ifindex);
	memcpy(&identity.address[2], &index, sizeof(index));
	return identity;
}

bool ifb_is_ours(const struct link *link, const struct ifb_identity *identity)
{
	return strcmp(link->kind, "ifb") == 0 &&
	       memcmp(link->address, identity->address, ETH_ALEN) == 0;
}

int ifb_served_index(const struct link *link)
{
	uint32_t index;

	memcpy(&index, &link->address[2], sizeof(index));

	int ifindex = (int)ntohl(index);
	struct ifb_identity identity = ifb_identity_for(ifindex);

	return ifb_is_ours(link, &identity) && strcmp(link->name, identity.name) == 0 ? ifindex : 0;
}

int ifb_find(int ifindex, struct link *ifb)
{
	struct ifb_identity identity = ifb_identity_for(ifindex);

	TRY(link_get_named(identity.name, ifb));
	if (!ifb_is_ours(ifb, &identity))
		*ifb = (struct link){0};
	return 0;
}

const struct tc_filter DETOUR_FILTER = {.handle = TC_OUR_HANDLE, .program_name = "lbctl_detour"};

bool filter_is_detour(const struct tc_filter *filter)
{
	return filter->handle == DETOUR_FILTER.handle &&
	       strcmp(filter->program_name, DETOUR_FILTER.program_name) == 0;
}

/* The last of ours, or all zeroes. */
static int find_detour(int ifindex, enum lb_direction direction, struct tc_filter *found)
{
	AUTO_GROWING struct tc_filters filters = {0};

	*found = (struct tc_filter){0};
	TRY(tc_list_filters(ifindex, direction, &filters));
	for (size_t i = 0; i < filters.count; i++)
		if (filter_is_detour(&filters.items[i]))
			*found = filters.items[i];
	return 0;
}

static int inspect_ingress(const struct tc_qdiscs *qdiscs, int ifindex, struct fq_status *status)
{
	struct tc_filter witness;
	struct tc_filter detour;
	struct link ifb;

	TRY(ifb_find(ifindex, &ifb));
	fq_inspect(qdiscs, ifb.ifindex, status);
	TRY(find_detour(ifindex, LB_INGRESS, &detour));
	TRY(find_detour(ifb.ifindex, LB_EGRESS, &witness));
	status->working = status->working && ifb.up && detour.redirect_ifindex == ifb.ifindex &&
			  witness.program_id == detour.program_id;
	return 0;
}

bool shape_detour_is_preceded(const struct snapshot *snapshot, const struct tcx_hook *ingress)
{
	for (size_t i = 0; ingress->has_neighbours && i < snapshot->limit_count; i++)
		if (snapshot->limits[i].limit.delay &&
		    match_hook(&snapshot->limits[i].limit.match) == LB_INGRESS)
			return true;
	return false;
}

int shape_inspect(int ifindex, struct shaping_snapshot *shaping)
{
	AUTO_GROWING struct tc_qdiscs qdiscs = {0};

	TRY(tc_list_qdiscs(TC_ANY_DEVICE, &qdiscs));
	return shape_inspect_among(&qdiscs, ifindex, shaping);
}

int shape_inspect_among(const struct tc_qdiscs *qdiscs, int ifindex,
			struct shaping_snapshot *shaping)
{
	struct fq_status status[LB_DIRECTIONS];

	TRY(inspect_ingress(qdiscs, ifindex, &status[LB_INGRESS]));
	fq_inspect(qdiscs, ifindex, &status[LB_EGRESS]);
	for (size_t direction = 0; direction < LB_DIRECTIONS; direction++) {
		shaping->working[direction] = status[direction].working;
		shaping->drops[direction] = status[direction].drops;
		shaping->backlog[direction] = status[direction].backlog;
	}
	return 0;
}
