/* The datapath's surroundings on the host, so that user space can run the code that the kernel
 * runs: on ordinary memory for `simulate`, and on the live maps for a sweep. */
#pragma once

#include "bpf/platform.h"
#include "compile/table_view.h"
#include "pages/page_memory.h"

struct host {
	struct lb_hashing hashing;
	struct table_view table;
	struct lb_shares *shares;
	struct lb_source_set *sources;
	struct lb_profile *profiles;
	struct lb_proofs *proofs;
	__u64 *datagrams;
	struct lb_turns *turns;
	struct lb_parent_state *parents; /* by index */
	const struct lb_member *members; /* by slot; NULL outside a zone */

	/* In memory. With `live_pages`, each is fetched from there when it is first needed. */
	struct page_store pages;
	const struct page_store *live_pages;
	bool lost_a_page;

	struct lb_bans bans;
	struct lb_control control;
	struct lb_counters counters;

	uint64_t (*clock)(void); /* if it is NULL, the time is `now` */
	uint64_t now;
	uint64_t tick_length; /* 0 for a cached clock that is never behind */
};

static inline void host_fetch_page(struct host *host, uint32_t key)
{
	union lb_page page;

	if (page_store_read(*host->live_pages, key, &page) <= 0 ||
	    page_store_write(host->pages, key, &page) < 0)
		host->lost_a_page = true;
}

LB_INLINE const void *host_page(struct host *host, __u32 key)
{
	if (host->live_pages && !page_memory_find(host->pages, key))
		host_fetch_page(host, key);
	return page_memory_find(host->pages, key);
}

LB_INLINE struct lb_counters *memory_counters(lb_memory host)
{
	return &host->counters;
}

LB_INLINE const struct lb_hashing *memory_hashing(lb_memory host)
{
	return &host->hashing;
}

LB_INLINE struct lb_set *memory_set(lb_memory host, __u32 set)
{
	return set < host->table.count ? &host->table.sets[set] : NULL;
}

LB_INLINE struct lb_set_records *memory_records(lb_memory host, __u32 set)
{
	return set < host->table.count ? &host->table.records[set] : NULL;
}

LB_INLINE const struct lb_prefix_page *memory_prefix_page(lb_memory host, __u32 key)
{
	return host_page(host, key);
}

LB_INLINE const union lb_tree_page *memory_tree_page(lb_memory host, __u32 key)
{
	return host_page(host, key);
}

LB_INLINE struct lb_turns *memory_turns(lb_memory host)
{
	return host->turns;
}

LB_INLINE struct lb_usage *memory_usage(lb_memory host, __u64 label_key)
{
	(void)host;
	(void)label_key;
	return NULL;
}

LB_INLINE struct lb_parent_state *memory_parent(lb_memory host, const struct lb_parent *parent)
{
	return &host->parents[parent->path[parent->depth - 1]];
}

LB_INLINE struct lb_top *memory_top(lb_memory host)
{
	(void)host;
	return NULL;
}

LB_INLINE const struct lb_member *memory_member(lb_memory host, __u32 slot)
{
	return host->members && slot < LB_MEMBER_SLOTS ? &host->members[slot] : NULL;
}

LB_INLINE volatile struct lb_control *memory_control(lb_memory host)
{
	return &host->control;
}

LB_INLINE const struct lb_bans *memory_bans(lb_memory host)
{
	return &host->bans;
}

LB_INLINE struct lb_spills *memory_spills(lb_memory host)
{
	return host->table.spills;
}

LB_INLINE struct lb_shares *memory_shares(lb_memory host)
{
	return host->shares;
}

LB_INLINE struct lb_source_set *memory_sources(lb_memory host, __u32 set)
{
	return &host->sources[set];
}

LB_INLINE struct lb_profile *memory_profile(lb_memory host, __u32 cell)
{
	return &host->profiles[cell];
}

LB_INLINE struct lb_proofs *memory_proofs(lb_memory host)
{
	return host->proofs;
}

LB_INLINE __u64 *memory_datagram(lb_memory host, __u32 place)
{
	return &host->datagrams[place];
}

/* Nothing that runs on the host begins a real ban. */
LB_INLINE struct lb_events *memory_events(lb_memory host)
{
	(void)host;
	return NULL;
}

LB_INLINE __u64 memory_clock(lb_memory host)
{
	return host->clock ? host->clock() : host->now;
}

LB_INLINE __u64 memory_tick(lb_memory host)
{
	return host->tick_length ? host->now / host->tick_length : host->now;
}

LB_INLINE __u64 memory_clock_lag(lb_memory host)
{
	return host->tick_length;
}
