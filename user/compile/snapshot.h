/* One interface at one moment. Every report is made from this. */
#pragma once

#include "compile/fair.h"
#include "compile/members.h"
#include "compile/table_view.h"
#include "lb_state.h"
#include "policy/policy.h"

#include <net/if.h>

enum limit_state {
	LIMIT_ACTIVE,
	LIMIT_EXPIRED,
	LIMIT_INACTIVE,	  /* its direction's hook is gone */
	LIMIT_UNVERIFIED, /* another program runs first, or only root can see the hook */
};

struct limit_snapshot {
	struct limit limit;
	enum limit_state state;
	uint32_t id;
	struct lb_terms terms; /* in force now: a lease's, or the fallback's, if it is shared */
	uint64_t terms_since;
	int64_t bans_over_before;
	struct lb_limit_counters counters; /* since it was made, or since stats --reset */
	uint64_t longest_delay;		   /* nanoseconds */
	uint64_t time_left;		   /* nanoseconds, if limit.until is set */
	size_t customers;		   /* --for prefixes */
	struct fair_summary fair;
};

struct parent_snapshot {
	struct parent parent;
	size_t depth;
	double use;    /* of its rate, over the last second */
	double factor; /* the part of their rates that its children get */
	uint64_t dropped;
};

struct shaping_snapshot {
	bool wanted;
	uint32_t queue;
	uint64_t horizon;
	bool working[LB_DIRECTIONS];
	uint64_t drops[LB_DIRECTIONS]; /* fq's own */
	uint64_t backlog[LB_DIRECTIONS];
};

/* Whether the policy is the one in its saved file. */
enum saved_state {
	SAVED_UNKNOWN, /* it has none, or nobody has looked */
	SAVED_SAME,
	SAVED_DIFFERS,
};

#define SNAPSHOT_WARNINGS 8
#define SNAPSHOT_WARNING_SIZE 256

struct snapshot {
	char name[IF_NAMESIZE];
	uint64_t now;
	enum lb_mode mode; /* of the ingress hook; LB_MODE_AUTO if there is none */
	enum hook_state hooks[LB_DIRECTIONS];
	uint32_t flows;
	uint64_t active;
	struct lb_interface_counters counters;
	struct shaping_snapshot shaping;
	enum saved_state saved;
	bool is_zone;
	bool missed_clock_step; /* see image_missed_clock_step() */
	struct members members;
	uint64_t held_bytes; /* by the maps, if the interface was deleted; otherwise 0 */
	struct limit_snapshot *limits;
	size_t limit_count;
	size_t allow_count;
	size_t listed;						 /* entries in the named lists */
	size_t manual_bans;					 /* in force */
	char warnings[SNAPSHOT_WARNINGS][SNAPSHOT_WARNING_SIZE]; /* each with its remedy */
	size_t warning_count;
	size_t parent_count;
	struct parent_snapshot *parents; /* each before its children */
};

/* Frees what a snapshot holds, and leaves it empty. */
void snapshot_clear(struct snapshot *snapshot);
#define AUTO_SNAPSHOT CLEANUP(snapshot_clear)

/* Fills in the limits and counters, at snapshot->now, from one lb_counters for each lane. */
int snapshot_fill(struct snapshot *snapshot, const struct lb_policy *image,
		  const struct lb_counters *per_lane, size_t lanes);
/* Adds what the limits with --drop fair have learnt. */
void snapshot_add_fair(struct snapshot *snapshot, const struct lb_policy *image,
		       const struct lb_profile *profiles);
__attribute__((format(printf, 2, 3))) void snapshot_warn(struct snapshot *snapshot,
							 const char *format, ...);

void counters_sum(const struct lb_counters *per_lane, size_t lanes, struct lb_counters *sum);
uint64_t counters_longest_delay(const struct lb_counters *per_lane, size_t lanes,
				const struct lb_identity *limit);

/* "xdp", "xdp-generic", "tc" or "auto". */
const char *mode_name(enum lb_mode mode);

/* Returns false for a parent that has no state. */
typedef bool parent_state_reader(void *context, const struct lb_policy *image, size_t index,
				 struct lb_parent_state *state);
void snapshot_add_parents(struct snapshot *snapshot, const struct lb_policy *image,
			  parent_state_reader *read, void *context);
