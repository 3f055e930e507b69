/* The maps, and the datapath's view of them. User space creates them all, and has the sizes. */
#pragma once

#include "platform.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

const volatile struct lb_config config SEC(".rodata.config");

#define LB_MAP(name, map_type, value_type)              \
	struct {                                        \
		__uint(type, map_type);                 \
		__uint(key_size, sizeof(__u32));        \
		__uint(value_size, sizeof(value_type)); \
		__uint(max_entries, 1);                 \
	} name SEC(".maps")

LB_MAP(lb_control, BPF_MAP_TYPE_ARRAY, struct lb_control);
LB_MAP(lb_policy, BPF_MAP_TYPE_ARRAY, struct lb_policy);
LB_MAP(lb_prefixes, BPF_MAP_TYPE_HASH, struct lb_prefix_page);
LB_MAP(lb_sets, BPF_MAP_TYPE_ARRAY, struct lb_set);
LB_MAP(lb_records, BPF_MAP_TYPE_ARRAY, struct lb_set_records);
LB_MAP(lb_spills, BPF_MAP_TYPE_ARRAY, struct lb_spills);
LB_MAP(lb_counters, BPF_MAP_TYPE_PERCPU_ARRAY, struct lb_counters);
LB_MAP(lb_shares, BPF_MAP_TYPE_ARRAY, struct lb_shares);
LB_MAP(lb_samples, BPF_MAP_TYPE_ARRAY, struct lb_samples);
LB_MAP(lb_workspace, BPF_MAP_TYPE_PERCPU_ARRAY, struct lb_workspace);

#define LB_MEMORY ((lb_memory)0)
#define LB_NO_MEMORY lb_memory memory __attribute__((unused))

LB_INLINE void *map_entry(void *map, __u32 key)
{
	return bpf_map_lookup_elem(map, &key);
}

LB_INLINE const volatile struct lb_hashing *memory_hashing(LB_NO_MEMORY)
{
	return &config.hashing;
}

LB_INLINE struct lb_set *memory_set(LB_NO_MEMORY, __u32 set)
{
	return map_entry(&lb_sets, set);
}

LB_INLINE struct lb_set_records *memory_records(LB_NO_MEMORY, __u32 set)
{
	return map_entry(&lb_records, set);
}

LB_INLINE const struct lb_prefix_page *memory_prefix_page(LB_NO_MEMORY, __u32 key)
{
	return map_entry(&lb_prefixes, key);
}

LB_INLINE struct lb_counters *memory_counters(LB_NO_MEMORY)
{
	return map_entry(&lb_counters, 0);
}

LB_INLINE struct lb_workspace *memory_workspace(LB_NO_MEMORY)
{
	return map_entry(&lb_workspace, 0);
}

LB_INLINE struct lb_spills *memory_spills(LB_NO_MEMORY)
{
	return map_entry(&lb_spills, 0);
}

LB_INLINE struct lb_shares *memory_shares(LB_NO_MEMORY)
{
	return map_entry(&lb_shares, 0);
}

LB_INLINE __u32 memory_generation(LB_NO_MEMORY)
{
	const struct lb_control *control = map_entry(&lb_control, 0);

	return control ? LB_READ(control->generation) : 0;
}

/* The tick count is a plain load and the clock a call, so the coarse clock is the precise one, read
 * once in each tick on each CPU. */
LB_INLINE __u64 memory_clock(lb_memory memory, bool precise)
{
	struct lb_workspace *workspace = memory_workspace(memory);
	__u64 tick = bpf_jiffies64();

	if (!workspace)
		return 0;
	if (LB_UNLIKELY(precise || tick != workspace->tick)) {
		workspace->tick = tick;
		workspace->clock = bpf_ktime_get_ns();
	}
	return workspace->clock;
}
