#include "protect/demand.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#define NTP_PORT 123
/* One steady source counts for at most this part of a light second. */
#define MOST_OF_ONE_SOURCE 0.25
/* A heavy second is calm if so much of it came from steady sources. */
#define MOSTLY_STEADY 0.25

static bool is_among(uint16_t port, const uint16_t *ports, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ports[i] == port)
			return true;
	return false;
}

bool port_takes_queries(uint16_t port)
{
	/* DNS, DHCP, the portmapper, NTP, NetBIOS, SNMP, CLDAP, DHCPv6, SSDP, mDNS and LLMNR. */
	static const uint16_t ports[] = {53,  67,  68,	111,  123,  137, 161,
					 389, 546, 547, 1900, 5353, 5355};

	return is_among(port, ports, COUNT_OF(ports));
}

bool port_reflects(uint16_t port)
{
	/* chargen, DNS, the portmapper, NTP, SNMP, CLDAP, SSDP, WS-Discovery and memcached. */
	static const uint16_t ports[] = {19, 53, 111, 123, 161, 389, 1900, 3702, 11211};

	return is_among(port, ports, COUNT_OF(ports));
}

bool port_reflects_at(const struct services *services, uint16_t port)
{
	return port_reflects(port) && !(port == NTP_PORT && services->udp[NTP_PORT]);
}

void demands_begin(struct demands *demands, const struct services *services)
{
	*demands = (struct demands){
		.syns.light = LEAST_SYNS / 2.0,
		.pings.light = LEAST_PINGS / 2.0,
		.other_icmp.light = LEAST_OTHER_ICMP / 2.0,
		.reflection_at_services.light = LEAST_REFLECTION_AT_SERVICES / 2.0,
		.services = services,
	};
	for (size_t port = 1; port < PORTS; port++) {
		if (!services->udp[port])
			continue;

		double least =
			port_takes_queries((uint16_t)port) ? LEAST_QUERIES : LEAST_SMALL_DATAGRAMS;

		APPEND(&demands->udp, (struct udp_service){(uint16_t)port, {.light = least / 2}});
	}
}

static int compare_sightings(const void *left, const void *right)
{
	const struct sighting *one = left, *other = right;

	return ORDER((uintptr_t)one->demand, (uintptr_t)other->demand)
		       ?: ORDER(one->source, other->source) ?: ORDER(one->second, other->second);
}

/* A window's packets a second, for one demand. Each array has a spare place at both ends. */
struct window {
	double all[DEMAND_WINDOW + 2], steady[DEMAND_WINDOW + 2];
};

/* Takes all the sightings of one source, which is steady if it came in half of the seconds. */
static void add_source(struct window *window, const struct sighting *first,
		       const struct sighting *end, uint32_t seconds)
{
	double own[DEMAND_WINDOW] = {0};
	uint32_t seen = 0;

	for (const struct sighting *each = first; each < end; each++) {
		seen += each == first || each->second != each[-1].second;
		own[each->second] += each->packets;
	}
	for (uint32_t i = 0; i < seconds; i++) {
		window->all[i + 1] += own[i];
		if (seen >= MAX(2, seconds / 2))
			window->steady[i + 1] +=
				MIN(own[i], MOST_OF_ONE_SOURCE * first->demand->light);
	}
}

/* The second in which a flood begins or ends may look light, so its neighbours must be too. */
static void judge_window(struct demand *demand, const struct window *window, uint32_t seconds)
{
	for (uint32_t i = 1; i <= seconds; i++) {
		double all = window->all[i], steady = window->steady[i];
		bool is_light =
			MAX(all, MAX(window->all[i - 1], window->all[i + 1])) <= demand->light;

		demand->peak = MAX(demand->peak, is_light ? all : steady);
		demand->most = MAX(demand->most, all);
		demand->had_calm |= all <= demand->light || steady >= MOSTLY_STEADY * all;
	}
}

void demands_finish(struct demands *demands)
{
	struct sightings *sightings = &demands->sightings;
	struct window window = {0};

	SORT(sightings, compare_sightings);
	for (size_t first = 0, end = 0; first < sightings->count; first = end) {
		const struct sighting *source = &sightings->items[first];

		while (end < sightings->count && sightings->items[end].demand == source->demand &&
		       sightings->items[end].source == source->source)
			end++;
		add_source(&window, source, sightings->items + end, demands->second);
		if (end < sightings->count && sightings->items[end].demand == source->demand)
			continue;
		judge_window(source->demand, &window, demands->second);
		window = (struct window){0};
	}
	sightings->count = demands->second = 0;
}

static void sight(struct demands *demands, struct demand *demand, const struct lb_packet *packet,
		  double packets)
{
	uint64_t source = text_hash(TEXT_HASH_START, &packet->key.src, sizeof(packet->key.src));

	APPEND(&demands->sightings, (struct sighting){demand, source, demands->second, packets});
}

static int compare_ports(const void *port, const void *service)
{
	return ORDER(*(const uint16_t *)port, ((const struct udp_service *)service)->port);
}

static void sight_udp(struct demands *demands, const struct lb_packet *packet, double packets)
{
	if (!demands->services->udp[packet->key.dport] || !packet->key.dport)
		return;

	struct udp_service *service = bsearch(&packet->key.dport, demands->udp.items,
					      demands->udp.count, sizeof(*service), compare_ports);

	if (port_takes_queries(service->port) || packet->length <= SMALL_DATAGRAM)
		sight(demands, &service->demand, packet, packets);
	if (port_reflects_at(demands->services, packet->key.sport))
		sight(demands, &demands->reflection_at_services, packet, packets);
}

static void sight_icmp(struct demands *demands, const struct lb_packet *packet, double packets)
{
	bool is_ping = packet->icmp_type ==
		       (packet->key.proto == IPPROTO_ICMP ? ICMP_ECHO : ICMP6_ECHO_REQUEST);

	sight(demands, is_ping ? &demands->pings : &demands->other_icmp, packet, packets);
}

void demands_add_second(struct demands *demands, const struct top_samples *samples, double scale,
			double handshakes)
{
	double syns = 0, ends = 0, unsolicited = 0;

	for (size_t i = 0; i < samples->count; i++) {
		const struct lb_packet *packet = &samples->items[i].packet;
		double packets = scale * sample_packets(&samples->items[i]);

		if (packet->direction != LB_INGRESS || packet->kind == LB_KIND_FRAGMENT)
			continue;
		if (packet->standing == LB_STANDING_UNSOLICITED)
			unsolicited += packets;
		else if (packet->kind == LB_KIND_SYN)
			syns += packets;
		else if (packet->tcp_flags & LB_TCP_FIN)
			ends += packets;
		else if (packet->key.proto == IPPROTO_UDP)
			sight_udp(demands, packet, packets);
		else if (packet->key.proto == IPPROTO_ICMP || packet->key.proto == IPPROTO_ICMPV6)
			sight_icmp(demands, packet, packets);
	}
	/* The kernel does not count the handshakes of containers, or of hosts behind this one. The
	 * FINs that end their connections stand in for those. */
	demands->syns.peak = MAX(demands->syns.peak, MIN(syns, MAX(handshakes, ends)));
	demands->syns.most = MAX(demands->syns.most, syns);
	demands->most_unsolicited = MAX(demands->most_unsolicited, unsolicited);
	if (++demands->second == DEMAND_WINDOW)
		demands_finish(demands);
}

void demands_free(struct demands *demands)
{
	free(demands->udp.items);
	free(demands->sightings.items);
}
