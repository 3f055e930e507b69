/* A limiter that is compiled for one policy, to show what that policy's buckets must cost.
 *
 * Like lbctl, it has a table of near and far sets, reads the clock once a tick, counts what it
 * passes and drops, and charges no bucket until all have room. Unlike lbctl, it applies every limit
 * to every packet, and knows only unfragmented TCP and UDP in IPv4 without options. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/udp.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

enum scope {
	FLOW,
	SRC,
	SRC_24,
	DST,
	TOTAL
};

struct limit {
	enum scope scope;
	__u64 unit_ns; /* how long a packet or a byte takes to drain */
	__u64 burst;
	bool in_bytes;
};

/* The benchmark defines these for each workload. */
#ifndef LIMITS
#define LIMITS {.scope = FLOW, .unit_ns = 1000000, .burst = 250},
#endif

#ifndef VERDICT_WITHIN_LIMITS
#define VERDICT_WITHIN_LIMITS XDP_PASS
#endif

static const struct limit limits[] = {LIMITS};

#define LIMIT_COUNT (sizeof(limits) / sizeof(limits[0]))
#define UNROLLED _Pragma("clang loop unroll(full)")

#define WAYS 4
#define NEAR_BITS 15
#define NEAR_SETS (1U << NEAR_BITS)
#define ALL_SETS (1U << 18)
#define SPILL_TIME_SHIFT 24
#define DROPS_A_SAMPLE 128
#define FRAGMENT_BITS 0x3fff
#define VERSION_4_WITHOUT_OPTIONS 0x45

struct bucket {
	__u64 empty_at;
	__u32 fingerprint;
	__u32 sampled_drops;
};

struct set {
	struct bucket ways[WAYS];
};

struct tally {
	__u64 packets, bytes;
};

struct cpu_state {
	__u64 jiffies, now;
	struct tally passed[LIMIT_COUNT], dropped[LIMIT_COUNT];
};

struct headers {
	struct ethhdr ethernet;
	struct iphdr ip;
	struct udphdr ports; /* TCP has them in the same place */
} __attribute__((packed, aligned(2)));

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE); /* which also puts each set on a cache line of its own */
	__uint(max_entries, ALL_SETS);
	__type(key, __u32);
	__type(value, struct set);
} table SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpu_states SEC(".maps");

/* For each near set, a coarse time after which no key of its own is left in a far set. */
__u32 spills_end[NEAR_SETS];

/* The compiler would read a field of a packed structure in halves. */
static __always_inline __u64 word_at(const struct headers *packet, __u32 offset)
{
	return *(const __u32 *)((const char *)packet + offset);
}

#define WORD(packet, field) word_at(packet, __builtin_offsetof(struct headers, field))

static __always_inline bool is_understood(const struct headers *packet)
{
	return packet->ethernet.h_proto == bpf_htons(ETH_P_IP) &&
	       *((const __u8 *)packet + ETH_HLEN) == VERSION_4_WITHOUT_OPTIONS &&
	       !(packet->ip.frag_off & bpf_htons(FRAGMENT_BITS)) &&
	       (packet->ip.protocol == IPPROTO_UDP || packet->ip.protocol == IPPROTO_TCP);
}

static __always_inline __u64 hash_key(const struct headers *packet, __u32 limit)
{
	enum scope scope = limits[limit].scope;
	__u64 sum = (limit + 1) * 0xc2b2ae3d27d4eb4fULL;

	if (scope == FLOW || scope == SRC)
		sum += WORD(packet, ip.saddr) * 0xff51afd7ed558ccdULL;
	if (scope == SRC_24)
		sum += (WORD(packet, ip.saddr) & bpf_htonl(0xffffff00)) * 0xff51afd7ed558ccdULL;
	if (scope == FLOW || scope == DST)
		sum += WORD(packet, ip.daddr) * 0xc4ceb9fe1a85ec53ULL;
	if (scope == FLOW)
		sum += WORD(packet, ports) * 0x87c37b91114253d5ULL +
		       packet->ip.protocol * 0x4cf5ad432745937fULL;
	return (sum ^ sum >> 32) * 0x94d049bb133111ebULL;
}

static __always_inline __u32 near_index(__u64 hash)
{
	return (__u32)(hash >> (64 - NEAR_BITS));
}

static __always_inline struct set *near_set(__u64 hash)
{
	__u32 index = near_index(hash);

	return bpf_map_lookup_elem(&table, &index);
}

static __always_inline struct set *far_set(__u64 hash)
{
	__u64 fraction = hash * 0x2545f4914f6cdd1dULL >> 32;
	__u32 index = NEAR_SETS + (__u32)(fraction * (ALL_SETS - NEAR_SETS) >> 32);

	return bpf_map_lookup_elem(&table, &index);
}

static __always_inline struct bucket *bucket_in(struct set *set, __u64 hash)
{
	UNROLLED
	for (__u32 way = 0; way < WAYS; way++)
		if (set->ways[way].fingerprint == (__u32)hash)
			return &set->ways[way];
	return NULL;
}

