/* The few members of the kernel's structures that bpf/accept.bpf.c reads. libbpf finds their
 * offsets by name when it loads the program. */
#pragma once

#include <linux/types.h>

#define LB_OF_THE_KERNEL __attribute__((preserve_access_index))

/* Whether this kernel was built with that member. */
#define LB_KERNEL_HAS(member) __builtin_preserve_field_info(member, 2)

#define LB_KERNEL_OFFSET(type, member) __builtin_preserve_field_info(((type *)0)->member, 0)
#define LB_KERNEL_TYPE(type) __builtin_btf_type_id(*(type *)0, 1)

struct nf_hook_entries;

struct LB_OF_THE_KERNEL list_head {
	struct list_head *next;
};

struct LB_OF_THE_KERNEL packet_type {
	__u16 type;
	struct list_head list;
};

struct LB_OF_THE_KERNEL netns_nf {
	struct nf_hook_entries *hooks_ipv4[5], *hooks_ipv6[5];
};

struct LB_OF_THE_KERNEL netns_ipv4 {
	__u8 sysctl_tcp_syncookies, sysctl_tcp_sack, sysctl_tcp_window_scaling,
		sysctl_tcp_timestamps;
	int sysctl_tcp_rmem[3];
};

struct LB_OF_THE_KERNEL net {
	struct netns_ipv4 ipv4;
	struct netns_nf nf;
	struct list_head ptype_specific;
};

struct LB_OF_THE_KERNEL net_device {
	struct nf_hook_entries *nf_hooks_ingress;
	struct list_head ptype_specific;
	void *rx_handler;
};

struct LB_OF_THE_KERNEL sk_buff {
	struct net_device *dev;
};

typedef struct LB_OF_THE_KERNEL {
	struct net *net;
} possible_net_t;

struct LB_OF_THE_KERNEL sock_common {
	possible_net_t skc_net;
};

struct LB_OF_THE_KERNEL sock {
	struct sock_common __sk_common;
	int sk_rcvbuf;
	__u32 sk_ack_backlog, sk_max_ack_backlog;
};

struct LB_OF_THE_KERNEL tcp_sock {
	_Bool is_mptcp;
	void *md5sig_info, *ao_info;
};

/* This one is part of the kernel's interface, and its layout is fixed. */
struct bpf_tcp_req_attrs {
	__u32 rcv_tsval, rcv_tsecr;
	__u16 mss;
	__u8 rcv_wscale, snd_wscale, ecn_ok, wscale_ok, sack_ok, tstamp_ok, usec_ts_ok;
	__u8 reserved[3];
};

struct __sk_buff;

extern int bpf_sk_assign_tcp_reqsk(struct __sk_buff *skb, struct sock *listener,
				   struct bpf_tcp_req_attrs *attributes, int size)
	__attribute__((section(".ksyms")));
extern void *bpf_cast_to_kern_ctx(void *context) __attribute__((section(".ksyms")));
extern void *bpf_rdonly_cast(const void *object, __u32 type) __attribute__((section(".ksyms")));
