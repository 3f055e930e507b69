#include "policy/prefixes/prefix_entry.h"

#include "bpf/feature/prefix_hash.h"
#include "policy/value/burst.h"
#include "policy/value/prefix.h"
#include "policy/value/terms.h"

#include <string.h>

union lb_prefix_id prefix_entry_id(uint8_t section, const struct prefix *prefix)
{
	return (union lb_prefix_id){.used = LB_PART_MAIN,
				    .section = section,
				    .family = MIN(prefix->family, LB_IPV6),
				    .length = prefix->length};
}

#define FAMILY_FLAGS (LB_PREFIX_IS_NAME | LB_PREFIX_IS_MAC)

static uint8_t family_of(const struct lb_prefix *entry)
{
	if (entry->flags & FAMILY_FLAGS)
		return entry->flags & LB_PREFIX_IS_NAME ? PREFIX_OF_MEMBER : PREFIX_OF_MAC;
	return entry->id.family;
}

struct prefix_rule prefix_entry_rule(const struct lb_prefix *entry)
{
	return (struct prefix_rule){
		.prefix = {entry->address, family_of(entry), entry->id.length},
		.section = entry->id.section,
		.flags = entry->flags & (uint8_t) ~(LB_PREFIX_HAS_EXTRAS | FAMILY_FLAGS),
		.group = entry->group,
		.rate = {entry->rate, entry->rate_kind, entry->rate_spelling},
		.burst = {entry->burst, entry->burst_kind},
	};
}

static struct lb_prefix make_main(const struct prefix_rule *rule)
{
	return (struct lb_prefix){
		.address = rule->prefix.address,
		.id = prefix_entry_id(rule->section, &rule->prefix),
		.flags = rule->flags |
			 (rule->prefix.family == PREFIX_OF_MEMBER ? LB_PREFIX_IS_NAME : 0) |
			 (rule->prefix.family == PREFIX_OF_MAC ? LB_PREFIX_IS_MAC : 0),
		.rate_kind = rule->rate.kind,
		.rate_spelling = rule->rate.spelling,
		.burst_kind = rule->burst.kind,
		.group = rule->group,
		.terms = terms_make(&rule->rate, burst_time(&rule->rate, &rule->burst)),
		.rate = rule->rate.amount,
		.burst = rule->burst.amount,
	};
}

size_t prefix_entry_make(const struct prefix_rule *rule, struct lb_prefix parts[PREFIX_PARTS])
{
	size_t count = 1;

	memset(parts, 0, PREFIX_PARTS * sizeof(*parts));
	parts[0] = make_main(rule);
	if (rule->under || rule->min.amount || rule->until || rule->label_key) {
		parts[0].flags |= LB_PREFIX_HAS_EXTRAS;
		parts[1].extras.under = rule->under;
		parts[1].extras.label_key = rule->label_key;
		parts[1].extras.until = rule->until;
		parts[1].extras.min = rule->min.amount;
		parts[1].extras.most_pressure = pressure_at_minimum(&rule->rate, &rule->min);
		/* The minimum is in the rate's unit. 0/s has no unit, so then the minimum's own is
		 * stored. */
		parts[1].rate_kind = rate_leaks(&rule->rate) ? 0 : rule->min.kind;
		parts[count++].rate_spelling = rule->min.spelling;
	}
	for (size_t at = 0; at < strlen(rule->label); at += LB_LABEL_PART_SIZE)
		memcpy(parts[count++].label_part, rule->label + at, LB_LABEL_PART_SIZE);
	for (size_t i = 1; i < count; i++) {
		parts[i].address = parts[0].address;
		parts[i].id = parts[0].id;
		parts[i].id.used = (uint8_t)(LB_PART_MAIN + i);
	}
	return count;
}

bool prefix_entry_add_part(const struct lb_prefix *part, struct prefix_rule *rule)
{
	if (part->id.used == LB_PART_EXTRAS) {
		rule->under = part->extras.under;
		rule->label_key = part->extras.label_key;
		rule->until = part->extras.until;
		rule->min =
			(struct rate){part->extras.min,
				      rate_leaks(&rule->rate) ? rule->rate.kind : part->rate_kind,
				      part->rate_spelling};
		return rule->label_key;
	}
	memcpy(rule->label + (part->id.used == LB_PART_LABEL ? 0 : LB_LABEL_PART_SIZE),
	       part->label_part, LB_LABEL_PART_SIZE);
	rule->label[LB_LABEL_SIZE - 1] = '\0';
	return strlen(rule->label) == LB_LABEL_PART_SIZE;
}

bool prefix_entry_is_sound(const struct lb_prefix *entry)
{
	return !entry->id.whole ||
	       (entry->id.used && entry->id.used <= LB_PART_LABEL_USES &&
		entry->id.section < LB_SECTIONS && entry->id.family < LB_FAMILIES &&
		entry->id.length <= prefix_full_length(entry->id.family));
}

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
