#include "netlink/tc.h"

#include "netlink/link.h"
#include "util/error.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/gen_stats.h>
#include <linux/pkt_cls.h>
#include <linux/tc_act/tc_mirred.h>
#include <string.h>

#define FIRST_ACTION 1

struct qdisc_listing {
	int ifindex;
	struct tc_qdiscs *qdiscs;
};

static const struct nlattr *find(const struct nlmsghdr *message, uint16_t type)
{
	return netlink_find(message, sizeof(struct tcmsg), type);
}

/* The kernel dumps the qdiscs of every device. */
static int on_qdisc(const struct nlmsghdr *message, void *context)
{
	const struct tcmsg *fixed = mnl_nlmsg_get_payload(message);
	const struct qdisc_listing *listing = context;
	struct tc_qdiscs *qdiscs = listing->qdiscs;
	struct tc_qdisc qdisc = {.ifindex = fixed->tcm_ifindex,
				 .handle = fixed->tcm_handle,
				 .parent = fixed->tcm_parent};
	struct gnet_stats_queue queue;

	if (fixed->tcm_ifindex != listing->ifindex && listing->ifindex != TC_ANY_DEVICE)
		return MNL_CB_OK;
	netlink_read_string(find(message, TCA_KIND), qdisc.kind, sizeof(qdisc.kind));
	netlink_read(netlink_find_nested(find(message, TCA_STATS2), TCA_STATS_QUEUE), &queue,
		     sizeof(queue));
	qdisc.drops = queue.drops;
	qdisc.backlog = queue.qlen;
	APPEND(qdiscs, qdisc);
	return MNL_CB_OK;
}

int tc_list_qdiscs(int ifindex, struct tc_qdiscs *qdiscs)
{
	struct qdisc_listing listing = {ifindex, qdiscs};
	struct tcmsg fixed = {.tcm_ifindex = MAX(ifindex, 0)};
	union netlink_request request;

	qdiscs->count = 0;
	netlink_start(&request, RTM_GETQDISC, NLM_F_DUMP, &fixed, sizeof(fixed));
	if (netlink_exchange(&request.header, on_qdisc, &listing) < 0)
		return fail("cannot list qdiscs: %s", error_message());
	return 0;
}

/* The kernel answers only if it is asked for an echo. Where that qdisc was removed, it has one of
 * its own there, which it does not show. */
int tc_get_clsact(int ifindex, struct tc_qdisc *qdisc)
{
	struct tcmsg fixed = {.tcm_ifindex = ifindex, .tcm_parent = TC_H_CLSACT};
	AUTO_GROWING struct tc_qdiscs found = {0};
	struct qdisc_listing listing = {ifindex, &found};
	union netlink_request request;

	netlink_start(&request, RTM_GETQDISC, NLM_F_ECHO, &fixed, sizeof(fixed));
	if (netlink_exchange(&request.header, on_qdisc, &listing) < 0 && errno != ENOENT &&
	    errno != ENODEV && errno != EINVAL)
		return fail("cannot look for a clsact qdisc: %s", error_message());
	*qdisc = found.count ? found.items[0] : (struct tc_qdisc){0};
	return 0;
}

const struct tc_qdisc *tc_qdisc_at(const struct tc_qdiscs *qdiscs, uint32_t parent)
{
	for (size_t i = 0; i < qdiscs->count; i++)
		if (qdiscs->items[i].parent == parent)
			return &qdiscs->items[i];
	return NULL;
}

struct nlmsghdr *tc_start_qdisc(union netlink_request *request, int ifindex, const char *kind,
				uint32_t parent, uint32_t handle)
{
	struct tcmsg fixed = {.tcm_ifindex = ifindex, .tcm_parent = parent, .tcm_handle = handle};
	struct nlmsghdr *message = netlink_start(
		request, RTM_NEWQDISC, NLM_F_CREATE | NLM_F_REPLACE, &fixed, sizeof(fixed));

	mnl_attr_put_strz(message, TCA_KIND, kind);
	return message;
}

