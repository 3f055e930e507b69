#include "report/stats/limits.h"

#include "policy/match/match.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/burst.h"
#include "policy/value/units.h"
#include "report/format/grid.h"
#include "report/format/human.h"
#include "report/stats/counters.h"
#include "report/stats/facts.h"

#include <math.h>

struct phrase limit_status(const struct limit_snapshot *limit)
{
	const char *state = limit_state_word(limit->state);
	struct phrase status = phrase_of("%s", state);

	if (limit->limit.dry_run)
		status = limit->state == LIMIT_ACTIVE ? phrase_of("dry run")
						      : phrase_of("%s, dry run", state);
	if (limit->limit.until && limit->state != LIMIT_EXPIRED)
		text_append(status.text, sizeof(status.text), ", %s left",
			    human_time(limit->time_left).text);
	return status;
}

static uint64_t mean_delay(const struct limit_snapshot *limit)
{
	uint64_t packets = limit->counters.delayed.packets;
	uint64_t microseconds = limit->counters.delay_sum;

	return packets ? (microseconds + packets / 2) / packets * 1000 : 0;
}

/* The tables are grids and not sheets, since most of their columns come from rows/counters.h. */
_Static_assert(16 + LB_LIMIT_COUNTER_WORDS <= GRID_MOST_COLUMNS, "every counter needs a column");

static void put_text(struct grid *table, const char *title, const char *text)
{
	grid_put(table, (struct grid_column){.title = title}, text);
}

static void put_figure(struct grid *table, const char *title, uint8_t spare, bool is_shown,
		       struct phrase figure)
{
	grid_put(table, (struct grid_column){title, .right = true, .spare = spare},
		 is_shown ? figure.text : "");
}

static struct phrase digits(uint64_t count)
{
	return phrase_of("%ju", (uintmax_t)count);
}

/* The counters of the topics from `first` to `last`, and then the bytes of their tallies. */
static void put_counters(struct grid *table, const struct limit_snapshot *entry,
			 enum counter_topic first, enum counter_topic last)
{
	for (int of_bytes = 0; of_bytes <= 1; of_bytes++)
		for (enum counter_topic topic = first; topic <= last; topic++)
			FOR_EACH_COUNTER_OF(row, topic) {
				const char *title = of_bytes ? row->bytes_title : row->title;
				uint64_t value = (of_bytes ? counter_bytes
							   : counter_value)(row, &entry->counters);

				if (title)
					put_figure(table, title, row->spare,
						   limit_has_topic(&entry->limit, topic),
						   digits(value));
			}
}

static struct phrase burst_figure(const struct limit *limit)
{
	if (!rate_has_bucket(&limit->rate))
		return (struct phrase){""};
	return phrase_of("%.0f%s", burst_units(&limit->rate, &limit->burst),
			 limit->rate.kind == RATE_BYTES ? "B" : "");
}

static void put_limit_row(struct grid *table, const struct limit_snapshot *entry,
			  bool with_direction)
{
	const struct limit *limit = &entry->limit;

	grid_add_row(table);
	put_text(table, "LIMIT", limit->name);
	put_text(table, "DIRECTION",
		 with_direction ? direction_name(match_hook(&limit->match)) : "");
	put_figure(table, "RATE", 0, true, rate_text(&limit->rate));
	put_figure(table, "BURST", 0, true, burst_figure(limit));
	put_figure(table, "FOR", 0, entry->customers, digits(entry->customers));
	put_counters(table, entry, TOPIC_LIMIT, TOPIC_DRY_RUN);
	put_counters(table, entry, TOPIC_PROOF, TOPIC_PROOF);
	put_counters(table, entry, TOPIC_BAN, TOPIC_BAN);
	put_text(table, "STATE", limit_status(entry).text);
}

static void put_queue_row(struct grid *table, const struct limit_snapshot *entry)
{
	const bool delays = entry->limit.delay;

	grid_add_row(table);
	put_text(table, "LIMIT", entry->limit.name);
	put_counters(table, entry, TOPIC_DELAY, TOPIC_DELAY);
	put_figure(table, "MEAN-DELAY", 0, delays, human_time(mean_delay(entry)));
	put_figure(table, "LONGEST-DELAY", 2, delays, human_time(entry->longest_delay));
	put_counters(table, entry, TOPIC_EARLY, TOPIC_EARLY);
}

