/* The datapath is compiled both for the kernel and for the host. This file declares all that it
 * needs from its surroundings, which is memory and a clock. maps.h provides them in the kernel, and
 * user/compile/host.h on the host. */
#pragma once

#include "bpf/bits.h"
#include "bpf/parse/frame.h"
#include "lb_bans.h"
#include "lb_events.h"
#include "lb_fair.h"
#include "lb_lane.h"
#include "lb_members.h"
#include "lb_state.h"
#include "lb_top.h"
#include "lb_usage.h"

#include <stdbool.h>
#include <stddef.h>

#define LB_UNROLL _Pragma("GCC unroll 16")

/* For memory that other CPUs write. The compiler keeps such accesses in order; a CPU may not. */
#define LB_READ(place) (*(const volatile __typeof__(place) *)&(place))
#define LB_WRITE(place, value) (*(volatile __typeof__(place) *)&(place) = (value))

#ifdef __bpf__
/* A global function: the verifier checks it once, however many paths lead to it. In return it must
 * test each pointer that it is given. Weak, so that clang passes even the unused arguments. */
#define LB_FUNCTION __attribute__((noinline, weak))
/* A loop that is not unrolled must count in 64 bits, because Linux 6.1 loses track of a narrower
 * counter on the stack. */
#define LB_NO_UNROLL _Pragma("nounroll")
/* There is one set of maps, so all that tells one packet's memory from another's is its lane's
 * counters. A global function that counts or reads the clock must test this for NULL too. */
typedef struct lb_counters *lb_memory;
/* The same pointer, for reads that must come after the read that gave `loaded`. BPF has no barrier
 * for that, but no CPU can read from an address before it has the values that the address is made
 * of. This adds `loaded & 0` to it, in a way that the compiler cannot see through. */
#define LB_AFTER(loaded, pointer)                                       \
	({                                                              \
		__u64 zero_ = (loaded);                                 \
		__asm__ volatile("%0 &= 0" : "+r"(zero_));              \
		(__typeof__(pointer))((const char *)(pointer) + zero_); \
	})
#else
#define LB_FUNCTION static inline
#define LB_NO_UNROLL
typedef struct host *lb_memory;
#define LB_AFTER(loaded, pointer) \
	((void)(loaded), __atomic_thread_fence(__ATOMIC_ACQUIRE), (pointer))
#endif

LB_INLINE __u64 direction_of(const struct lb_packet *packet)
{
	return __builtin_constant_p(packet->direction) ? packet->direction
						       : bits_index(packet->direction, 1);
}

/* Each may return NULL, for an index that is out of range or a page that is not there. */
LB_INLINE const struct lb_hashing *memory_hashing(lb_memory memory);
LB_INLINE struct lb_set *memory_set(lb_memory memory, __u32 set);
LB_INLINE struct lb_set_records *memory_records(lb_memory memory, __u32 set);
LB_INLINE const struct lb_prefix_page *memory_prefix_page(lb_memory memory, __u32 key);
LB_INLINE const union lb_tree_page *memory_tree_page(lb_memory memory, __u32 key);
LB_INLINE struct lb_spills *memory_spills(lb_memory memory);
LB_INLINE struct lb_shares *memory_shares(lb_memory memory);
LB_INLINE struct lb_source_set *memory_sources(lb_memory memory, __u32 set);
LB_INLINE struct lb_profile *memory_profile(lb_memory memory, __u32 cell);
LB_INLINE struct lb_proofs *memory_proofs(lb_memory memory);
LB_INLINE __u64 *memory_datagram(lb_memory memory, __u32 place);
LB_INLINE struct lb_events *memory_events(lb_memory memory);

LB_INLINE struct lb_turns *memory_turns(lb_memory memory);
LB_INLINE struct lb_usage *memory_usage(lb_memory memory, __u64 label_key);
LB_INLINE struct lb_parent_state *memory_parent(lb_memory memory, const struct lb_parent *parent);
LB_INLINE struct lb_top *memory_top(lb_memory memory);
LB_INLINE const struct lb_member *memory_member(lb_memory memory, __u32 slot);

/* Never NULL. */
LB_INLINE struct lb_counters *memory_counters(lb_memory memory);
LB_INLINE volatile struct lb_control *memory_control(lb_memory memory);
LB_INLINE const struct lb_bans *memory_bans(lb_memory memory);

/* Reading the clock is a call. The tick is a plain load, and changes at least once in every
 * memory_clock_lag() nanoseconds. */
LB_INLINE __u64 memory_clock(lb_memory memory);
LB_INLINE __u64 memory_tick(lb_memory memory);
LB_INLINE __u64 memory_clock_lag(lb_memory memory);
