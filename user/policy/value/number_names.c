#include "policy/value/number_names.h"

#include "policy/value/decimal.h"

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
