/* Addresses as numbers, and ranges of them. An IPv4 address is a number below 2^32. */
#pragma once

#include "policy/value/decimal.h"
#include "policy/value/prefix.h"
#include "util/growing.h"

#define ADDRESS_ENTRIES_MAX 1000000
#define ADDRESS_ENTRIES_REFUSAL "an interface holds at most 1,000,000 entries in its lists and bans"

struct address_range {
	uint128 first, last;
};

uint128 address_number(const union lb_address *address, enum lb_family family);
/* The first `length` bits of the address with that number. */
struct prefix prefix_at(uint128 number, enum lb_family family, unsigned length);

struct address_range range_of(const struct prefix *prefix);
struct address_range range_of_family(enum lb_family family);

/* An address or a prefix where the range is one, and otherwise "FIRST-LAST". */
struct phrase address_range_text(struct address_range range, enum lb_family family);

/* Appends the fewest prefixes that make up the range. */
void address_range_split(struct address_range range, enum lb_family family,
			 struct prefixes *prefixes);

struct address_ranges GROWING(struct address_range);

/* Sorts them, and joins those that overlap or touch. */
void address_ranges_join(struct address_ranges *ranges);
