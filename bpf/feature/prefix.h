/* The prefixes of customers and of allows are all in one hash table. To find the longest one
 * that covers an address, the address is cut to each length that is in use, longest first,
 * and looked up. */
#pragma once

#include "bpf/feature/prefix_hash.h"
#include "bpf/platform.h"

/* Looks for the prefix of the one length in search->id. */
LB_INLINE bool prefix_probe(lb_memory memory, const struct lb_prefix_index *index,
			    struct lb_prefix_search *search)
{
	union lb_prefix_id id = search->id;
	union lb_address network = address_truncate(&search->address, id.length);
	__u64 hash = prefix_hash(index->seed, &network, id);
	const struct lb_prefix_page *page = memory_prefix_page(
		memory, prefix_page_key(index, prefix_page_of(hash, index->pages)));
	__u64 place = prefix_home_of(hash);

	if (!page)
		return false;
	LB_NO_UNROLL
	for (__u64 probes = 0; probes < LB_PREFIXES_PER_PAGE; probes++, place++) {
		/* It wraps without a branch, which the verifier would follow from every place. */
		place = bits_lesser(place, (place - LB_PREFIXES_PER_PAGE) & 0xff);
		LB_OPAQUE(place);
		if (place >= LB_PREFIXES_PER_PAGE)
			break;

		const struct lb_prefix *entry = &page->entries[place];

		if (prefix_is(entry, &network, id)) {
			search->flags = entry->flags;
			search->group = entry->group;
			search->terms = entry->terms;
			search->most_pressure = entry->extras.most_pressure;
			return !search->wanted_flags || (entry->flags & search->wanted_flags);
		}
		if (!entry->id.whole)
			break;
	}
	return false;
}

LB_FUNCTION int prefix_probe_called(lb_memory memory, const struct lb_prefix_index *index,
				    struct lb_prefix_search *search)
{
	return index && search && prefix_probe(memory, index, search);
}

/* Most sections use only one length, which is tried without a call. That probe stays out of
 * the loop: the verifier of Linux 6.12 would go through the rest of the loop again for each
 * of its exits. */
LB_FUNCTION int prefix_find(lb_memory memory, const struct lb_prefix_index *index,
			    struct lb_prefix_search *search)
{
	if (!index || !search)
		return false;

	union lb_prefix_id id = search->id;
	__u64 section = id.section;

	LB_OPAQUE(section);
	if (section >= LB_SECTIONS)
		return false;

	const struct lb_lengths *in_use = &index->lengths[section][id.family & 1];

	if (LB_READ(in_use->count) == 1) {
		id.length = in_use->lengths[0];
		search->id.whole = id.whole;
		return prefix_probe(memory, index, search);
	}
	LB_NO_UNROLL
	for (__u64 i = 0; i < LB_PREFIX_LENGTHS && i < LB_READ(in_use->count); i++) {
		id.length = in_use->lengths[i];
		search->id.whole = id.whole;
		if (prefix_probe_called(memory, index, search))
			return true;
	}
	return false;
}

/* False for most addresses that no prefix in that section covers, which spares them the search. */
LB_INLINE bool prefix_may_cover(const struct lb_policy *policy, const struct lb_packet *packet,
				bool by_source, __u64 section)
{
	const struct lb_key *key = &packet->key;
	const __u32 start = LB_SWAP32(address_of_end(key, by_source).words[0])
			    << 8 * prefix_first_sieved_byte(key->family);
	const __u32 bytes[LB_SIEVE_BYTES] = {start >> 24, (start >> 16) & 0xff};

	LB_OPAQUE(section);
	if (section >= LB_SECTIONS)
		return false;

	const struct lb_sieve *sieve = &policy->prefixes.lengths[section][key->family & 1].sieve;

	return (sieve->values[0][bytes[0] / 8] >> bytes[0] % 8) &
	       (sieve->values[1][bytes[1] / 8] >> bytes[1] % 8) & 1;
}

/* Whether a prefix in that section covers the packet's source, or else its destination. The entry
 * that was found is left in lane->search. */
LB_INLINE bool prefix_search(lb_memory memory, const struct lb_policy *policy, struct lb_lane *lane,
			     bool by_source, __u8 section, __u8 wanted_flags)
{
	const struct lb_packet *packet = &lane->packet;
	struct lb_prefix_search *search = &lane->search;
	union lb_prefix_id id = {
		.used = LB_PART_MAIN, .section = section, .family = packet->key.family};

	if (!prefix_may_cover(policy, packet, by_source, section) ||
	    packet->unread & 1U << LB_FIELD_SRC)
		return false;
	search->address = by_source ? packet->key.src : packet->key.dst;
	search->id.whole = id.whole;
	search->wanted_flags = wanted_flags;
	return prefix_find(memory, &policy->prefixes, search);
}
