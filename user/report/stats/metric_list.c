#include "report/stats/metric_list.h"

#define VARIANTS(name, ...) .label = (name), .variants = {__VA_ARGS__}
#define VERDICTS VARIANTS("verdict", "passed", "dropped")
#define CLASSES VARIANTS("class", "regular", "retry", "stranger", "suspect")
#define DIRECTIONS VARIANTS("direction", "ingress", "egress")
#define HOOK_STATES VARIANTS("state", "attached", "missing", "unverified")
/* An entry that has only a topic stands for the metrics of its counters, in rows/counters.h. */
static const struct metric metric_list[] = {
	{PER_LIMIT, "packets_total", "Packets that a limit passed or dropped.",
	 .path = "/%s/packets", VERDICTS},
	{PER_LIMIT, "bytes_total", "Bytes that a limit passed or dropped.", .path = "/%s/bytes",
	 VERDICTS},
	{.topic = TOPIC_LIMIT},
	{.topic = TOPIC_DRY_RUN},
	{.topic = TOPIC_BAN},
	{.topic = TOPIC_DELAY},
	{PER_LIMIT, "longest_delay_seconds", "The longest wait since the counters began.",
	 .path = "/delay/longest_seconds"},
	{.topic = TOPIC_EARLY},

	{PER_LIMIT, "fair_state", "1 for the state that --drop fair is in.", .path = "/fair/state",
	 VARIANTS("state", "calm", "busy", "flood")},
	{PER_LIMIT, "fair_regulars", "Sources that a limit knows as regulars.",
	 .path = "/fair/regulars"},
	{.topic = TOPIC_FAIR},
	{.topic = TOPIC_PROOF},
	{PER_LIMIT, "fair_flood_header", "A header's value that sets the flood apart.",
	 .path = "/fair/flood/%s",
	 VARIANTS("field", "ttl", "length", "tcp_window", "sport", "dport", "proto")},

	{PER_LIMIT, "limit_state", "1 for the state that a limit is in.", .path = "/state",
	 VARIANTS("state", "active", "expired", "inactive", "unverified")},
	{PER_LIMIT, "limit_dry_run", "1 if a limit only counts what it would drop.",
	 .path = "/dry_run"},
	{PER_LIMIT, "limit_rate_packets_per_second", "The rate of a limit on packets.",
	 .path = "/rate/per_second", .unit = "packets"},
	{PER_LIMIT, "limit_rate_bytes_per_second", "The rate of a limit on bytes.",
	 .path = "/rate/per_second", .unit = "bytes"},
	{PER_LIMIT, "limit_burst_packets", "The burst of a limit on packets.", .path = "/burst",
	 .unit = "packets"},
	{PER_LIMIT, "limit_burst_bytes", "The burst of a limit on bytes.", .path = "/burst",
	 .unit = "bytes"},
	{PER_LIMIT, "limit_remaining_seconds", "Time until a limit expires.",
	 .path = "/seconds_left"},
	{PER_LIMIT, "limit_for_prefixes", "Prefixes that have a rate of their own.",
	 .path = "/for_prefixes"},

	{PER_LIMIT, "pool_lease_state", "1 for the state of this host's lease.",
	 .path = "/pool/lease", VARIANTS("state", "none", "held", "lapsed")},
	{PER_LIMIT, "pool_share_packets_per_second", "What this host may pass of a shared limit.",
	 .path = "/pool/share_per_second", .unit = "packets"},
	{PER_LIMIT, "pool_share_bytes_per_second", "What this host may pass of a shared limit.",
	 .path = "/pool/share_per_second", .unit = "bytes"},
	{PER_LIMIT, "pool_hosts", "Hosts in the pool at the last lease.", .path = "/pool/hosts"},
	{PER_LIMIT, "pool_lease_age_seconds", "Time since the last lease.",
	 .path = "/pool/lease_age_seconds"},
	{PER_LIMIT, "pool_hosts_disagree", "1 if hosts have different rates for the pool.",
	 .path = "/pool/hosts_disagree"},

	{PER_PARENT, "parent_use_ratio", "The part of a parent's rate that is in use.",
	 .path = "/use"},
	{PER_PARENT, "parent_factor_ratio", "The part of their rates that a parent's children get.",
	 .path = "/factor"},
	{PER_PARENT, "parent_dropped_packets_total", "Packets that a parent itself dropped.",
	 .path = "/dropped/packets"},

	{PER_INTERFACE, "interface_mode", "1 for the mode of the ingress hook.", .path = "/mode",
	 VARIANTS("mode", "xdp", "xdp-generic", "tc", "none")},
	{PER_INTERFACE, "zone_members", "Interfaces in the zone.", .path = "/members"},
	{PER_INTERFACE, "deleted_interface_bytes", "Kernel memory that a deleted interface holds.",
	 .path = "/held_bytes"},
	{PER_INTERFACE, "ingress_hook_state", "1 for the state of the ingress hook.",
	 .path = "/hooks/ingress", HOOK_STATES},
	{PER_INTERFACE, "egress_hook_state", "1 for the state of the egress hook.",
	 .path = "/hooks/egress", HOOK_STATES},
	{PER_INTERFACE, "warnings", "Warnings that lbctl stats shows.", .path = "/warnings"},
	{PER_INTERFACE, "table_capacity_flows", "Flows that the table is sized for.",
	 .path = "/table/flows"},
	{PER_INTERFACE, "table_active_flows", "Buckets that are not empty.",
	 .path = "/table/active"},
	{.topic = TOPIC_TABLE},
	{.topic = TOPIC_TOTAL},
	{.topic = TOPIC_UNTRACKED},
	{.topic = TOPIC_EXEMPT},
	{.topic = TOPIC_ALLOW},
	{PER_INTERFACE, "list_entries", "Entries in the named lists.", .path = "/list_entries"},
	{PER_INTERFACE, "manual_bans", "Bans in force that lbctl ban made.",
	 .path = "/manual_bans"},
	{.topic = TOPIC_MANUAL_BAN},
	{.topic = TOPIC_PARSER},
	{PER_INTERFACE, "queue_working", "1 if the fq that releases delayed packets is in place.",
	 .path = "/shaping/%s/working", DIRECTIONS},
	{PER_INTERFACE, "queue_backlog_packets", "Packets waiting in fq.",
	 .path = "/shaping/%s/backlog", DIRECTIONS},
	{PER_INTERFACE, "queue_drops_total", "Packets that fq itself dropped.",
	 .path = "/shaping/%s/drops", DIRECTIONS},
};

