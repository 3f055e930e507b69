/* The maps of one attachment, each declared once. bpf/maps.h makes the program's declarations from
 * these rows, and user/state/maps.[ch] make enum map_role and create the maps.
 *
 * MAP(role, name, type, key, value, entries, flags, since) is a map that the program looks up.
 * VARIABLE(role, name, variable, section, value, since) is a global variable of the program, which
 * needs no lookup. User space sees it as an array of one value that it can map into memory.
 *
 * `type` is short for BPF_MAP_TYPE_type. `since` is the earliest layout whose map this build can go
 * on using: an upgrade from that layout or a later one leaves the map in place. */
#pragma once

#include "lb_bans.h"
#include "lb_events.h"
#include "lb_fair.h"
#include "lb_lane.h"
#include "lb_members.h"
#include "lb_pages.h"
#include "lb_ports.h"
#include "lb_proof.h"
#include "lb_state.h"
#include "lb_top.h"
#include "lb_usage.h"

/* `since`, of a map that only the build that made it can read. */
#define LB_PRIVATE 0

/* `entries`, where the number is known only when the map is created. */
#define LB_AS_THE_TABLE 0
#define LB_AS_THE_LANES 0xffffffffU

/* clang-format off */
#define LB_MAPS(MAP, VARIABLE) \
	VARIABLE(CONTROL, lb_control, control, ".data.control", volatile struct lb_control, \
	    LB_PRIVATE) \
	VARIABLE(POLICY, lb_policy, policies, ".bss", struct lb_policy[2], LB_PRIVATE) \
	MAP(FIRST_PAGES, lb_first_pages, ARRAY, __u32, union lb_page, LB_FIRST_PAGES, 0, LB_PRIVATE) \
	MAP(PAGES, lb_pages, HASH, __u32, union lb_page, LB_PAGES, BPF_F_NO_PREALLOC, LB_PRIVATE) \
	VARIABLE(BANS, lb_bans, manual_bans, ".data.bans", struct lb_bans, LB_PRIVATE) \
	MAP(TOP, lb_top, ARRAY, __u32, struct lb_top, 1, BPF_F_MMAPABLE, LB_PRIVATE) \
	MAP(PARENTS, lb_parents, HASH, __u64, struct lb_parent_state, 2 * LB_PARENTS, \
	    BPF_F_NO_PREALLOC, 3) \
	MAP(USAGE, lb_usage, HASH, __u64, struct lb_usage, LB_LABEL_ENTRIES, BPF_F_NO_PREALLOC, 2) \
	MAP(LABELS, lb_labels, HASH, __u64, struct lb_label_entry, LB_LABEL_ENTRIES + 1, \
	    BPF_F_NO_PREALLOC, 3) \
	MAP(TURNS, lb_turns, ARRAY, __u32, struct lb_turns, 1, 0, 3) \
	MAP(MEMBERS, lb_members, ARRAY, __u32, struct lb_member, 1, BPF_F_MMAPABLE, 2) \
	MAP(SETS, lb_sets, ARRAY, __u32, struct lb_set, LB_AS_THE_TABLE, BPF_F_MMAPABLE, 1) \
	MAP(RECORDS, lb_records, ARRAY, __u32, struct lb_set_records, LB_AS_THE_TABLE, \
	    BPF_F_MMAPABLE, 1) \
	MAP(SPILLS, lb_spills, ARRAY, __u32, struct lb_spills, 1, BPF_F_MMAPABLE, 2) \
	MAP(LANES, lb_lanes, PERCPU_ARRAY, __u32, struct lb_lane, LB_AS_THE_LANES, 0, LB_PRIVATE) \
	MAP(COUNTERS, lb_counters, PERCPU_ARRAY, __u32, struct lb_counters, LB_AS_THE_LANES, 0, 3) \
	MAP(SHARES, lb_shares, ARRAY, __u32, struct lb_shares, 1, 0, 1) \
	MAP(SOURCES, lb_sources, ARRAY, __u32, struct lb_source_set, LB_SOURCE_SETS, \
	    BPF_F_MMAPABLE, 2) \
	MAP(PROFILES, lb_profiles, ARRAY, __u32, struct lb_profile, LB_CELLS, BPF_F_MMAPABLE, 2) \
	MAP(PORTS_SEEN, lb_ports_seen, ARRAY, __u32, struct lb_ports_seen, 1, 0, LB_PRIVATE) \
	MAP(PROOFS, lb_proofs, ARRAY, __u32, struct lb_proofs, 1, BPF_F_MMAPABLE, LB_PRIVATE) \
	MAP(DATAGRAMS, lb_datagrams, ARRAY, __u32, __u64, LB_DATAGRAMS, 0, 2) \
	MAP(SAMPLES, lb_samples, ARRAY, __u32, struct lb_samples, 1, BPF_F_MMAPABLE, LB_PRIVATE) \
	MAP(EVENTS, lb_events, ARRAY, __u32, struct lb_events, 1, BPF_F_MMAPABLE, 2)
/* clang-format on */

/* What the kernel caps. It refuses a larger map or program with no more than an error number. */
#define LB_MOST_BYTES_IN_PERCPU_ARRAY 32768
#define LB_MOST_BYTES_IN_HASH (1U << 21)  /* a value is one kmalloc() */
#define LB_MOST_BYTES_IN_ARRAY (1U << 29) /* the verifier allows no larger offset into a value */
#define LB_MOST_MAPS_IN_A_PROGRAM 64

#define LB_MAP_FITS(role, name, type, key, value, ...) \
	_Static_assert(sizeof(value) <= LB_MOST_BYTES_IN_##type, #name " is too large");
#define LB_VARIABLE_FITS(role, name, variable, section, value, ...) \
	LB_MAP_FITS(role, name, ARRAY, __u32, value)
#define LB_BYTE_FOR_ROW(role, ...) char byte_for_##role;
#define LB_MAP_COUNT sizeof(struct { LB_MAPS(LB_BYTE_FOR_ROW, LB_BYTE_FOR_ROW) })

LB_MAPS(LB_MAP_FITS, LB_VARIABLE_FITS)
/* The first is the program's own .rodata.config. */
_Static_assert(1 + LB_MAP_COUNT <= LB_MOST_MAPS_IN_A_PROGRAM, "too many maps");
