#include "protect/plan.h"

#include <math.h>
#include <string.h>

/* A crowd of ten times the peak must fit, though the peak comes from samples. */
#define HEADROOM 15
#define LEAST_STRAYS 1000
#define REFLECTED 200
#define HIGHEST_RATE 100000000
/* That leaves more than half of an interface's limits to its owner. */
#define MOST_UDP_SERVICES 20
#define MOST_PORTS_NAMED 12
#define DNS_PORT 53

#define NAME_START "protect-"
#define UDP_NAME_START NAME_START "udp-"

enum fixed_name {
	SYN,
	STRAY_TCP,
	STRAY_UDP,
	REFLECTION,
	REFLECTION_AT_SERVICES,
	PING,
	ICMP,
};

static const char *const fixed_names[] = {
	[SYN] = NAME_START "syn",
	[STRAY_TCP] = NAME_START "stray-tcp",
	[STRAY_UDP] = NAME_START "stray-udp",
	[REFLECTION] = NAME_START "reflection",
	[REFLECTION_AT_SERVICES] = NAME_START "reflection-at-services",
	[PING] = NAME_START "ping",
	[ICMP] = NAME_START "icmp",
};

bool protection_owns(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(fixed_names); i++)
		if (strcmp(name, fixed_names[i]) == 0)
			return true;
	if (strncmp(name, UDP_NAME_START, strlen(UDP_NAME_START)) != 0)
		return false;
	name += strlen(UDP_NAME_START);
	return *name && !name[strspn(name, "0123456789")];
}

/* Rounded up to two digits. */
static double rate_for(double peak, double least)
{
	double rate = fmin(HIGHEST_RATE, fmax(least, HEADROOM * peak));
	double unit = pow(10, floor(log10(rate)) - 1);

	return ceil(rate / unit) * unit;
}

static struct planned_limit *add(struct protection *protection, const char *name, double rate,
				 const char *options, const char *reason)
{
	APPEND(&protection->limits, (struct planned_limit){"", ""});

	struct planned_limit *limit = &protection->limits.items[protection->limits.count - 1];

	snprintf(limit->line, sizeof(limit->line), "set-rate total %.0f/s --burst 1s %s --name %s",
		 rate, options, name);
	snprintf(limit->reason, sizeof(limit->reason), "%s", reason);
	return limit;
}

#define EXPLAIN(limit, ...) text_append((limit)->reason, sizeof((limit)->reason), __VA_ARGS__)

/* These limits get --drop fair, since real clients are among their packets. */
static struct planned_limit *add_learnt(struct protection *protection, const char *name,
					const struct demand *demand, const char *options,
					const char *reason)
{
	double least = 2 * demand->light;
	struct planned_limit *limit =
		add(protection, name, rate_for(demand->peak, least), options, reason);

	args_append(limit->line, sizeof(limit->line), OPT_DROP, "fair");
	if (HEADROOM * demand->peak > least)
		EXPLAIN(limit, " The rate is %d times the peak of %.0f/s.", HEADROOM, demand->peak);
	else
		EXPLAIN(limit, " The peak was %.0f/s, so it has the lowest rate for its kind.",
			demand->peak);
	if (demand->most > demand->light && demand->most > 4 * demand->peak)
		EXPLAIN(limit,
			" Up to %.0f/s arrived, which looked like a flood and was not learnt.",
			demand->most);
	return limit;
}

static void add_syns(struct protection *protection, const struct demands *demands,
		     const struct services *services)
{
	char reason[REASON_SIZE] = "New TCP connections, to any port";
	size_t count = 0;

	for (size_t port = 1; port < PORTS; port++)
		if (services->tcp[port] && ++count <= MOST_PORTS_NAMED)
			text_append(reason, sizeof(reason), "%s%zu",
				    count > 1 ? ", " : " (now listening: ", port);
	text_append(reason, sizeof(reason),
		    "%s. Under a flood, clients that prove their address go first.",
		    count > MOST_PORTS_NAMED ? " and more)"
		    : count		     ? ")"
					     : "");
	add_learnt(protection, fixed_names[SYN], &demands->syns, "--syn", reason);
}

static struct phrase reflecting_ports(const struct services *services)
{
	struct phrase list = {""};

	for (uint16_t port = 1; port < UINT16_MAX; port++)
		if (services ? port_reflects_at(services, port) : port_reflects(port))
			text_append(list.text, sizeof(list.text), "%s%u", *list.text ? "," : "",
				    port);
	return list;
}