static void put_fair_row(struct grid *table, const struct limit_snapshot *entry)
{
	static const struct grid_column class_columns[LB_CLASSES] = {
		[LB_CLASS_REGULAR] = {.title = "REGULAR", .right = true},
		[LB_CLASS_RETRY] = {.title = "RETRY", .right = true, .spare = 4},
		[LB_CLASS_STRANGER] = {.title = "STRANGER", .right = true, .spare = 1},
		[LB_CLASS_SUSPECT] = {.title = "SUSPECT", .right = true, .spare = 2},
	};

	grid_add_row(table);
	put_text(table, "LIMIT", entry->limit.name);
	put_text(table, "FAIR", fair_state_name(entry->fair.state));
	put_figure(table, "KNOWN", 3, true, digits(entry->fair.regulars));
	for (size_t source_class = 0; source_class < LB_CLASSES; source_class++) {
		uintmax_t passed = entry->counters.passed_by_class[source_class];
		uintmax_t all = passed + entry->counters.refused_by_class[source_class];

		grid_put(table, class_columns[source_class],
			 phrase_of("%ju of %ju", passed, all).text);
	}
	put_counters(table, entry, TOPIC_FAIR, TOPIC_FAIR);
	grid_put(table, (struct grid_column){.title = "FLOOD", .spare = 1},
		 entry->fair.state == FAIR_FLOOD ? flood_looks(&entry->fair).text : "");
}

void limits_print_features(const struct snapshot *snapshot, size_t width, FILE *out)
{
	AUTO_GRID struct grid *queues = grid_new(NULL, 0);
	AUTO_GRID struct grid *fair = grid_new(NULL, 0);

	for (size_t i = 0; i < snapshot->limit_count; i++) {
		const struct limit_snapshot *entry = &snapshot->limits[i];

		if (entry->limit.delay || entry->limit.drop == DROP_EARLY)
			put_queue_row(queues, entry);
		if (entry->limit.drop == DROP_FAIR)
			put_fair_row(fair, entry);
	}
	grid_print_apart(queues, width, out);
	grid_print_apart(fair, width, out);
	pools_print(snapshot, width, out);
	parents_print(snapshot, width, out);
}

void limits_print(const struct snapshot *snapshot, FILE *out)
{
	AUTO_GRID struct grid *table = grid_new(NULL, 0);
	bool any_egress = false;

	for (size_t i = 0; i < snapshot->limit_count; i++)
		any_egress |= snapshot->limits[i].limit.match.direction == MATCH_EGRESS;
	for (size_t i = 0; i < snapshot->limit_count; i++)
		put_limit_row(table, &snapshot->limits[i], any_egress);
	grid_print(table, GRID_ANY_WIDTH, out);
	limits_print_features(snapshot, GRID_ANY_WIDTH, out);
}

void terms_add_json(json_object *object, const struct rate *rate, const struct burst *burst)
{
	json_object *inner = json_add_object(object, "rate");
	bool unlimited = rate->kind == RATE_UNLIMITED;

	json_add_number(inner, "per_second", unlimited ? INFINITY : rate_per_second(rate));
	json_add_text(inner, "unit", rate_unit_word(rate));
	json_add_number(object, "burst", unlimited ? INFINITY : burst_units(rate, burst));
}

void limit_add_settings_json(json_object *object, const struct limit *limit)
{
	json_add_text(object, "scope", scope_text(&limit->scope).text);
	json_add_text(object, "direction", direction_name(match_hook(&limit->match)));
	terms_add_json(object, &limit->rate, &limit->burst);
	json_add_text(object, "drop", drop_policy_name(limit->drop));
	json_add_flag(object, "dry_run", limit->dry_run);
	json_add_date_if_any(object, "until", limit->until);
	if (limit->ban)
		json_add_seconds(object, "ban_seconds", limit->ban);
	child_add_json(object, &limit->child);
}

static void add_fair(json_object *object, const struct fair_summary *fair)
{
	json_add_text(object, "state", fair_state_name(fair->state));
	json_add_count(object, "regulars", fair->regulars);

	json_object *flood = json_add_object(object, "flood");

	for (enum lb_trait trait = 0; trait < LB_TRAITS; trait++)
		if (fair->has_trait[trait])
			json_add_count(flood, trait_names[trait].key, fair->traits[trait]);
}

static void add_limit(json_object *object, const struct limit_snapshot *entry, uint64_t now)
{
	const struct limit *limit = &entry->limit;

	json_add_text(object, "name", limit->name);
	json_add_text(object, "state", limit_state_word(entry->state));
	limit_add_settings_json(object, limit);
	if (limit->until)
		json_add_seconds(object, "seconds_left", entry->time_left);
	json_add_count(object, "for_prefixes", entry->customers);
	if (limit->drop == DROP_FAIR)
		add_fair(json_add_object(object, "fair"), &entry->fair);
	for (enum counter_topic topic = 0; topic_is_of_limit(topic); topic++)
		if (limit_has_topic(limit, topic))
			counters_add_json(object, topic, &entry->counters);
	if (limit->delay) {
		json_object *delay = json_at(object, "/delay"); /* which its counters have made */

		json_add_seconds(delay, "mean_seconds", mean_delay(entry));
		json_add_seconds(delay, "longest_seconds", entry->longest_delay);
	}
	if (limit->pool[0])
		json_object_object_add(object, "pool", pool_json(entry, now));
}

void limits_add_json(json_object *parent, const struct snapshot *snapshot)
{
	json_object *limits = json_add_array(parent, "limits");

	for (size_t i = 0; i < snapshot->limit_count; i++)
		add_limit(json_append_object(limits), &snapshot->limits[i], snapshot->now);
	parents_add_json(parent, snapshot);
}
