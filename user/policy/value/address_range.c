#include "policy/value/address_range.h"

#include <endian.h>

#define RADIX_BITS 11
#define RADIX (1U << RADIX_BITS)

uint128 address_number(const union lb_address *address, enum lb_family family)
{
	if (family == LB_IPV4)
		return be32toh(address->words[0]);
	return (uint128)be64toh(address->halves[0]) << 64 | be64toh(address->halves[1]);
}

struct prefix prefix_at(uint128 number, enum lb_family family, unsigned length)
{
	uint128 aligned = family == LB_IPV4 ? number << 96 : number;
	const union lb_address address = {
		.halves = {htobe64((uint64_t)(aligned >> 64)), htobe64((uint64_t)aligned)}};

	return prefix_of(&address, family, length);
}

struct address_range range_of_family(enum lb_family family)
{
	return (struct address_range){0, family == LB_IPV4 ? UINT32_MAX : ~(uint128)0};
}

struct address_range range_of(const struct prefix *prefix)
{
	uint128 first = address_number(&prefix->address, prefix->family);
	uint128 host_bits =
		prefix->length < 128 ? range_of_family(prefix->family).last >> prefix->length : 0;

	return (struct address_range){first, first | host_bits};
}

struct phrase address_range_text(struct address_range range, enum lb_family family)
{
	unsigned full = prefix_full_length(family);
	uint128 span = range.last - range.first;
	int host_bits =
		__builtin_popcountll((uint64_t)span) + __builtin_popcountll((uint64_t)(span >> 64));

	if (!(span & (span + 1)) && !(range.first & span)) {
		struct prefix prefix = prefix_at(range.first, family, full - (unsigned)host_bits);

		return prefix_text(&prefix);
	}

	struct prefix first = prefix_at(range.first, family, full);
	struct prefix last = prefix_at(range.last, family, full);

	return phrase_of("%s-%s", prefix_text(&first).text, prefix_text(&last).text);
}

void address_range_split(struct address_range range, enum lb_family family,
			 struct prefixes *prefixes)
{
	for (uint128 host_bits;; range.first += host_bits + 1) {
		unsigned length = prefix_full_length(family);

		for (host_bits = 0; length; length--) {
			uint128 wider = host_bits << 1 | 1;

			if (range.first & wider || (range.first | wider) > range.last)
				break;
			host_bits = wider;
		}
		APPEND(prefixes, prefix_at(range.first, family, length));
		if ((range.first | host_bits) == range.last)
			return;
	}
}

static int compare_firsts(const void *left, const void *right)
{
	const struct address_range *one = left, *other = right;

	return ORDER(one->first, other->first);
}

/* qsort() would take a third of the time that a large list takes to load. */
static void sort_by_32_bits(struct address_ranges *ranges)
{
	struct address_range *from = ranges->items;
	struct address_range *to = reallocate(NULL, ranges->count, sizeof(*to));

	for (unsigned shift = 0; shift < 32; shift += RADIX_BITS) {
		size_t starts[RADIX + 1] = {0};
		struct address_range *sorted = to;

		for (size_t i = 0; i < ranges->count; i++)
			starts[((uint32_t)from[i].first >> shift) % RADIX + 1]++;
		for (size_t digit = 1; digit < RADIX; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < ranges->count; i++)
			to[starts[((uint32_t)from[i].first >> shift) % RADIX]++] = from[i];
		to = from;
		from = sorted;
	}
	free(to);
	*ranges = (struct address_ranges){from, ranges->count, ranges->count};
}

void address_ranges_join(struct address_ranges *ranges)
{
	uint128 all_bits = 0;
	size_t kept = 1;

	if (!ranges->count)
		return;
	for (size_t i = 0; i < ranges->count; i++)
		all_bits |= ranges->items[i].first;
	if (all_bits <= UINT32_MAX)
		sort_by_32_bits(ranges);
	else
		SORT(ranges, compare_firsts);
	for (size_t i = 1; i < ranges->count; i++) {
		struct address_range *previous = &ranges->items[kept - 1], next = ranges->items[i];

		if (next.first <= previous->last || next.first - 1 == previous->last)
			previous->last = MAX(previous->last, next.last);
		else
			ranges->items[kept++] = next;
	}
	ranges->count = kept;
}
