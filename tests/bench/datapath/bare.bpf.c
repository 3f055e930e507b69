/* Programs that only give a verdict: what a hook costs before any limiter runs in it. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_helpers.h>

SEC("xdp")
int xdp_pass(void)
{
	return XDP_PASS;
}

SEC("xdp")
int xdp_drop(void)
{
	return XDP_DROP;
}

SEC("xdp")
int xdp_answer(void)
{
	return XDP_TX;
}

SEC("tc")
int tc_answer(struct __sk_buff *skb)
{
	return (int)bpf_redirect(skb->ifindex, 0);
}

SEC("tc")
int tc_pass(void)
{
	return TC_ACT_UNSPEC;
}

SEC("tc")
int tc_drop(void)
{
	return TC_ACT_SHOT;
}

/* For htb, as an ISP would classify: class 1:N, where N is the low half of the IPv4 source. */
SEC("tc")
int tc_classify(struct __sk_buff *skb)
{
	__u8 source[4] = {0};

	bpf_skb_load_bytes(skb, ETH_HLEN + offsetof(struct iphdr, saddr), source, sizeof(source));
	skb->priority = 1U << 16 | (__u32)source[2] << 8 | source[3];
	return TC_ACT_UNSPEC;
}
