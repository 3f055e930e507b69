/* A count for each flow, in fixed memory: when it fills up, its user thins it out. */
#pragma once

#include "sim/engine.h"

#define LEDGER_CAPACITY 65536

struct ledger_entry {
	uint64_t identity;
	struct lb_tally tally;
	struct lb_key key;
	uint8_t limit;
};

struct ledger {
	struct ledger_entry *entries;
	size_t count;
	uint32_t *index; /* a hash table of entries' numbers, from 1 */
};

/* Adds the packet to its bucket's entry. The ledger must hold less than LEDGER_CAPACITY. */
void ledger_add(struct ledger *ledger, const struct engine_bucket *bucket,
		const struct lb_packet *packet);

/* Prefetches for ledger_add(), in two stages: the index for the packet `later`, and the entry for
 * the packet `sooner`, whose index an earlier call has fetched. */
void ledger_expect(const struct ledger *ledger, uint64_t sooner, uint64_t later);

typedef bool ledger_filter(const struct ledger_entry *entry, uint64_t bound);
void ledger_keep_only(struct ledger *ledger, ledger_filter *keep, uint64_t bound);

/* The most packets first. Nothing can be added afterwards. */
void ledger_sort(struct ledger *ledger);

void ledger_free(struct ledger *ledger);
