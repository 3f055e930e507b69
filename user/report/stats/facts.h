/* What several reports work out from a snapshot, and the words that they use for it. */
#pragma once

#include "compile/snapshot.h"
#include "util/text.h"

const char *limit_state_word(enum limit_state state);

/* These give NULL if there is none. */
const struct limit_snapshot *limit_with_id(const struct snapshot *snapshot, uint32_t id);
const struct parent_snapshot *parent_with_key(const struct snapshot *snapshot, uint64_t key);

/* Packets that it dropped or, under a dry run, would have. */
uint64_t limit_refusals(const struct limit_snapshot *limit);

/* "regular", "retry", "stranger" or "suspect" */
const char *class_word(enum lb_class source_class);

extern const struct trait_names {
	const char *words, *key; /* for people, and in JSON */
} trait_names[LB_TRAITS];

/* What sets a flood apart, as in "TTL 243, length 40". */
struct phrase flood_looks(const struct fair_summary *fair);

/* How far a counter has grown, given that it starts again from zero at a reset. */
static inline uint64_t counter_growth(uint64_t before, uint64_t now)
{
	return now >= before ? now - before : now;
}

static inline uint64_t excess_over(uint64_t value, uint64_t threshold)
{
	return value > threshold ? value - threshold : 0;
}
