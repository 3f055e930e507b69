#include "attach/shape/shape_fq.h"

#include "netlink/tc.h"
#include "state/hooks/shape_status.h"
#include "util/error.h"

#include <errno.h>

/* Room for the traffic that no limit delays, beside a full queue: fq's own default limit. */
#define UNSHAPED_ROOM 10000

/* fq tells forwarded flows apart by a hash, and a waiting packet holds up all that share its hash.
 * By default there are 1024 values, so 1000 delayed flows would hold up most other traffic. */
#define FLOW_HASH_MASK ((1U << 22) - 1)
#define FLOW_TREES_LOG 14

int fq_check(const struct link *link)
{
	AUTO_GROWING struct tc_qdiscs qdiscs = {0};

	TRY(tc_list_qdiscs(link->ifindex, &qdiscs));
	for (size_t i = 0; i < qdiscs.count; i++) {
		const struct tc_qdisc *qdisc = &qdiscs.items[i];

		if (qdisc->handle && qdisc->parent != TC_H_CLSACT && !fq_is_ours(qdisc))
			return fail(
				"--shape would replace the qdisc configured on %s (%s %x:); remove it with 'tc qdisc del dev %s root', or attach without --shape",
				link->name, qdisc->kind, qdisc->handle >> 16, link->name);
	}
	return 0;
}

static int put_qdisc(const struct link *link, const struct nlmsghdr *message, const char *kind)
{
	if (tc_put_qdisc(message) == 0)
		return 0;
	if (errno == ENOENT)
		return fail(
			"this kernel has no %s qdisc, which --shape needs; install its sch_%s module, or attach without --shape",
			kind, kind);
	return fail("cannot set up %s on %s: %s", kind, link->name, error_message());
}

static int put_fq(const struct link *link, uint32_t parent, struct fq_size size)
{
	union netlink_request request;
	struct nlmsghdr *message =
		tc_start_qdisc(&request, link->ifindex, "fq", parent, fq_handle_under(parent));
	struct nlattr *options = mnl_attr_nest_start(message, TCA_OPTIONS);

	mnl_attr_put_u32(message, TCA_FQ_PLIMIT, size.queue + UNSHAPED_ROOM);
	mnl_attr_put_u32(message, TCA_FQ_FLOW_PLIMIT, size.queue);
	mnl_attr_put_u32(message, TCA_FQ_ORPHAN_MASK, FLOW_HASH_MASK);
	mnl_attr_put_u32(message, TCA_FQ_BUCKETS_LOG, FLOW_TREES_LOG);
	mnl_attr_put_u32(message, TCA_FQ_HORIZON, (uint32_t)howmany(size.horizon, 1000));
	/* A packet beyond the horizon was admitted all the same: it leaves at the horizon. */
	mnl_attr_put_u8(message, TCA_FQ_HORIZON_DROP, false);
	mnl_attr_nest_end(message, options);
	return put_qdisc(link, message, "fq");
}

static int put_mq(const struct link *link)
{
	AUTO_GROWING struct tc_qdiscs qdiscs = {0};
	union netlink_request request;

	TRY(tc_list_qdiscs(link->ifindex, &qdiscs));

	const struct tc_qdisc *root = tc_qdisc_at(&qdiscs, TC_H_ROOT);

	if (root && fq_is_ours(root))
		return 0;
	tc_start_qdisc(&request, link->ifindex, "mq", TC_H_ROOT, FQ_ROOT_HANDLE);
	return put_qdisc(link, &request.header, "mq");
}

int fq_set_up(const struct link *link, struct fq_size size)
{
	AUTO_GROWING struct tc_qdiscs qdiscs = {0};

	if (link->tx_queues <= 1)
		return put_fq(link, TC_H_ROOT, size);
	TRY(put_mq(link));
	/* mq starts with a default qdisc on each queue in use, which may be few of the device's. */
	TRY(tc_list_qdiscs(link->ifindex, &qdiscs));
	for (size_t i = 0; i < qdiscs.count; i++)
		if (qdisc_holds_packets(&qdiscs.items[i]))
			TRY(put_fq(link, qdiscs.items[i].parent, size));
	return 0;
}

/* The kernel puts its default back. */
int fq_tear_down(int ifindex)
{
	AUTO_GROWING struct tc_qdiscs qdiscs = {0};

	TRY(tc_list_qdiscs(ifindex, &qdiscs));

	const struct tc_qdisc *root = tc_qdisc_at(&qdiscs, TC_H_ROOT);

	return root && fq_is_ours(root) ? tc_delete_qdisc(ifindex, root) : 0;
}
