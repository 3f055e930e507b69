/* Lists of numbers and ranges: "80,443,8000-8100". */
#pragma once

#include "policy/value/limit.h"
#include "util/base.h"

/* Names that people write in place of numbers. A policy keeps and prints only the number. */

/* Takes any letter case. False if there is no such name. */
typedef bool number_namer(const char *name, uint64_t *number);

number_namer port_of_name, dscp_of_name;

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
