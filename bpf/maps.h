/* This file declares the BPF maps, and provides the memory and the clock of platform.h in the
 * kernel. User space creates all the maps, and decides their sizes. */
#pragma once

#include "bpf/platform.h"
#include "lb_maps.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

const volatile struct lb_frozen frozen SEC(".rodata.config");

#define DECLARE_MAP(role, name, map_type, key, value, ...) \
	struct {                                           \
		__uint(type, BPF_MAP_TYPE_##map_type);     \
		__uint(key_size, sizeof(key));             \
		__uint(value_size, sizeof(value));         \
		__uint(max_entries, 1);                    \
	} name SEC(".maps");
#define DECLARE_VARIABLE(role, name, variable, section, value, ...) \
	__typeof__(value) variable SEC(section);

LB_MAPS(DECLARE_MAP, DECLARE_VARIABLE)

#define LB_NO_MEMORY lb_memory memory __attribute__((unused))

LB_INLINE void *map_entry(void *map, __u32 key)
{
	return bpf_map_lookup_elem(map, &key);
}

LB_INLINE struct lb_counters *memory_counters(lb_memory memory)
{
	return memory;
}

LB_INLINE const struct lb_hashing *memory_hashing(LB_NO_MEMORY)
{
	const struct lb_hashing *hashing = (const struct lb_hashing *)&frozen.config.hashing;

	LB_OPAQUE(hashing);
	return hashing;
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
	const struct lb_prefix_page *page = map_entry(&lb_first_pages, key);

	LB_OPAQUE(page);
	return page ? page : map_entry(&lb_pages, key);
}

LB_INLINE const union lb_tree_page *memory_tree_page(LB_NO_MEMORY, __u32 key)
{
	return map_entry(&lb_pages, key);
}

LB_INLINE struct lb_turns *memory_turns(LB_NO_MEMORY)
{
	return map_entry(&lb_turns, 0);
}

LB_INLINE struct lb_usage *memory_usage(LB_NO_MEMORY, __u64 label_key)
{
	/* Root finds the maps through the program, so the program must refer to the labels' map
	 * too, although it never reads it. */
	__asm__ volatile("" : : "r"(&lb_labels));
	return bpf_map_lookup_elem(&lb_usage, &label_key);
}

LB_INLINE struct lb_parent_state *memory_parent(LB_NO_MEMORY, const struct lb_parent *parent)
{
	__u64 key = parent->key;

	return bpf_map_lookup_elem(&lb_parents, &key);
}

LB_INLINE struct lb_top *memory_top(LB_NO_MEMORY)
{
	return map_entry(&lb_top, 0);
}

LB_INLINE const struct lb_member *memory_member(LB_NO_MEMORY, __u32 slot)
{
	return map_entry(&lb_members, slot);
}

LB_INLINE volatile struct lb_control *memory_control(LB_NO_MEMORY)
{
	return &control;
}

LB_INLINE const struct lb_bans *memory_bans(LB_NO_MEMORY)
{
	return &manual_bans;
}

LB_INLINE struct lb_spills *memory_spills(LB_NO_MEMORY)
{
	return map_entry(&lb_spills, 0);
}

LB_INLINE struct lb_shares *memory_shares(LB_NO_MEMORY)
{
	return map_entry(&lb_shares, 0);
}

LB_INLINE struct lb_source_set *memory_sources(LB_NO_MEMORY, __u32 set)
{
	return map_entry(&lb_sources, set);
}

LB_INLINE struct lb_profile *memory_profile(LB_NO_MEMORY, __u32 cell)
{
	return map_entry(&lb_profiles, cell);
}

LB_INLINE struct lb_proofs *memory_proofs(LB_NO_MEMORY)
{
	return map_entry(&lb_proofs, 0);
}

LB_INLINE __u64 *memory_datagram(LB_NO_MEMORY, __u32 place)
{
	return map_entry(&lb_datagrams, place);
}

LB_INLINE struct lb_events *memory_events(LB_NO_MEMORY)
{
	return map_entry(&lb_events, 0);
}

LB_INLINE __u64 memory_clock(LB_NO_MEMORY)
{
	return bpf_ktime_get_ns();
}

LB_INLINE __u64 memory_tick(LB_NO_MEMORY)
{
	return bpf_jiffies64();
}

LB_INLINE __u64 memory_clock_lag(LB_NO_MEMORY)
{
	return frozen.kernel.clock_lag;
}

/* The writer fills the idle buffer and then stores the generation. Hiding the offset keeps it a
 * part of the address, so the buffer is read after the generation on every kind of CPU. */
LB_INLINE const struct lb_policy *policy_in_force(void)
{
	__u64 index = control.generation & 1;

	LB_OPAQUE(index);

	const struct lb_policy *policy = &policies[index];

	/* Or clang works the address out again for each use. */
	LB_OPAQUE(policy);
	return policy;
}
