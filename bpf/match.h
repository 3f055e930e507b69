/* Matching finds which of up to 64 rules a packet meets. Each field that some rule tests is looked
 * up in its table, and the bitmaps are ANDed. lb_match.h describes the tables. */
#pragma once

#include "bpf/feature/member_find.h"
#include "bpf/feature/tree.h"

/* The numbers that most policies test. One comparison skips all the others. */
#define LB_USUAL_NUMBERS (LB_FIELD_BIT(PROTO) | LB_FIELD_BIT(KIND) | LB_FIELD_BIT(TCP_FLAGS))
#define LB_RARE_NUMBERS (LB_ALL_FIELDS & ~(LB_USUAL_NUMBERS | LB_ADDRESS_FIELDS | LB_PORT_FIELDS))

LB_INLINE __u64 match_byte(const struct lb_byte_table *table, const struct lb_packet *packet,
			   __u8 value)
{
	return table->rules[direction_of(packet)][packet->key.family & 1][bits_index(value, 0xff)];
}

LB_INLINE __u64 match_masked(const struct lb_masked_table *table, __u32 value, __u32 size)
{
	__u64 rules = ~0ULL;

	LB_UNROLL
	for (__u32 i = 0; i < sizeof(value); i++)
		if (i < size)
			rules &= table->rules[i][bits_index(value >> (8 * i), 0xff)];
	return rules;
}

LB_INLINE __u64 match_range(const struct lb_range_table *table, __u64 value)
{
	__u64 block = bits_index(value, 0xffff) / LB_RUN_BLOCK;
	__u64 offset = (table->offsets[block] >> (value % LB_RUN_BLOCK * 4)) & 0xf;

	return table->rules[(table->first_runs[block] + offset) & (LB_RUNS - 1)];
}

#define LB_LOOK_UP_byte(table, value) match_byte(table, packet, value)
#define LB_LOOK_UP_masked(table, value) match_masked(table, value, sizeof(value))
#define LB_LOOK_UP_range(table, value) match_range(table, value)
#define LB_LOOK_UP(id, member, table, header, ...)                                 \
	if (fields & LB_FIELD_BIT(id)) {                                           \
		rules &= LB_LOOK_UP_##table(&matcher->id##_table, packet->member); \
		LB_OPAQUE(rules);                                                  \
	}

LB_INLINE __u64 match_numbers(const struct lb_matcher *matcher, const struct lb_packet *packet,
			      __u32 fields, __u64 rules)
{
	LB_NUMBER_FIELDS(LB_LOOK_UP)
	return rules;
}

/* A packet without ports passes both tables, as --not-dport needs. The tables of the protocol and
 * the kind keep it from the rules that ask for a port. */
LB_INLINE __u64 match_ports(const struct lb_matcher *matcher, const struct lb_packet *packet,
			    __u32 fields, bool swap_ends)
{
	const struct lb_key *key = &packet->key;
	__u64 rules = ~0ULL;

	if (packet->kind == LB_KIND_FRAGMENT)
		return rules;
	if (fields & LB_FIELD_BIT(DPORT))
		rules &= match_range(&matcher->dport, swap_ends ? key->sport : key->dport);
	if (fields & LB_FIELD_BIT(SPORT))
		rules &= match_range(&matcher->sport, swap_ends ? key->dport : key->sport);
	return rules | matcher->portless[bits_index(key->proto, 0xff)];
}

/* All ones if the span begins after the address, and else zero: the borrow out of a subtraction of
 * 128 bits. A branch here would double the verifier's work at each step of the search. */
LB_INLINE __u64 match_begins_after(const struct lb_span *span, __u64 high, __u64 low)
{
	__u64 borrow = ((~low & span->low) | (~(low ^ span->low) & (low - span->low))) >> 63;

	LB_OPAQUE(borrow);
	borrow = (~high & span->high) | (~(high ^ span->high) & (high - span->high - borrow));
	borrow = (__u64)((__s64)borrow >> 63);
	LB_OPAQUE(borrow);
	return borrow;
}

/* A binary search for the span that holds the address. */
LB_FUNCTION __u64 match_spans(const struct lb_span_table *table, const union lb_address *address,
			      __u32 family, __u32 field)
{
	if (!table || !address)
		return 0;

	__u64 high = LB_SWAP64(address->halves[0]), low = LB_SWAP64(address->halves[1]);
	__u64 at = table->first[family & 1], left = table->count[family & 1];

	LB_NO_UNROLL
	for (__u64 step = 0; step < LB_SPAN_BITS && left > 1; step++) {
		const struct lb_span *middle = &table->spans[(at + left / 2) % LB_SPANS];

		at += (left / 2) & ~match_begins_after(middle, high, low);
		left -= left / 2;
	}
	return table->spans[at % LB_SPANS].rules[field & 1];
}

LB_FUNCTION __u64 match_lists(lb_memory memory, const struct lb_lists *lists,
			      const struct lb_masked_table *table, const union lb_address *address,
			      __u32 family)
{
	if (!lists || !table || !address)
		return 0;
	return match_masked(table, (__u32)tree_find(memory, lists->trees, family, address),
			    LB_LISTS / 8);
}

/* An interface that is no member has no name, and so meets no rule that has --on. */
LB_FUNCTION __u64 match_member(lb_memory memory, const struct lb_matcher *matcher, __u32 ifindex)
{
	__u32 slot;
	const struct lb_member *member = member_find(memory, ifindex, &slot);

	if (!matcher)
		return 0;
	return member ? match_spans(&matcher->members, &member->name, 0, 0)
		      : ~matcher->testing[LB_FIELD_MEMBER];
}

