#include "policy/ports.h"

#include "policy/units.h"
#include "util/error.h"

#include <string.h>

static int parse_range(const char *what, const char *text, struct port_range *range)
{
	struct phrase copy = phrase_of("%s", text);
	char *second = copy.text;
	uint64_t first, last;

	/* iptables writes a range with a colon. */
	if (count_parse(what, strsep(&second, "-:"), 0, UINT16_MAX, &first) < 0 ||
	    count_parse(what, second ?: copy.text, first, UINT16_MAX, &last) < 0)
		return refuse(
			"%s: '%.80s' is not a port from 0 to 65535 or a rising range; write a list such as 80,443,8000-8100",
			what, text);
	*range = (struct port_range){(uint16_t)first, (uint16_t)last};
	return 0;
}

static int compare_ranges(const void *one, const void *other)
{
	return ((const struct port_range *)one)->first - ((const struct port_range *)other)->first;
}

int ports_parse(const char *what, const char *text, struct ports *ports)
{
	AUTO_FREE struct port_range *ranges = allocate(strlen(text) + 1, sizeof(*ranges));
	size_t count = 0;

	while (text)
		TRY(parse_range(what, text_next_item(&text).text, &ranges[count++]));
	qsort(ranges, count, sizeof(*ranges), compare_ranges);
	*ports = (struct ports){.count = 1, .ranges = {ranges[0]}};
	for (size_t i = 1; i < count; i++) {
		struct port_range *previous = &ports->ranges[ports->count - 1];

		if (ranges[i].first <= previous->last + 1)
			previous->last = MAX(previous->last, ranges[i].last);
		else if (ports->count < LB_PORT_RANGES)
			ports->ranges[ports->count++] = ranges[i];
		else
			return refuse(
				"%s holds at most %d separate ports and ranges; join some into ranges",
				what, LB_PORT_RANGES);
	}
	return 0;
}

struct ports_text ports_text(const struct ports *ports)
{
	struct ports_text list = {""};

	for (size_t i = 0; i < ports->count; i++) {
		const struct port_range *range = &ports->ranges[i];

		text_append(list.text, sizeof(list.text), "%s%u", i ? "," : "", range->first);
		if (range->last != range->first)
			text_append(list.text, sizeof(list.text), "-%u", range->last);
	}
	return list;
}

bool ports_hold(const struct ports *ports, uint16_t port)
{
	for (size_t i = 0; i < ports->count; i++)
		if (port >= ports->ranges[i].first && port <= ports->ranges[i].last)
			return true;
	return ports->count == 0;
}
