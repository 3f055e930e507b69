/* The lookups in conntrack. bpf/standing/tracked.h says how they get into the datapath. */
#include "bpf/proof/kernel_types.h"
#include "bpf/sockets.h"
#include "bpf/standing/tracked.h"

#include <linux/netfilter/nf_conntrack_common.h>

#define REPLY_DIRECTION 1

struct LB_OF_THE_KERNEL nf_conn {
	unsigned long status;
};

/* As Linux 6.1 has it. Later kernels have a longer one, and take this too. */
struct bpf_ct_opts {
	__s32 netns_id, error;
	__u8 l4proto, dir, reserved[2];
};

/* They are weak, since a kernel may have conntrack without them. It then lacks that type too. */
#define OPTIONAL __attribute__((weak, section(".ksyms")))
#define KERNEL_HAS_LOOKUPS __builtin_preserve_type_info(*(struct bpf_ct_opts *)0, 0)

extern struct nf_conn *bpf_xdp_ct_lookup(struct xdp_md *context, struct bpf_sock_tuple *tuple,
					 __u32 tuple_size, struct bpf_ct_opts *options,
					 __u32 options_size) OPTIONAL;
extern struct nf_conn *bpf_skb_ct_lookup(struct __sk_buff *skb, struct bpf_sock_tuple *tuple,
					 __u32 tuple_size, struct bpf_ct_opts *options,
					 __u32 options_size) OPTIONAL;
extern void bpf_ct_release(struct nf_conn *connection) OPTIONAL;

/* Any stray packet that reaches the stack leaves an entry. That is no connection until it has been
 * answered or translated, or else a flood that repeats itself would soon count as solicited. */
LB_INLINE enum lb_tracked judge_entry(__u64 status, __u8 direction)
{
	if (direction == REPLY_DIRECTION)
		return status & IPS_SRC_NAT ? LB_TRACKED_MASQUERADED : LB_TRACKED_OUTWARD;
	return status & (IPS_SEEN_REPLY | IPS_NAT_MASK) ? LB_TRACKED_INWARD : LB_NOT_TRACKED;
}

LB_INLINE enum lb_tracked ask(void *context, bool is_xdp, const struct lb_key *key)
{
	struct bpf_ct_opts options = {.netns_id = BPF_F_CURRENT_NETNS, .l4proto = key->proto};
	struct bpf_sock_tuple tuple = {0};
	__u32 size = sockets_tuple(key, &tuple);
	struct nf_conn *connection =
		is_xdp ? bpf_xdp_ct_lookup(context, &tuple, size, &options, sizeof(options))
		       : bpf_skb_ct_lookup(context, &tuple, size, &options, sizeof(options));

	if (!connection)
		return LB_NOT_TRACKED;

	__u64 status = connection->status;

	bpf_ct_release(connection);
	return judge_entry(status, options.dir);
}

__u32 xdp_ask_conntrack(struct xdp_md *context, const struct lb_key *key)
{
	return KERNEL_HAS_LOOKUPS && key ? ask(context, true, key) : LB_NOT_TRACKED;
}

__u32 tc_ask_conntrack(struct __sk_buff *skb, const struct lb_key *key)
{
	return KERNEL_HAS_LOOKUPS && key ? ask(skb, false, key) : LB_NOT_TRACKED;
}
