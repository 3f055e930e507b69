/* What a limit keeps one bucket for: "flow", "src/24,48+dport", "total". */
#pragma once

#include "policy/value/limit.h"
#include "util/text.h"

int scope_parse(const char *text, struct scope *scope);
/* The same for equal scopes, however they were spelled. */
struct phrase scope_text(const struct scope *scope);

/* Of the address at that end, which is LB_FIELD_SRC or LB_FIELD_DST. */
static inline uint8_t scope_length(const struct scope *scope, enum lb_field end,
				   enum lb_family family)
{
	return (end == LB_FIELD_SRC ? scope->src_length : scope->dst_length)[family];
}

/* Narrows the scope to one bucket for each address of the family at that end: /32 or /128. */
static inline void scope_split_by_address(struct scope *scope, enum lb_field end,
					  enum lb_family family)
{
	(end == LB_FIELD_SRC ? scope->src_length : scope->dst_length)[family] =
		family == LB_IPV4 ? 32 : 128;
}

/* The field that --for applies to, or 0 if the scope has none. */
static inline enum scope_field scope_customer_field(const struct scope *scope)
{
	return (scope->fields & SCOPE_DEV)   ?: (scope->fields & SCOPE_MAC) ?:
	       (scope->fields & SCOPE_SRC) ?: (scope->fields & SCOPE_DST);
}

static inline bool scope_takes_customers(const struct scope *scope)
{
	return scope_customer_field(scope);
}

/* Whether its customers are interfaces or Ethernet addresses, and not prefixes. */
static inline bool scope_goes_by_link(const struct scope *scope)
{
	return scope->fields & (SCOPE_DEV | SCOPE_MAC);
}

static inline bool scope_has_mac(const struct scope *scope)
{
	return scope->fields & SCOPE_MAC;
}

static inline bool scope_has_dev(const struct scope *scope)
{
	return scope->fields & SCOPE_DEV;
}

/* Whether all packets of a bucket are from one IPv4 address or one IPv6 /64. */
bool scope_has_one_source(const struct scope *scope);
