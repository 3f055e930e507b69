/* Who is in a flow table, worst first. */
#pragma once

#include "compile/snapshot.h"

struct flow {
	const struct snapshot *snapshot;
	const struct limit_snapshot *limit;
	struct lb_key key;
	const char *member; /* of a zone, if the scope has `dev`; otherwise NULL */
	double level;	    /* packets or bytes, as `in_bytes` says */
	double fill;	    /* of the burst, from 0 to 1 */
	uint64_t drops;	    /* under a dry run, those that it would have made */
	uint64_t ban_left;  /* nanoseconds */
	uint64_t idle;	    /* nanoseconds since its bucket ran empty */
	uint64_t backlog;   /* nanoseconds until it does */
	union lb_tag tag;
	uint32_t slot; /* of its bucket */
	bool in_bytes;
};

#define FLOWS_ALL SIZE_MAX

/* Start with {.top = N}, at least 1. The snapshots must outlive it. */
struct flow_list {
	size_t top;
	bool live; /* packets go on arriving, so time is the clock's and not the snapshot's */
	bool only_banned;
	bool (*takes)(const void *context, const struct flow *flow); /* NULL takes all */
	const void *context;
	struct flow *flows;
	size_t count;
	uint64_t found;	  /* those past `top` included */
	uint64_t unnamed; /* buckets of one packet, whose key is not recorded */
	size_t capacity;
};

/* Merges one table into the list: the buckets that are not empty, and those that
 * have dropped. Bans come first, then offenders of the last minute and then older ones, both by
 * drops, and then the rest by fill. Without a `policy`, a customer's level is an estimate. */
void flows_collect(struct flow_list *list, const struct snapshot *snapshot,
		   const struct table_view *table, const struct policy *policy);

void flows_free(struct flow_list *list);

/* The address by which a flow is known: LB_FIELD_SRC, or LB_FIELD_DST if its key has no source. */
enum lb_field flow_sender_field(const struct flow *flow);

/* The prefix that its key has at that end. */
struct prefix flow_address(const struct flow *flow, enum lb_field field);

/* 1 if packets with an address of the prefix in that field go into the flow's bucket, and 0 if not,
 * or if its key has no such field. The policy tells which prefixes share a bucket. */
int flow_holds(const struct flow *flow, enum lb_field field, const struct prefix *prefix,
	       const struct policy *policy);
/* The same for an Ethernet address, or the name of a member. */
int flow_holds_neighbour(const struct flow *flow, const struct prefix *neighbour,
			 const struct policy *policy);