/* With any new qdisc, the kernel raises a virtual device's txqueuelen from 0 to 1000 for good.
 * None of ours reads it, so it goes back at once and detach has nothing to remember. */
int tc_put_qdisc(const struct nlmsghdr *message)
{
	const struct tcmsg *fixed = mnl_nlmsg_get_payload(message);
	struct link before;

	TRY(link_get(fixed->tcm_ifindex, &before));
	TRY(netlink_exchange(message, NULL, NULL));
	return before.tx_queue_length ? 0 : link_set_tx_queue_length(before.ifindex, 0);
}

int tc_delete_qdisc(int ifindex, const struct tc_qdisc *qdisc)
{
	struct tcmsg fixed = {
		.tcm_ifindex = ifindex, .tcm_parent = qdisc->parent, .tcm_handle = qdisc->handle};
	union netlink_request request;

	netlink_start(&request, RTM_DELQDISC, 0, &fixed, sizeof(fixed));
	if (netlink_exchange(&request.header, NULL, NULL) < 0)
		return fail("cannot remove the %s qdisc: %s", qdisc->kind, error_message());
	return 0;
}

int tc_add_clsact(int ifindex)
{
	union netlink_request request;
	struct tc_qdisc present;

	TRY(tc_get_clsact(ifindex, &present));
	if (*present.kind)
		return 0;
	tc_start_qdisc(&request, ifindex, "clsact", TC_H_CLSACT, TC_H_MAJ(TC_H_CLSACT));
	if (tc_put_qdisc(&request.header) == 0)
		return 0;
	if (errno == ENOENT)
		return fail("this kernel has no clsact qdisc; install its module sch_ingress");
	return fail("cannot add a clsact qdisc: %s", error_message());
}

static struct nlmsghdr *start_filter(union netlink_request *request, uint16_t type, uint16_t flags,
				     int ifindex, enum lb_direction direction,
				     const struct tc_filter *filter)
{
	uint32_t side = direction == LB_INGRESS ? TC_H_MIN_INGRESS : TC_H_MIN_EGRESS;
	struct tcmsg fixed = {
		.tcm_ifindex = ifindex,
		.tcm_parent = TC_H_MAKE(TC_H_CLSACT, side),
		.tcm_handle = filter->handle,
		.tcm_info = TC_H_MAKE((uint32_t)filter->priority << 16, filter->protocol),
	};

	return netlink_start(request, type, flags, &fixed, sizeof(fixed));
}

static int read_redirect(const struct nlattr *actions)
{
	const struct nlattr *action = netlink_find_nested(actions, FIRST_ACTION);
	const struct nlattr *options = netlink_find_nested(action, TCA_ACT_OPTIONS);
	char kind[TC_KIND_SIZE];
	struct tc_mirred mirred;

	netlink_read_string(netlink_find_nested(action, TCA_ACT_KIND), kind, sizeof(kind));
	netlink_read(netlink_find_nested(options, TCA_MIRRED_PARMS), &mirred, sizeof(mirred));
	return strcmp(kind, "mirred") == 0 ? (int)mirred.ifindex : 0;
}

static void read_bpf_options(const struct nlattr *options, struct tc_filter *filter)
{
	filter->program_id = netlink_read_u32(netlink_find_nested(options, TCA_BPF_ID));
	filter->redirect_ifindex = read_redirect(netlink_find_nested(options, TCA_BPF_ACT));
	netlink_read_string(netlink_find_nested(options, TCA_BPF_NAME), filter->program_name,
			    sizeof(filter->program_name));
	*strchrnul(filter->program_name, ':') = '\0';
}

