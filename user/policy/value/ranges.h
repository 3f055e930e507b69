/* Lists of numbers and ranges: "80,443,8000-8100". */
#pragma once

#include "policy/value/limit.h"
#include "policy/value/number_names.h"

/* What the numbers are, for the parser and its messages. */
struct range_domain {
	const char *noun; /* "port" */
	const char *example;
	uint16_t highest;
	number_namer *number_of; /* NULL if the numbers have no names */
};

int ranges_parse(const char *what, const char *text, const struct range_domain *domain,
		 struct ranges *ranges);
void ranges_append(const struct ranges *ranges, char *text, size_t size);
bool ranges_hold(const struct ranges *ranges, uint32_t number);
