#include "protect/services.h"

#include "util/error.h"
#include "util/text.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

/* --netns has moved this thread. */
#define PROC_NET "/proc/thread-self/net/"
#define DIGITS_IN_A_WORD 8

static void close_file(FILE **file)
{
	if (*file)
		fclose(*file);
}

/* The kernel prints an address as the words that it has in memory. */
static bool is_loopback(const char *digits)
{
	size_t words = MIN(strlen(digits) / DIGITS_IN_A_WORD, 4);
	struct in6_addr address = {0};

	for (size_t i = 0; i < words; i++)
		address.s6_addr32[i] = (uint32_t)strtoul(
			phrase_of("%.8s", digits + i * DIGITS_IN_A_WORD).text, NULL, 16);
	if (words == 1)
		return address.s6_addr[0] == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(&address) ||
	       (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
}

/* A row begins "0: 00000000:0035 00000000:0000 07", with its own end, the other, and its state. */
static int read_table(const char *path, unsigned long listening, bool ports[PORTS])
{
	CLEANUP(close_file) FILE *table = fopen(path, "re");
	char row[512], address[33], port[5], state[3];

	/* A kernel without IPv6 has no table for it. */
	if (!table)
		return errno == ENOENT && strchr(path, '6') ? 0 : fail("cannot read %s: %m", path);
	while (fgets(row, sizeof(row), table))
		if (sscanf(row, " %*s %32[0-9A-F]:%4s %*s %2s", address, port, state) == 3 &&
		    strtoul(state, NULL, 16) == listening && !is_loopback(address))
			ports[strtoul(port, NULL, 16) % PORTS] = true;
	return 0;
}

int services_read(struct services *services)
{
	memset(services, 0, sizeof(*services));
	TRY(read_table(PROC_NET "tcp", TCP_LISTEN, services->tcp));
	TRY(read_table(PROC_NET "tcp6", TCP_LISTEN, services->tcp));
	TRY(read_table(PROC_NET "udp", TCP_CLOSE, services->udp));
	return read_table(PROC_NET "udp6", TCP_CLOSE, services->udp);
}

/* Each protocol has a line of names, and then one of values. */
int services_count_handshakes(uint64_t *count)
{
	CLEANUP(close_file) FILE *file = fopen(PROC_NET "snmp", "re");
	char names[4096], values[4096];

	if (!file)
		return fail("cannot read " PROC_NET "snmp: %m");
	while (fgets(names, sizeof(names), file) && fgets(values, sizeof(values), file))
		for (char *name = names, *value = values; name && value;) {
			const char *number = strsep(&value, " ");

			if (strcmp(strsep(&name, " "), "PassiveOpens") == 0) {
				*count = strtoull(number, NULL, 10);
				return 0;
			}
		}
	return fail(PROC_NET "snmp does not count TCP's connections");
}

bool services_have_direct_return(void)
{
	CLEANUP(close_file) FILE *table = fopen(PROC_NET "ip_vs", "re");
	char row[512];

	while (table && fgets(row, sizeof(row), table))
		if (strstr(row, " Route ") || strstr(row, " Tunnel "))
			return true;
	return false;
}