static int on_filter(const struct nlmsghdr *message, void *context)
{
	const struct tcmsg *fixed = mnl_nlmsg_get_payload(message);
	struct tc_filters *filters = context;
	struct tc_filter filter = {
		.chain = netlink_read_u32(find(message, TCA_CHAIN)),
		.handle = fixed->tcm_handle,
		.priority = (uint16_t)(fixed->tcm_info >> 16),
		.protocol = (uint16_t)fixed->tcm_info,
	};

	/* Each priority starts with a heading that is no filter. */
	if (!filter.handle)
		return MNL_CB_OK;
	netlink_read_string(find(message, TCA_KIND), filter.kind, sizeof(filter.kind));
	if (strcmp(filter.kind, "bpf") == 0)
		read_bpf_options(find(message, TCA_OPTIONS), &filter);
	APPEND(filters, filter);
	return MNL_CB_OK;
}

int tc_list_filters(int ifindex, enum lb_direction direction, struct tc_filters *filters)
{
	union netlink_request request;
	struct tc_filter any = {0};

	filters->count = 0;
	start_filter(&request, RTM_GETTFILTER, NLM_F_DUMP, ifindex, direction, &any);
	if (netlink_exchange(&request.header, on_filter, filters) < 0)
		return fail("cannot list tc filters: %s", error_message());
	return 0;
}

static void put_redirect(struct nlmsghdr *message, int ifindex)
{
	struct tc_mirred mirred = {
		.action = TC_ACT_STOLEN, .eaction = TCA_EGRESS_REDIR, .ifindex = (uint32_t)ifindex};
	struct nlattr *actions = mnl_attr_nest_start(message, TCA_BPF_ACT);
	struct nlattr *action = mnl_attr_nest_start(message, FIRST_ACTION);

	mnl_attr_put_strz(message, TCA_ACT_KIND, "mirred");

	struct nlattr *options = mnl_attr_nest_start(message, TCA_ACT_OPTIONS);

	mnl_attr_put(message, TCA_MIRRED_PARMS, sizeof(mirred), &mirred);
	mnl_attr_nest_end(message, options);
	mnl_attr_nest_end(message, action);
	mnl_attr_nest_end(message, actions);
}

int tc_put_classifier(int ifindex, enum lb_direction direction, const struct tc_filter *filter,
		      int program_fd)
{
	struct tc_filter place = *filter;
	union netlink_request request;

	place.protocol = htons(ETH_P_ALL);

	struct nlmsghdr *message = start_filter(
		&request, RTM_NEWTFILTER, NLM_F_CREATE | NLM_F_REPLACE, ifindex, direction, &place);

	mnl_attr_put_strz(message, TCA_KIND, "bpf");

	struct nlattr *options = mnl_attr_nest_start(message, TCA_OPTIONS);

	mnl_attr_put_u32(message, TCA_BPF_FD, (uint32_t)program_fd);
	mnl_attr_put_strz(message, TCA_BPF_NAME, filter->program_name);
	if (filter->direct_action)
		mnl_attr_put_u32(message, TCA_BPF_FLAGS, TCA_BPF_FLAG_ACT_DIRECT);
	if (filter->redirect_ifindex)
		put_redirect(message, filter->redirect_ifindex);
	mnl_attr_nest_end(message, options);
	if (netlink_exchange(message, NULL, NULL) == 0)
		return 0;
	if (errno == ENOENT)
		return fail("this kernel cannot attach %s (%s); install its module cls_bpf%s",
			    filter->program_name, error_message(),
			    filter->redirect_ifindex ? ", and act_mirred" : "");
	return fail("cannot attach %s: %s", filter->program_name, error_message());
}

int tc_delete_filter(int ifindex, enum lb_direction direction, const struct tc_filter *filter)
{
	union netlink_request request;
	struct nlmsghdr *message =
		start_filter(&request, RTM_DELTFILTER, 0, ifindex, direction, filter);

	mnl_attr_put_strz(message, TCA_KIND, filter->kind);
	mnl_attr_put_u32(message, TCA_CHAIN, filter->chain);
	if (netlink_exchange(message, NULL, NULL) < 0)
		return fail("cannot remove the tc filter at priority %u: %s", filter->priority,
			    error_message());
	return 0;
}
