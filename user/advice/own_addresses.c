#include "advice/own_addresses.h"

#include "policy/value/prefix.h"
#include "util/error.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>

static bool forwards(enum lb_family family)
{
	AUTO_CLOSE int setting = open(family == LB_IPV4 ? "/proc/sys/net/ipv4/conf/all/forwarding"
							: "/proc/sys/net/ipv6/conf/all/forwarding",
				      O_RDONLY | O_CLOEXEC);
	char digit;

	return read(setting, &digit, 1) != 1 || digit != '0';
}

/* An IPv4 address may have a label, such as eth0:1, in place of its interface's name. */
static bool is_on(const struct ifaddrs *entry, const char *dev)
{
	size_t length = strcspn(entry->ifa_name, ":");

	return strlen(dev) == length && strncmp(entry->ifa_name, dev, length) == 0;
}

static bool read_address(const struct sockaddr *socket, struct prefix *prefix)
{
	const struct sockaddr_in *ipv4 = (const void *)socket;
	const struct sockaddr_in6 *ipv6 = (const void *)socket;

	if (socket->sa_family == AF_INET) {
		memcpy(&prefix->address, &ipv4->sin_addr, sizeof(ipv4->sin_addr));
		prefix->family = LB_IPV4;
	} else if (socket->sa_family == AF_INET6) {
		memcpy(&prefix->address, &ipv6->sin6_addr, sizeof(ipv6->sin6_addr));
		prefix->family = LB_IPV6;
	} else {
		return false;
	}
	prefix->length = prefix_full_length(prefix->family);
	return true;
}

static bool is_link_local(const struct prefix *prefix)
{
	return prefix->family == LB_IPV6 && prefix->address.bytes[0] == 0xfe &&
	       (prefix->address.bytes[1] & 0xc0) == 0x80;
}

static bool is_private(const struct prefix *address)
{
	static const struct prefix private[] = {
		{{.bytes = {10}}, LB_IPV4, 8},
		{{.bytes = {172, 16}}, LB_IPV4, 12},
		{{.bytes = {192, 168}}, LB_IPV4, 16},
	};

	for (size_t i = 0; i < COUNT_OF(private); i++)
		if (prefix_covers(&private[i], address))
			return true;
	return false;
}

void own_addresses_read(const char *dev, struct own_addresses *own, struct place *place)
{
	bool has_public = false, may_be_nat = true;
	size_t counts[LB_FAMILIES] = {0};
	struct ifaddrs *entries;

	/* A zone has no addresses, and listing its thousands of interfaces would take long. */
	if ((dev && !if_nametoindex(dev)) || getifaddrs(&entries) < 0)
		return;
	for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
		struct own_address found = {0};

		if (!entry->ifa_addr || entry->ifa_flags & IFF_LOOPBACK ||
		    !read_address(entry->ifa_addr, &found.address) || is_link_local(&found.address))
			continue;
		counts[found.address.family]++;
		if (!dev || is_on(entry, dev))
			APPEND(own, found);
		if (!dev || found.address.family != LB_IPV4)
			continue;
		has_public |= !is_private(&found.address);
		may_be_nat &= is_on(entry, dev) != is_private(&found.address);
		if (!is_on(entry, dev) && !*place->inner)
			snprintf(place->inner, sizeof(place->inner), "%.*s",
				 (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
	}
	freeifaddrs(entries);
	place->is_end_host = dev && !forwards(LB_IPV4) && (!counts[LB_IPV6] || !forwards(LB_IPV6));
	if (!has_public || !may_be_nat || !forwards(LB_IPV4))
		*place->inner = '\0';
	for (size_t i = 0; i < own->count; i++) {
		enum lb_family family = own->items[i].address.family;

		own->items[i].is_in_every_packet = counts[family] == 1 && !forwards(family);
	}
}

int own_addresses_list_all(struct prefixes *all)
{
	struct ifaddrs *entries;

	if (getifaddrs(&entries) < 0)
		return fail("cannot list this host's addresses: %m");
	for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
		struct prefix address = {0}, mask = {0};

		if (!entry->ifa_addr || !read_address(entry->ifa_addr, &address))
			continue;
		APPEND(all, address);
		/* A network of one or two addresses has no broadcast. */
		if (address.family == LB_IPV4 && read_address(entry->ifa_netmask, &mask) &&
		    ~ntohl(mask.address.words[0]) > 1) {
			address.address.words[0] |= ~mask.address.words[0];
			APPEND(all, address);
		}
	}
	freeifaddrs(entries);
	return 0;
}