/* A connection may leave a stray packet as it ends, so TCP's rate follows the peak of SYNs. */
static void add_strays(struct protection *protection, const struct demands *demands)
{
	struct planned_limit *tcp =
		add(protection, fixed_names[STRAY_TCP], rate_for(demands->syns.peak, LEAST_STRAYS),
		    "--proto tcp --unsolicited",
		    "TCP that belongs to no connection, as in floods of ACKs or resets.");

	if (demands->most_unsolicited > LEAST_STRAYS)
		EXPLAIN(tcp, " Up to %.0f/s of stray TCP and UDP arrived, which was not learnt.",
			demands->most_unsolicited);
	add(protection, fixed_names[STRAY_UDP], LEAST_STRAYS, "--proto udp --unsolicited",
	    "UDP to ports on which nothing listens. Answers to this host's own questions are not among it.");
	add(protection, fixed_names[REFLECTION], REFLECTED,
	    phrase_of("--proto udp --sport %s --unsolicited", reflecting_ports(NULL).text).text,
	    "Answers that nobody here asked for, from DNS, NTP and other servers that reflect floods.");
}

static void add_udp_service(struct protection *protection, const struct udp_service *service)
{
	struct phrase options = phrase_of("--proto udp --dport %u", service->port);
	char reason[REASON_SIZE] = "";

	text_append(reason, sizeof(reason), "The service on UDP port %u.", service->port);
	if (!port_takes_queries(service->port)) {
		text_append(options.text, sizeof(options.text), " --length 0-%d", SMALL_DATAGRAM);
		text_append(reason, sizeof(reason),
			    " It may carry a tunnel or a stream, so only small packets count.");
	}

	struct planned_limit *limit =
		add_learnt(protection, phrase_of(UDP_NAME_START "%u", service->port).text,
			   &service->demand, options.text, reason);

	/* A DNS client that is refused is told to use TCP. Any other would be left with nothing. */
	if (service->demand.had_calm || service->demand.most <= service->demand.light ||
	    service->port == DNS_PORT)
		return;
	args_append(limit->line, sizeof(limit->line), OPT_DRY_RUN, NULL);
	EXPLAIN(limit,
		" That never let up, and may be real clients who each come once, so this is only a dry run.");
}

/* Those with the most traffic, and then the lowest ports. */
static int compare_services(const void *left, const void *right)
{
	const struct udp_service *one = left, *other = right;

	return ORDER(other->demand.most, one->demand.most) ?: ORDER(one->port, other->port);
}

static void add_udp_services(struct protection *protection, struct demands *demands,
			     const struct services *services)
{
	char options[LB_STATEMENT_SIZE] = "";
	size_t count = 0;

	text_append(options, sizeof(options), "--proto udp --sport %s --dport ",
		    reflecting_ports(services).text);
	SORT(&demands->udp, compare_services);
	for (size_t i = 0; i < demands->udp.count; i++) {
		const struct udp_service *service = &demands->udp.items[i];

		if (!services->udp[service->port] || ++count > MOST_UDP_SERVICES)
			continue;
		add_udp_service(protection, service);
		text_append(options, sizeof(options), "%s%u", count > 1 ? "," : "", service->port);
	}
	if (count)
		add_learnt(protection, fixed_names[REFLECTION_AT_SERVICES],
			   &demands->reflection_at_services, options,
			   "Reflected floods that are aimed at those services.");
	if (count > MOST_UDP_SERVICES)
		text_append(protection->remarks, sizeof(protection->remarks),
			    "Of %zu UDP ports that listen, only the %d busiest have a limit. ",
			    count, MOST_UDP_SERVICES);
}

void protection_plan(struct protection *protection, struct demands *demands,
		     const struct services *services, bool has_direct_return)
{
	add_syns(protection, demands, services);
	if (has_direct_return)
		text_append(
			protection->remarks, sizeof(protection->remarks),
			"Stray packets have no limit, since IPVS hands on connections here that lbctl cannot tell from them. ");
	else
		add_strays(protection, demands);
	add_udp_services(protection, demands, services);
	add_learnt(protection, fixed_names[PING], &demands->pings, "--icmp-type echo-request",
		   "Pings.");
	add_learnt(protection, fixed_names[ICMP], &demands->other_icmp,
		   "--icmp-type echo-reply,destination-unreachable,time-exceeded,parameter-problem,"
		   "source-quench,timestamp-request,timestamp-reply",
		   "Other ICMP, apart from pings so that their flood cannot crowd it out.");
	text_append(
		protection->remarks, sizeof(protection->remarks),
		"Open TCP connections are never limited. A UDP service that starts later has no limit until protect runs again.");
}

void protection_free(struct protection *protection)
{
	free(protection->limits.items);
}