/* `part` is the end of the path: what follows the counter's own key. */
static void visit_counter(const struct counter_row *row, const struct counter_metric *names,
			  const char *part, metric_visitor *visit, void *context)
{
	const struct counter_place *place = &row->json;
	const struct phrase path = phrase_of("%s%s/%s%s", place->within ? "/" : "",
					     place->within ?: "", place->key, part);
	struct metric metric = {0};

	if (!names->name)
		return;
	if (row->kind == COUNTER_BY_CLASS)
		metric = (struct metric){CLASSES};
	metric.level = topic_is_of_limit(row->topic) ? PER_LIMIT : PER_INTERFACE;
	metric.name = names->name;
	metric.help = names->help;
	metric.path = path.text;
	visit(context, &metric);
}

static void visit_topic(enum counter_topic topic, metric_visitor *visit, void *context)
{
	FOR_EACH_COUNTER_OF(row, topic) {
		if (row->kind == COUNTER_TALLY) {
			visit_counter(row, &row->metric, "/packets", visit, context);
			visit_counter(row, &row->bytes_metric, "/bytes", visit, context);
		} else {
			visit_counter(row, &row->metric, row->kind == COUNTER_BY_CLASS ? "/%s" : "",
				      visit, context);
		}
	}
}

void metrics_visit(metric_visitor *visit, void *context)
{
	for (size_t i = 0; i < COUNT_OF(metric_list); i++) {
		if (metric_list[i].name)
			visit(context, &metric_list[i]);
		else
			visit_topic((enum counter_topic)metric_list[i].topic, visit, context);
	}
}