/* Looks up `count` bytes of a number, the last of them first. They are hidden one by one, or clang
 * would cut them all out at once, and keep them on the stack. */
LB_INLINE __u64 match_bytes(const __u64 (*tables)[256], __u64 bytes, __u32 count, __u64 rules)
{
	LB_OPAQUE(tables);
	LB_UNROLL
	for (__u32 i = 1; i <= sizeof(bytes); i++, bytes >>= 8) {
		if (i > count)
			continue;
		LB_OPAQUE(bytes);
		rules &= tables[count - i][bytes & 0xff];
		LB_OPAQUE(rules);
	}
	return rules;
}

LB_INLINE __u64 match_address(const struct lb_address_table *table, const struct lb_key *key,
			      bool is_source, __u64 rules)
{
	const union lb_address address = address_of_end(key, is_source);

	if (key->family == LB_IPV4)
		return match_bytes(table->ipv4, LB_SWAP32(address.words[0]), 4, rules);
	rules = match_bytes(table->ipv6, LB_SWAP64(address.halves[0]), 8, rules);
	return match_bytes(table->ipv6 + 8, LB_SWAP64(address.halves[1]), 8, rules);
}

/* Takes from `rules` those that the tables of these fields rule out. That leaves the rules that the
 * packet meets, and perhaps some of matcher->searched that it does not. It makes no call. */
LB_INLINE __u64 match_tables(const struct lb_matcher *matcher, const struct lb_packet *packet,
			     __u32 fields, bool swap_ends, __u64 rules)
{
	if (fields & LB_PORT_FIELDS) {
		rules &= match_ports(matcher, packet, fields, swap_ends);
		if (!rules)
			return 0;
	}
	rules = match_numbers(matcher, packet, fields & LB_USUAL_NUMBERS, rules);
	if (!rules || !(fields & (LB_RARE_NUMBERS | LB_ADDRESS_FIELDS)))
		return rules;
	if (fields & LB_RARE_NUMBERS)
		rules = match_numbers(matcher, packet, fields & LB_RARE_NUMBERS, rules);
	if (fields & LB_FIELD_BIT(SRC))
		rules = match_address(&matcher->src, &packet->key, !swap_ends, rules);
	if (fields & LB_FIELD_BIT(DST))
		rules = match_address(&matcher->dst, &packet->key, swap_ends, rules);
	return rules;
}

LB_INLINE __u64 match_search_address(lb_memory memory, const struct lb_lists *lists,
				     const struct lb_matcher *matcher, const struct lb_key *key,
				     enum lb_field field, bool swap_ends, __u64 rules)
{
	const union lb_address *address =
		(field == LB_FIELD_SRC) != swap_ends ? &key->src : &key->dst;

	if (matcher->span_fields & 1U << field && rules & matcher->testing[field])
		rules &= match_spans(&matcher->spans, address, key->family, field);
	if (rules & matcher->listing[field])
		rules &= match_lists(memory, lists, &matcher->lists[field], address, key->family);
	return rules;
}

/* A field that could not be read rules nothing out. */
LB_FUNCTION __u64 match_fields(lb_memory memory, const struct lb_lists *lists,
			       const struct lb_matcher *matcher, const struct lb_packet *packet,
			       bool swap_ends)
{
	if (!lists || !matcher || !packet)
		return 0;

	__u32 fields = matcher->fields & ~packet->unread;
	__u64 rules = match_tables(matcher, packet, fields, swap_ends,
				   matcher->directions[packet->direction & 1]);

	if (packet->standing != LB_STANDING_UNSOLICITED)
		rules &= ~matcher->testing[LB_FIELD_STANDING];
	if (LB_LIKELY(!(rules & matcher->searched)))
		return rules;
	rules &= ~matcher->testing[LB_FIELD_PAYLOAD] |
		 packet->payload_hits[matcher->is_of_allows & 1];
	if (fields & LB_FIELD_BIT(MEMBER))
		rules &= match_member(memory, matcher, packet->ifindex);
	if (fields & LB_FIELD_BIT(SRC))
		rules = match_search_address(memory, lists, matcher, &packet->key, LB_FIELD_SRC,
					     swap_ends, rules);
	if (fields & LB_FIELD_BIT(DST))
		rules = match_search_address(memory, lists, matcher, &packet->key, LB_FIELD_DST,
					     swap_ends, rules);
	return rules;
}

/* The limits that the packet may meet, whatever its standing. */
LB_INLINE __u64 match_begin(const struct lb_policy *policy, const struct lb_packet *packet)
{
	__u64 limits = policy->directions[direction_of(packet)];

	return policy->fields ? match_tables(&policy->limit_matcher, packet,
					     policy->fields & ~packet->unread, false, limits)
			      : limits;
}

/* Those of them that it does meet. It makes a call only for the limits that need a search. */
LB_INLINE __u64 match_finish(lb_memory memory, const struct lb_policy *policy,
			     const struct lb_packet *packet, __u64 limits)
{
	if (LB_UNLIKELY(limits & policy->unsolicited) &&
	    packet->standing != LB_STANDING_UNSOLICITED)
		limits &= ~policy->unsolicited;
	return LB_UNLIKELY(limits & policy->searched)
		       ? match_fields(memory, &policy->lists, &policy->limit_matcher, packet, false)
		       : limits;
}
