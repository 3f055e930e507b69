/* Matching finds which of up to 64 rules a packet meets. Each field that some rule tests is looked
 * up in its table, and the bitmaps are ANDed. lb_match.h describes the tables. */
#pragma once

#include "bpf/feature/member_find.h"
#include "bpf/feature/tree.h"
#include "bpf/parse/parse.h"

#define LB_OTHER_NUMBERS (LB_ALL_FIELDS & ~(LB_EVERYDAY_FIELDS | LB_ADDRESS_FIELDS))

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

/* The matcher of allows sees an egress packet with its two ends swapped. */
LB_INLINE bool match_swaps_ends(const struct lb_matcher *matcher, const struct lb_packet *packet)
{
	return matcher->is_of_allows && packet->direction == LB_EGRESS;
}

LB_INLINE __u64 match_ports(const struct lb_matcher *matcher, const struct lb_key *key,
			    bool swap_ends, __u64 rules)
{
	if (rules & matcher->testing[LB_FIELD_DPORT])
		rules &= match_range(&matcher->dport, swap_ends ? key->sport : key->dport);
	if (rules & matcher->testing[LB_FIELD_SPORT])
		rules &= match_range(&matcher->sport, swap_ends ? key->dport : key->sport);
	return rules;
}

/* UDP's number has the bit 16, and TCP's has not. */
LB_INLINE __u64 match_everyday_index(const struct lb_packet *packet)
{
	return bits_index(packet->tcp_flags | (packet->key.proto & 16U) * (LB_EVERYDAY_UDP / 16),
			  2 * LB_EVERYDAY_UDP - 1);
}

/* The rules that LB_EVERYDAY_FIELDS leave, for a packet that parse_common() has read. */
LB_INLINE __u64 match_everyday(const struct lb_matcher *matcher, const struct lb_packet *packet,
			       bool swap_ends)
{
	return match_ports(matcher, &packet->key, swap_ends,
			   matcher->everyday[direction_of(packet)][packet->key.family & 1]
					    [match_everyday_index(packet)]);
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

/* Takes from `rules` those that the tables beyond LB_EVERYDAY_FIELDS rule out. */
LB_INLINE __u64 match_other_tables(const struct lb_matcher *matcher, const struct lb_packet *packet,
				   __u32 fields, bool swap_ends, __u64 rules)
{
	if (LB_LIKELY(!(rules & matcher->in_other_tables)))
		return rules;
	if (fields & LB_OTHER_NUMBERS)
		rules = match_numbers(matcher, packet, fields & LB_OTHER_NUMBERS, rules);
	if (fields & LB_FIELD_BIT(SRC))
		rules = match_address(&matcher->src, &packet->key, !swap_ends, rules);
	if (fields & LB_FIELD_BIT(DST))
		rules = match_address(&matcher->dst, &packet->key, swap_ends, rules);
	return rules;
}

/* The rules that the tables leave, for any packet. Those are the rules that it meets, and perhaps
 * some of matcher->searched that it does not. A field that could not be read rules nothing out. */
LB_FUNCTION __u64 match_tables(const struct lb_matcher *matcher, const struct lb_packet *packet)
{
	if (!matcher || !packet)
		return 0;

	const bool swap_ends = match_swaps_ends(matcher, packet);
	__u32 fields = matcher->fields & ~packet->unread;
	__u64 rules = match_numbers(matcher, packet, fields & LB_EVERYDAY_NUMBERS,
				    matcher->directions[packet->direction & 1]);

	/* A packet without ports passes both tables, as --not-dport needs. The tables of the
	 * protocol and the kind have kept it from the rules that ask for a port. */
	if ((fields & LB_PORT_FIELDS) && packet->kind != LB_KIND_FRAGMENT)
		rules &= match_ports(matcher, &packet->key, swap_ends, rules) |
			 matcher->portless[bits_index(packet->key.proto, 0xff)];
	return match_other_tables(matcher, packet, fields, swap_ends, rules);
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

LB_FUNCTION __u64 match_searches(lb_memory memory, const struct lb_lists *lists,
				 const struct lb_matcher *matcher, const struct lb_packet *packet,
				 __u64 rules)
{
	if (!lists || !matcher || !packet)
		return 0;

	const bool swap_ends = match_swaps_ends(matcher, packet);
	__u32 fields = matcher->fields & ~packet->unread;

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

/* The limits that the tables leave. A packet is usual if parse_common() could read it. */
LB_INLINE __u64 match_begin(const struct lb_policy *policy, const struct lb_packet *packet,
			    bool is_usual)
{
	const struct lb_matcher *matcher = &policy->limit_matcher;

	if (!policy->fields)
		return policy->directions[direction_of(packet)];
	if (LB_UNLIKELY(!is_usual))
		return match_tables(matcher, packet);
	return match_other_tables(matcher, packet, policy->fields, false,
				  match_everyday(matcher, packet, false));
}

/* Of the rules that the tables leave, those that the packet does meet. */
LB_INLINE __u64 match_finish(lb_memory memory, const struct lb_policy *policy,
			     const struct lb_matcher *matcher, const struct lb_packet *packet,
			     __u64 rules)
{
	if (LB_UNLIKELY(rules & matcher->testing[LB_FIELD_STANDING]) &&
	    packet->standing != LB_STANDING_UNSOLICITED)
		rules &= ~matcher->testing[LB_FIELD_STANDING];
	return LB_UNLIKELY(rules & matcher->searched)
		       ? match_searches(memory, &policy->lists, matcher, packet, rules)
		       : rules;
}

/* The rules that any packet meets, once its standing is known. */
LB_INLINE __u64 match_all(lb_memory memory, const struct lb_policy *policy,
			  const struct lb_matcher *matcher, const struct lb_packet *packet)
{
	return match_finish(memory, policy, matcher, packet, match_tables(matcher, packet));
}
