/* Learns the busiest second of real traffic, for each kind that `protect` limits. A flood that
 * comes meanwhile must not count, so:
 *
 *  - Of SYNs, only as many count as connections were completed.
 *  - Of other kinds, a second counts wholly if it and its neighbours were light. In any other, only
 *    steady sources count, each up to a cap. Forged sources come once, and a lone one is capped. */
#pragma once

#include "protect/services.h"
#include "report/samples/kinds.h"

/* Seconds that are judged together, which bounds the memory however long the learning is. */
#define DEMAND_WINDOW 30

struct demand {
	double light;  /* packets a second that do no harm, even if they are forged */
	double peak;   /* of real traffic */
	double most;   /* of all traffic */
	bool had_calm; /* some second was light, or much of it came from steady sources */
};

struct udp_service {
	uint16_t port;
	struct demand demand;
};

/* The sum of one source's samples, in one second. */
struct sighting {
	struct demand *demand;
	uint64_t source;
	uint32_t second;
	double packets;
};

struct demands {
	struct demand syns, pings, other_icmp, reflection_at_services;
	struct udp_services GROWING(struct udp_service) udp; /* by port */
	double most_unsolicited;

	const struct services *services;
	struct sightings GROWING(struct sighting) sightings; /* of this window */
	uint32_t second;
};

/* The lowest rate that each kind of limit gets. Traffic of up to half of it is called light. */
#define LEAST_SYNS 2000
#define LEAST_PINGS 500
#define LEAST_OTHER_ICMP 2000
#define LEAST_REFLECTION_AT_SERVICES 1000
#define LEAST_QUERIES 4000
#define LEAST_SMALL_DATAGRAMS 100000

/* A service that answers single questions, as DNS does. Any other may carry a tunnel or a stream,
 * so only its packets of up to this length are limited. */
bool port_takes_queries(uint16_t port);
#define SMALL_DATAGRAM 999

/* Whether floods are reflected off that port of other people's servers. */
bool port_reflects(uint16_t port);
/* The same, less NTP's port on a host that has a time server, whose clients come from there. */
bool port_reflects_at(const struct services *services, uint16_t port);

void demands_begin(struct demands *demands, const struct services *services);
/* `scale` turns a sum of weights into a number a second. `handshakes` were completed by the host's
 * own listeners. */
void demands_add_second(struct demands *demands, const struct top_samples *samples, double scale,
			double handshakes);
void demands_finish(struct demands *demands);
void demands_free(struct demands *demands);
