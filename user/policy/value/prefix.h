/* Address prefixes of both families. */
#pragma once

#include "policy/value/limit.h"
#include "util/growing.h"
#include "util/text.h"

struct prefixes GROWING(struct prefix);

/* The marks that an interface's name can show as they are. None needs quoting, so each may stand in
 * the name of a limit. */
#define MEMBER_NAME_MARKS "._-+=@"

/* A single address has no "/length". Other bytes of an interface's name are written as in a URL:
 * "vm#1" is "vm%231". The kernel gives no interface a name with "%" in it. */
struct phrase prefix_text(const struct prefix *prefix);

/* The first `length` bits of an address. */
struct prefix prefix_of(const union lb_address *address, enum lb_family family, unsigned length);
/* The first address past its end. After the last of its family comes zero. */
union lb_address prefix_address_after(const struct prefix *prefix);
/* 32 or 128. */
uint8_t prefix_full_length(enum lb_family family);

bool prefix_is_valid(const struct prefix *prefix);
bool prefix_covers(const struct prefix *outer, const struct prefix *inner);
/* IPv4 first, then by address, then the shorter first. */
int prefix_compare(const struct prefix *one, const struct prefix *other);
/* The same, for SORT() and FIND(). */
int prefix_order(const void *one, const void *other);

/* The longest list, as it is printed, leaves room on its line of a policy file for the rest. */
#define PREFIX_LIST_TEXT_MAX 3600
#define PREFIX_LIST_MAX 512

/* Sorted, and without repeats. */
struct prefix_list {
	size_t count;
	struct prefix prefixes[PREFIX_LIST_MAX];
};

void prefix_list_print(const struct prefix_list *list, FILE *out);
