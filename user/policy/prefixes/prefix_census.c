#include "policy/prefixes/prefix_census.h"

#include "bpf/feature/prefix_hash.h"
#include "policy/prefixes/prefix_entry.h"
#include "policy/value/terms.h"

static void widen_sieve(struct lb_sieve *sieve, const struct lb_prefix *entry)
{
	const union lb_address all = {.halves = {UINT64_MAX, UINT64_MAX}};
	const union lb_address fixed = address_truncate(&all, entry->id.length);

	for (uint32_t i = 0, at = prefix_first_sieved_byte(entry->id.family); i < LB_SIEVE_BYTES;
	     i++, at++)
		for (uint32_t value = entry->address.bytes[at] & fixed.bytes[at];
		     value <= (entry->address.bytes[at] | (uint8_t)~fixed.bytes[at]); value++)
			sieve->values[i][value / 8] |= (uint8_t)(1U << value % 8);
}

void prefix_census_note(struct lb_prefix_census *census, const struct lb_prefix *entry, bool added)
{
	struct prefix_rule rule = prefix_entry_rule(entry);
	uint32_t change = added ? 1 : UINT32_MAX;

	if (entry->id.used != LB_PART_MAIN) {
		*(entry->id.used == LB_PART_LABEL_USES ? &census->labels
						       : &census->further_parts) += change;
		return;
	}
	census->by_length[entry->id.family][entry->id.length] += change;
	census->by_unit[entry->terms.unit] += change;
	if (!added)
		return;
	widen_sieve(&census->sieves[entry->id.family], entry);
	census->longest_capacity = MAX(census->longest_capacity, entry->terms.capacity);
	census->deepest_queue = MAX(census->deepest_queue, burst_queue(&rule.rate, &rule.burst));
}

size_t prefix_census_count(const struct lb_prefix_census *census)
{
	size_t count = 0;

	for (size_t unit = 0; unit < COUNT_OF(census->by_unit); unit++)
		count += census->by_unit[unit];
	return count;
}

void prefix_census_lengths(const struct lb_prefix_census *census,
			   struct lb_lengths lists[LB_FAMILIES])
{
	for (size_t family = 0; family < LB_FAMILIES; family++) {
		struct lb_lengths *list = &lists[family];

		*list = (struct lb_lengths){0};
		for (int length = LB_PREFIX_LENGTHS - 1; length >= 0; length--)
			if (census->by_length[family][length])
				list->lengths[list->count++] = (uint8_t)length;
		if (list->count)
			list->sieve = census->sieves[family];
	}
}
