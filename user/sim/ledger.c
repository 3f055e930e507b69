#include "sim/ledger.h"

#include "bpf/bits.h"

#include <string.h>

#define PLACES ((size_t)2 * LEDGER_CAPACITY)

static struct ledger_entry *place_of(const struct ledger *ledger, uint64_t identity)
{
	size_t place = (bits_stir(identity) >> 32) % PLACES;

	while (ledger->entries[place].identity && ledger->entries[place].identity != identity)
		place = (place + 1) % PLACES;
	return &ledger->entries[place];
}

void ledger_add(struct ledger *ledger, const struct engine_bucket *bucket,
		const struct lb_packet *packet)
{
	if (!ledger->entries)
		ledger->entries = allocate(PLACES, sizeof(*ledger->entries));

	struct ledger_entry *entry = place_of(ledger, bucket->identity);

	if (!entry->identity) {
		*entry = (struct ledger_entry){bucket->identity, {0}, bucket->key, bucket->limit};
		ledger->count++;
	}
	entry->tally.packets += packet->segments;
	entry->tally.bytes += packet->bytes;
}

/* Starting behind a free place, an entry can only move back, to places that are done with. */
void ledger_keep_only(struct ledger *ledger, ledger_filter *keep, uint64_t bound)
{
	size_t start = (size_t)(place_of(ledger, 0) - ledger->entries);

	for (size_t i = 1; i < PLACES; i++) {
		struct ledger_entry *place = &ledger->entries[(start + i) % PLACES];
		struct ledger_entry entry = *place;

		if (!entry.identity)
			continue;
		place->identity = 0;
		if (keep(&entry, bound))
			*place_of(ledger, entry.identity) = entry;
		else
			ledger->count--;
	}
}

static int most_packets_first(const void *left, const void *right)
{
	const struct ledger_entry *a = left, *b = right;

	if (a->tally.packets != b->tally.packets)
		return a->tally.packets > b->tally.packets ? -1 : 1;
	return a->limit - b->limit ?: memcmp(&a->key, &b->key, sizeof(a->key));
}

void ledger_sort(struct ledger *ledger)
{
	if (!ledger->count)
		return;
	for (size_t from = 0, to = 0; to < ledger->count; from++)
		if (ledger->entries[from].identity)
			ledger->entries[to++] = ledger->entries[from];
	qsort(ledger->entries, ledger->count, sizeof(*ledger->entries), most_packets_first);
}

void ledger_free(struct ledger *ledger)
{
	free(TAKE(ledger->entries));
}
