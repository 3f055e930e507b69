#include "attach/shape/shape.h"

#include "attach/shape/shape_fq.h"
#include "attach/shape/shape_ifb.h"
#include "netlink/tc.h"
#include "util/error.h"

/* The first priority behind the limiter that no other filter has. The filters are in order. */
static uint32_t detour_priority(const struct tc_filters *filters, uint16_t limiter_priority)
{
	uint32_t priority = limiter_priority + 1U;

	for (size_t i = 0; i < filters->count; i++)
		if (filters->items[i].priority == priority && !filter_is_detour(&filters->items[i]))
			priority++;
	return priority;
}

static int remove_detours(int ifindex, enum lb_direction direction, uint16_t spared_priority)
{
	AUTO_GROWING struct tc_filters filters = {0};

	TRY(tc_list_filters(ifindex, direction, &filters));
	for (size_t i = 0; i < filters.count; i++)
		if (filter_is_detour(&filters.items[i]) &&
		    filters.items[i].priority != spared_priority)
			TRY(tc_delete_filter(ifindex, direction, &filters.items[i]));
	return 0;
}

static int put_detour(int ifindex, const struct link *ifb, int detour_fd, uint16_t limiter_priority)
{
	AUTO_GROWING struct tc_filters filters = {0};
	struct tc_filter detour = DETOUR_FILTER;

	TRY(tc_list_filters(ifindex, LB_INGRESS, &filters));

	uint32_t priority = detour_priority(&filters, limiter_priority);

	if (priority > UINT16_MAX)
		return fail("no tc priority after %u is free for --shape", limiter_priority);
	detour.priority = (uint16_t)priority;
	detour.redirect_ifindex = ifb->ifindex;
	TRY(tc_put_classifier(ifindex, LB_INGRESS, &detour, detour_fd));
	return remove_detours(ifindex, LB_INGRESS, detour.priority);
}

/* The detour's program also sits in the ifb, to see that packets arrive. One that is being
 * replaced needs its own there to the end, so the new one goes beside it. */
static int put_witness(const struct link *ifb, int detour_fd, struct tc_filter *witness)
{
	AUTO_GROWING struct tc_filters filters = {0};

	TRY(tc_add_clsact(ifb->ifindex));
	TRY(tc_list_filters(ifb->ifindex, LB_EGRESS, &filters));
	witness->priority = 1;
	for (size_t i = 0; i < filters.count; i++)
		if (filters.items[i].priority == witness->priority)
			witness->priority++;
	return tc_put_classifier(ifb->ifindex, LB_EGRESS, witness, detour_fd);
}

int shape_check(int ifindex)
{
	struct link link;

	TRY(link_get(ifindex, &link));
	TRY(fq_check(&link));
	return ifb_check(ifindex);
}

int shape_try_out(int zone, uint32_t queue, uint64_t horizon)
{
	struct link ifb;
	int status = ifb_set_up(zone, &ifb) ?: fq_set_up(&ifb, (struct fq_size){queue, horizon});

	TRY(ifb_tear_down(zone));
	return status;
}

/* The ifb comes first, so that a kernel without fq shows before the device itself is touched. */
int shape_set_up(int ifindex, uint32_t queue, uint64_t horizon, int detour_fd,
		 uint16_t limiter_priority)
{
	struct fq_size size = {queue, horizon};
	struct tc_filter witness = DETOUR_FILTER;
	struct link link;
	struct link ifb;

	TRY(link_get(ifindex, &link));
	TRY(ifb_set_up(ifindex, &ifb));
	TRY(fq_set_up(&ifb, size));
	TRY(put_witness(&ifb, detour_fd, &witness));
	TRY(put_detour(ifindex, &ifb, detour_fd, limiter_priority));
	TRY(remove_detours(ifb.ifindex, LB_EGRESS, witness.priority));
	return fq_set_up(&link, size);
}

int shape_tear_down(int ifindex)
{
	TRY(remove_detours(ifindex, LB_INGRESS, 0));
	TRY(ifb_tear_down(ifindex));
	return fq_tear_down(ifindex);
}
