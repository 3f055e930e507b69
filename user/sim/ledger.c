#include "sim/ledger.h"

#include "bpf/bits.h"

#include <string.h>

#define PLACES ((size_t)2 * LEDGER_CAPACITY)

static size_t home_of(uint64_t identity)
{
	return (bits_stir(identity) >> 32) % PLACES;
}

static uint32_t *place_of(const struct ledger *ledger, uint64_t identity)
{
	size_t place = home_of(identity);

	while (ledger->index[place] &&
	       ledger->entries[ledger->index[place] - 1].identity != identity)
		place = (place + 1) % PLACES;
	return &ledger->index[place];
}

void ledger_expect(const struct ledger *ledger, uint64_t sooner, uint64_t later)
{
	if (!ledger->count)
		return;
	__builtin_prefetch(&ledger->index[home_of(later)]);
	__builtin_prefetch(&ledger->entries[MAX(ledger->index[home_of(sooner)], 1) - 1]);
}

void ledger_add(struct ledger *ledger, const struct engine_bucket *bucket,
		const struct lb_packet *packet)
{
	if (!ledger->entries) {
		ledger->entries = allocate(LEDGER_CAPACITY, sizeof(*ledger->entries));
		ledger->index = allocate(PLACES, sizeof(*ledger->index));
	}

	uint32_t *place = place_of(ledger, bucket->identity);

	if (!*place) {
		ledger->entries[ledger->count++] =
			(struct ledger_entry){bucket->identity, {0}, bucket->key, bucket->limit};
		*place = (uint32_t)ledger->count;
	}
	ledger->entries[*place - 1].tally.packets += packet->segments;
	ledger->entries[*place - 1].tally.bytes += packet->bytes;
}

void ledger_keep_only(struct ledger *ledger, ledger_filter *keep, uint64_t bound)
{
	uint32_t kept = 0;

	memset(ledger->index, 0, PLACES * sizeof(*ledger->index));
	for (size_t i = 0; i < ledger->count; i++) {
		if (!keep(&ledger->entries[i], bound))
			continue;
		ledger->entries[kept++] = ledger->entries[i];
		*place_of(ledger, ledger->entries[i].identity) = kept;
	}
	ledger->count = kept;
}

static int most_packets_first(const void *left, const void *right)
{
	const struct ledger_entry *a = left, *b = right;

	return ORDER(b->tally.packets, a->tally.packets) ?: ORDER(a->limit, b->limit) ?: memcmp(&a->key, &b->key, sizeof(a->key));
}

void ledger_sort(struct ledger *ledger)
{
	if (ledger->count)
		qsort(ledger->entries, ledger->count, sizeof(*ledger->entries), most_packets_first);
}

void ledger_free(struct ledger *ledger)
{
	free(TAKE(ledger->entries));
	free(TAKE(ledger->index));
}