static __always_inline struct bucket *find_bucket(struct set *near, __u64 hash, __u64 now)
{
	struct bucket *bucket = bucket_in(near, hash);

	if (bucket || spills_end[near_index(hash)] < now >> SPILL_TIME_SHIFT)
		return bucket;

	struct set *far = far_set(hash);

	return far ? bucket_in(far, hash) : NULL;
}

static __always_inline bool replace(struct bucket *bucket, __u64 seen, __u64 empty_at)
{
	return __sync_bool_compare_and_swap(&bucket->empty_at, seen, empty_at);
}

/* Takes an empty bucket of the near set, or else the emptiest of the far set. It is a global
 * function so that the verifier checks it once, and not on each path through the limits. */
__noinline int add_bucket(__u64 hash, __u64 now, __u64 empty_at)
{
	struct set *set = near_set(hash);

	if (!set)
		return 0;
	UNROLLED
	for (__u32 way = 0; way < WAYS; way++) {
		struct bucket *bucket = &set->ways[way];
		__u64 seen = bucket->empty_at;

		if (seen <= now && replace(bucket, seen, empty_at)) {
			bucket->fingerprint = (__u32)hash;
			return 0;
		}
	}

	set = far_set(hash);
	if (!set)
		return 0;

	struct bucket *emptiest = &set->ways[0];

	UNROLLED
	for (__u32 way = 1; way < WAYS; way++)
		if (set->ways[way].empty_at < emptiest->empty_at)
			emptiest = &set->ways[way];
	replace(emptiest, emptiest->empty_at, empty_at);
	emptiest->fingerprint = (__u32)hash;
	spills_end[near_index(hash)] = (__u32)(empty_at >> SPILL_TIME_SHIFT) + 1;
	return 0;
}

static __always_inline __u64 cached_time(struct cpu_state *cpu)
{
	__u64 jiffies = bpf_jiffies64();

	if (cpu->jiffies != jiffies) {
		cpu->jiffies = jiffies;
		cpu->now = bpf_ktime_get_ns();
	}
	return cpu->now;
}

static __always_inline __u64 drain_ns(__u32 limit, __u64 length)
{
	return limits[limit].unit_ns * (limits[limit].in_bytes ? length : 1);
}

static __always_inline bool has_room(const struct bucket *bucket, __u32 limit, __u64 length,
				     __u64 now)
{
	return bucket->empty_at + drain_ns(limit, length) <=
	       now + limits[limit].burst * limits[limit].unit_ns;
}

static __always_inline void charge(struct bucket *bucket, __u64 hash, __u64 now, __u64 cost_ns)
{
	if (bucket) {
		__u64 seen = bucket->empty_at;

		replace(bucket, seen, (seen > now ? seen : now) + cost_ns);
	} else {
		add_bucket(hash, now, now + cost_ns);
	}
}

/* Returns how many packets it held before. */
static __always_inline __u64 count(struct tally *tally, __u64 length)
{
	tally->bytes += length;
	return tally->packets++;
}

SEC("xdp")
int yardstick(struct xdp_md *context)
{
	const struct headers *packet = (const struct headers *)(long)context->data;
	const char *end = (const char *)(long)context->data_end;

	if ((const char *)(packet + 1) > end || !is_understood(packet))
		return XDP_PASS;

	__u32 only = 0;
	struct cpu_state *cpu = bpf_map_lookup_elem(&cpu_states, &only);

	if (!cpu)
		return XDP_PASS;

	__u64 now = cached_time(cpu), length = (__u64)(end - (const char *)packet);
	__u64 hashes[LIMIT_COUNT];
	struct set *sets[LIMIT_COUNT];
	struct bucket *buckets[LIMIT_COUNT];

	/* Each set is read here, so that the waits for memory overlap. */
	UNROLLED
	for (__u32 limit = 0; limit < LIMIT_COUNT; limit++) {
		hashes[limit] = hash_key(packet, limit);
		sets[limit] = near_set(hashes[limit]);
		if (!sets[limit])
			return XDP_PASS;
		(void)*(volatile __u64 *)&sets[limit]->ways[0].empty_at;
	}
	UNROLLED
	for (__u32 limit = 0; limit < LIMIT_COUNT; limit++) {
		struct bucket *bucket = find_bucket(sets[limit], hashes[limit], now);

		if (bucket && !has_room(bucket, limit, length, now)) {
			if (count(&cpu->dropped[limit], length) % DROPS_A_SAMPLE == 0)
				bucket->sampled_drops++;
			return XDP_DROP;
		}
		buckets[limit] = bucket;
	}
	UNROLLED
	for (__u32 limit = 0; limit < LIMIT_COUNT; limit++) {
		charge(buckets[limit], hashes[limit], now, drain_ns(limit, length));
		count(&cpu->passed[limit], length);
	}
	return VERDICT_WITHIN_LIMITS;
}
