/* A policy in the datapath's layout (an image), and back. */
#pragma once

#include "policy/member_rename.h"
#include "policy/prefixes/prefix_pages.h"

/* What an image is built on, besides the policy. */
struct image_setting {
	const struct lb_policy *live;	    /* limits of the same name keep levels and counters */
	const struct lb_counters *counters; /* summed over CPUs; the baseline of a new limit */
	uint64_t now;			    /* the datapath's clock */
	uint64_t wall_clock;		    /* CLOCK_REALTIME at the same moment */
	bool reset_counters;
	/* For a first image that takes over from another attachment: the ids, cells and baselines
	 * of the policy's limits, in the policy's order, and the catalog's own. Otherwise NULL. */
	const struct lb_catalog *carried;
	const struct member_renames *renames; /* that `live` has yet to follow, or NULL */
};

struct lb_policy *image_new(void);

/* Fills in all of a zeroed image but its prefixes and its lists, which must be there already. */
void image_build(const struct policy *policy, const struct image_setting *setting,
		 struct lb_policy *image);

/* The last step of that: picks the instances of the datapath (bpf/way.h) that serve the limits.
 * `pooled` are the limits with --shared. They are never quick, since a lease changes their flags
 * while packets read them. */
void instances_pick(struct lb_policy *image, uint64_t pooled);

/* Reads an untrusted image. limits[N] of the result is limits[N] of the image. The result's
 * prefix table is left as it was. */
int image_read(const struct lb_policy *image, struct policy *policy);

/* Copies all but the matchers and the unused slots, which are nine tenths of an image. */
void image_copy_for_reading(struct lb_policy *to, const struct lb_policy *from);

/* Like image_read(), with the image's prefix table, whose pages come from `read`. */
int image_open(const struct lb_policy *image, struct page_store pages, struct policy *policy);

/* Gives limits[index] the lease that `limit` has, while packets are reading the image. */
void image_install_lease(struct lb_policy *in_force, size_t index, const struct limit *limit);

/* Whether something in it ends at a date, and the date's clock was stepped since it was built. */
bool image_missed_clock_step(const struct lb_policy *image, uint64_t now, uint64_t wall_clock);

size_t image_allow_count(const struct lb_policy *image);
