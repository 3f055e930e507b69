#include "policy/value/ranges.h"

#include "policy/value/decimal.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <ctype.h>
#include <netdb.h>
#include <string.h>

#define HIGHEST_DSCP 63

bool port_of_name(const char *name, uint64_t *number)
{
	struct phrase small = phrase_of("%s", name);

	/* Most texts that come here are ranges, which need no look into /etc/services. */
	if (!isalpha((unsigned char)*name))
		return false;
	for (char *next = small.text; *next; next++)
		*next = (char)tolower((unsigned char)*next);

	const struct servent *service = getservbyname(small.text, NULL);

	if (service)
		*number = ntohs((uint16_t)service->s_port);
	return service;
}

bool dscp_of_name(const char *name, uint64_t *number)
{
	static const struct unit classes[] = {
		{"be df default cs0", 0},
		{"le", 1},
		{"ef", 46},
		{"va voice-admit", 44},
		{"cs1", 8},
		{"cs2", 16},
		{"cs3", 24},
		{"cs4", 32},
		{"cs5", 40},
		{"cs6", 48},
		{"cs7", 56},
		{"af11", 10},
		{"af12", 12},
		{"af13", 14},
		{"af21", 18},
		{"af22", 20},
		{"af23", 22},
		{"af31", 26},
		{"af32", 28},
		{"af33", 30},
		{"af41", 34},
		{"af42", 36},
		{"af43", 38},
	};
	int class = unit_find(classes, COUNT_OF(classes), name, strlen(name));
	char *end;

	if (class >= 0) {
		*number = classes[class].size;
		return true;
	}
	/* As iptables and nft print it. */
	*number = strtoull(name, &end, 16);
	return strncasecmp(name, "0x", 2) == 0 && !*end && *number <= HIGHEST_DSCP;
}

static bool parse_end(const char *text, const struct range_domain *domain, uint64_t *number)
{
	return count_parse(domain->noun, text, 0, domain->highest, number) == 0 ||
	       (domain->number_of && domain->number_of(text, number));
}

static int parse_range(const char *what, const char *text, const struct range_domain *domain,
		       struct range *range)
{
	struct phrase copy = phrase_of("%s", text);
	char *second = copy.text;
	uint64_t first, last;

	/* A name may have a dash in it, and iptables writes a range with a colon. */
	if (parse_end(text, domain, &first))
		last = first;
	else if (!parse_end(strsep(&second, strchr(text, ':') ? ":" : "-"), domain, &first) ||
		 !second || !parse_end(second, domain, &last) || last < first)
		return refuse(
			"%s: '%.80s' is not a %s from 0 to %u%s or a rising range; write a list such as %s",
			what, text, domain->noun, domain->highest,
			domain->number_of ? ", a name in /etc/services" : "", domain->example);
	*range = (struct range){(uint16_t)first, (uint16_t)last};
	return 0;
}

static int compare_ranges(const void *one, const void *other)
{
	return ((const struct range *)one)->first - ((const struct range *)other)->first;
}

int ranges_parse(const char *what, const char *text, const struct range_domain *domain,
		 struct ranges *ranges)
{
	AUTO_FREE struct range *items = allocate(strlen(text) + 1, sizeof(*items));
	size_t count = 0;

	while (text)
		TRY(parse_range(what, text_next_item(&text).text, domain, &items[count++]));
	qsort(items, count, sizeof(*items), compare_ranges);
	*ranges = (struct ranges){.count = 1, .items = {items[0]}};
	for (size_t i = 1; i < count; i++) {
		struct range *previous = &ranges->items[ranges->count - 1];

		if (items[i].first <= previous->last + 1)
			previous->last = MAX(previous->last, items[i].last);
		else if (ranges->count < LB_RANGES)
			ranges->items[ranges->count++] = items[i];
		else
			return refuse(
				"%s holds at most %d separate %ss and ranges; join some into ranges",
				what, LB_RANGES, domain->noun);
	}
	return 0;
}

void ranges_append(const struct ranges *ranges, char *text, size_t size)
{
	for (size_t i = 0; i < ranges->count; i++) {
		const struct range *range = &ranges->items[i];

		text_append(text, size, "%s%u", i ? "," : "", range->first);
		if (range->last != range->first)
			text_append(text, size, "-%u", range->last);
	}
}

bool ranges_hold(const struct ranges *ranges, uint32_t number)
{
	for (size_t i = 0; i < ranges->count; i++)
		if (number >= ranges->items[i].first && number <= ranges->items[i].last)
			return true;
	return false;
}
