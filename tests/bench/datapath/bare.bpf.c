/* Programs that only give a verdict: what a hook costs before any limiter runs in it. */
#include <linux/bpf.h>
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
