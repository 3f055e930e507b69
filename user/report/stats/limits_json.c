#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/burst.h"
#include "policy/value/units.h"
#include "report/stats/counters.h"
#include "report/stats/facts.h"
#include "report/stats/limits.h"

#include <math.h>

void limit_add_terms_json(json_object *object, const struct limit *limit)
{
	json_object *rate = json_add_object(object, "rate");
	bool unlimited = limit->rate.kind == RATE_UNLIMITED;

	json_add_number(rate, "per_second", unlimited ? INFINITY : rate_per_second(&limit->rate));
	json_add_text(rate, "unit", rate_unit_word(&limit->rate));
	json_add_number(object, "burst",
			unlimited ? INFINITY : burst_units(&limit->rate, &limit->burst));
}

static void add_delay(json_object *object, const struct limit_snapshot *entry)
{
	json_object *delay = json_add_object(object, "delay");

	counters_add_json(object, TOPIC_DELAY, &entry->counters);
	json_add_seconds(delay, "mean_seconds", limit_mean_delay(entry));
	json_add_seconds(delay, "longest_seconds", entry->longest_delay);
}

static void add_fair(json_object *parent, const struct limit_snapshot *entry)
{
	static const char *const trait_keys[LB_TRAITS] = {
		[LB_TRAIT_TTL] = "ttl",		  [LB_TRAIT_LENGTH] = "length",
		[LB_TRAIT_WINDOW] = "tcp_window", [LB_TRAIT_SPORT] = "sport",
		[LB_TRAIT_DPORT] = "dport",	  [LB_TRAIT_PROTO] = "proto",
	};
	json_object *object = json_add_object(parent, "fair");

	json_add_text(object, "state", fair_state_name(entry->fair.state));
	json_add_count(object, "regulars", entry->fair.regulars);
	counters_add_json(parent, TOPIC_FAIR, &entry->counters);

	json_object *flood = json_add_object(object, "flood");

	for (enum lb_trait trait = 0; trait < LB_TRAITS; trait++)
		if (entry->fair.has_trait[trait])
			json_add_count(flood, trait_keys[trait], entry->fair.traits[trait]);
}

static void add_features(json_object *object, const struct limit_snapshot *entry, uint64_t now)
{
	const struct limit *limit = &entry->limit;

	if (limit->dry_run)
		counters_add_json(object, TOPIC_DRY_RUN, &entry->counters);
	if (limit->until) {
		json_add_text(object, "until", date_text(limit->until).text);
		json_add_seconds(object, "seconds_left", entry->time_left);
	}
	if (limit->ban) {
		json_add_seconds(object, "ban_seconds", limit->ban);
		counters_add_json(object, TOPIC_BAN, &entry->counters);
	}
	if (limit->delay)
		add_delay(object, entry);
	if (limit->drop == DROP_EARLY)
		counters_add_json(object, TOPIC_EARLY, &entry->counters);
	if (limit_has_topic(limit, TOPIC_PROOF))
		counters_add_json(object, TOPIC_PROOF, &entry->counters);
	if (limit->drop == DROP_FAIR)
		add_fair(object, entry);
	if (limit->pool[0])
		json_object_object_add(object, "pool", pool_json(entry, now));
}

void limits_add_json(json_object *parent, const struct snapshot *snapshot)
{
	json_object *limits = json_add_array(parent, "limits");

	for (size_t i = 0; i < snapshot->limit_count; i++) {
		const struct limit_snapshot *entry = &snapshot->limits[i];
		const struct limit *limit = &entry->limit;
		json_object *object = json_append_object(limits);

		json_add_text(object, "name", limit->name);
		json_add_text(object, "state", limit_state_word(entry->state));
		json_add_text(object, "scope", scope_text(&limit->scope).text);
		json_add_text(object, "direction", limit_direction_word(limit));
		limit_add_terms_json(object, limit);
		json_add_text(object, "drop", drop_policy_name(limit->drop));
		json_add_flag(object, "dry_run", limit->dry_run);
		json_add_count(object, "for_prefixes", entry->customers);
		counters_add_json(object, TOPIC_LIMIT, &entry->counters);
		child_add_json(object, &limit->child);
		add_features(object, entry, snapshot->now);
	}
	parents_add_json(parent, snapshot);
}
