/* The one reader of addresses, so that a spelling means the same in a list, a ban and a match. */
#pragma once

#include "policy/value/address_range.h"

struct written_range {
	struct address_range range;
	enum lb_family family;
	bool is_bare; /* one address, with no length and no end */
	/* The prefix as it was written, if it has bits set past its length. `range` has none. */
	bool has_host_bits;
	uint128 host;
};

/* "192.0.2.1", "192.0.2.0/24", "192.0.2.0/255.255.255.0" or "192.0.2.10-192.0.2.20". */
int address_text_parse(const char *text, struct written_range *written);

/* Whether the text is meant as one of those, though it may be wrong. Dates and times are not. */
bool address_text_resembles(const char *text);

/* Turns a bare address into the prefix of that length. */
void written_range_widen(struct written_range *written, unsigned length);
/* The length that an IPv4 netmask stands for, or -1 if it is none. */
int written_range_mask_length(const struct written_range *mask);

/* Appends the prefixes that make up one such text, which are several for
 * most ranges. Refuses bits past a length. */
int prefixes_parse(const char *what, const char *text, struct prefixes *prefixes);
/* The same where only one prefix will do. */
int prefix_parse(const char *what, const char *text, struct prefix *prefix);

/* With commas between them. */
int prefix_list_parse(const char *what, const char *text, struct prefix_list *list);
typedef int prefix_parser(const char *what, const char *text, struct prefixes *prefixes);
int prefix_list_parse_with(prefix_parser *parse, const char *what, const char *text,
			   struct prefix_list *list);

/* Ethernet addresses, with commas between them. */
int macs_parse(const char *what, const char *text, struct prefix_list *list);
