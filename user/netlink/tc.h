/* A device's qdiscs, and the filters on its clsact. Listing needs no privilege, and a device that
 * is gone has none of either. */
#pragma once

#include "lb_policy.h"
#include "netlink/netlink.h"
#include "util/growing.h"

#include <linux/pkt_sched.h>

/* "lb": the handle of our filters, and the major number of our root qdiscs. */
#define TC_OUR_HANDLE 0x6c62U

#define TC_KIND_SIZE 16

struct tc_qdisc {
	int ifindex;
	char kind[TC_KIND_SIZE];
	uint32_t handle; /* 0 in those that the kernel made by default */
	uint32_t parent; /* TC_H_ROOT, TC_H_CLSACT (for an ingress qdisc too) or a class */
	uint32_t drops;
	uint32_t backlog; /* packets */
};

struct tc_qdiscs GROWING(struct tc_qdisc);

struct tc_filter {
	char kind[TC_KIND_SIZE];
	uint32_t chain;
	uint32_t handle;
	uint16_t priority;
	uint16_t protocol;     /* network byte order */
	uint32_t program_id;   /* the rest is for the kind "bpf" */
	char program_name[32]; /* without the ":[ID]" that libbpf and tc append */
	bool direct_action;    /* for tc_put_classifier(): the program returns a verdict */
	int redirect_ifindex;  /* where its first action sends packets, or 0 */
};

struct tc_filters GROWING(struct tc_filter);

#define TC_ANY_DEVICE (-1)

/* It takes as long for one device as for all. */
int tc_list_qdiscs(int ifindex, struct tc_qdiscs *qdiscs);
/* The clsact or ingress qdisc, without a listing. Its kind is empty if there is neither. */
int tc_get_clsact(int ifindex, struct tc_qdisc *qdisc);
const struct tc_qdisc *tc_qdisc_at(const struct tc_qdiscs *qdiscs, uint32_t parent);

/* Starts a request to create a qdisc, or to change it if that handle is there. Options may follow.
 * tc_put_qdisc() sends it, and leaves errno at ENOENT if the kernel lacks that kind. */
struct nlmsghdr *tc_start_qdisc(union netlink_request *request, int ifindex, const char *kind,
				uint32_t parent, uint32_t handle);
int tc_put_qdisc(const struct nlmsghdr *message);
int tc_delete_qdisc(int ifindex, const struct tc_qdisc *qdisc);

/* Adds a clsact qdisc, unless that or an ingress qdisc is there. Unlike libbpf's way, this leaves
 * txqueuelen as it was. */
int tc_add_clsact(int ifindex);

/* In the order in which they run. */
int tc_list_filters(int ifindex, enum lb_direction direction, struct tc_filters *filters);

/* Creates or replaces the bpf filter with that priority, handle and program name. With a
 * redirect_ifindex, the packets that the program picks leave through that device. */
int tc_put_classifier(int ifindex, enum lb_direction direction, const struct tc_filter *filter,
		      int program_fd);
int tc_delete_filter(int ifindex, enum lb_direction direction, const struct tc_filter *filter);
