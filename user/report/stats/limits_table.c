#include "policy/value/burst.h"
#include "policy/value/units.h"
#include "report/format/grid.h"
#include "report/format/human.h"
#include "report/stats/counters.h"
#include "report/stats/facts.h"
#include "report/stats/limits.h"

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

#define MOST_COLUMNS (16 + LB_LIMIT_COUNTER_WORDS)

/* A grid whose columns depend on the rows of the counters. Every line puts the same columns in the
 * same order, with an empty text where it has nothing to show. */
struct table {
	struct grid *grid;
	struct grid_column columns[MOST_COLUMNS];
	size_t next;
};

static void table_close(struct table *table)
{
	grid_free(&table->grid);
}

#define TABLE(name) \
	CLEANUP(table_close) struct table name = {.grid = grid_new((name).columns, MOST_COLUMNS)}

static void put(struct table *table, struct grid_column column, const char *text)
{
	table->columns[table->next] = column;
	grid_set_text(table->grid, table->next++, text);
}

static void put_text(struct table *table, const char *title, const char *text)
{
	put(table, (struct grid_column){.title = title}, text);
}

static void put_figure(struct table *table, const char *title, uint8_t spare, bool is_shown,
		       struct phrase figure)
{
	put(table, (struct grid_column){title, .right = true, .spare = spare},
	    is_shown ? figure.text : "");
}

static struct phrase digits(uint64_t count)
{
	return phrase_of("%ju", (uintmax_t)count);
}

static void begin_line(struct table *table, const struct limit *limit)
{
	grid_add_row(table->grid);
	table->next = 0;
	put_text(table, "LIMIT", limit->name);
}

/* The counters of the topics from `first` to `last`, and then the bytes of their tallies. */
static void put_counters(struct table *table, const struct limit_snapshot *entry,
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

static void add_limit(struct table *table, const struct limit_snapshot *entry, bool with_direction)
{
	const struct limit *limit = &entry->limit;

	begin_line(table, limit);
	put_text(table, "DIRECTION", with_direction ? limit_direction_word(limit) : "");
	put_figure(table, "RATE", 0, true, rate_text(&limit->rate));
	put_figure(table, "BURST", 0, true, burst_figure(limit));
	put_figure(table, "FOR", 0, entry->customers, digits(entry->customers));
	put_counters(table, entry, TOPIC_LIMIT, TOPIC_DRY_RUN);
	put_counters(table, entry, TOPIC_PROOF, TOPIC_PROOF);
	put_counters(table, entry, TOPIC_BAN, TOPIC_BAN);
	put_text(table, "STATE", limit_status(entry).text);
}

static void add_queue(struct table *table, const struct limit_snapshot *entry)
{
	const bool delays = entry->limit.delay;

	begin_line(table, &entry->limit);
	put_counters(table, entry, TOPIC_DELAY, TOPIC_DELAY);
	put_figure(table, "MEAN-DELAY", 0, delays, human_time(limit_mean_delay(entry)));
	put_figure(table, "LONGEST-DELAY", 2, delays, human_time(entry->longest_delay));
	put_counters(table, entry, TOPIC_EARLY, TOPIC_EARLY);
}

static void add_fair(struct table *table, const struct limit_snapshot *entry)
{
	static const struct grid_column class_columns[LB_CLASSES] = {
		[LB_CLASS_REGULAR] = {.title = "REGULAR", .right = true},
		[LB_CLASS_RETRY] = {.title = "RETRY", .right = true, .spare = 4},
		[LB_CLASS_STRANGER] = {.title = "STRANGER", .right = true, .spare = 1},
		[LB_CLASS_SUSPECT] = {.title = "SUSPECT", .right = true, .spare = 2},
	};

	begin_line(table, &entry->limit);
	put_text(table, "FAIR", fair_state_name(entry->fair.state));
	put_figure(table, "KNOWN", 3, true, digits(entry->fair.regulars));
	for (size_t source_class = 0; source_class < LB_CLASSES; source_class++) {
		uintmax_t passed = entry->counters.passed_by_class[source_class];
		uintmax_t all = passed + entry->counters.refused_by_class[source_class];

		put(table, class_columns[source_class], phrase_of("%ju of %ju", passed, all).text);
	}
	put_counters(table, entry, TOPIC_FAIR, TOPIC_FAIR);
	put(table, (struct grid_column){.title = "FLOOD", .spare = 1},
	    entry->fair.state == FAIR_FLOOD ? flood_looks(&entry->fair).text : "");
}

void limits_print_features(const struct snapshot *snapshot, size_t width, FILE *out)
{
	TABLE(queues);
	TABLE(fair);

	for (size_t i = 0; i < snapshot->limit_count; i++) {
		const struct limit_snapshot *entry = &snapshot->limits[i];

		if (entry->limit.delay || entry->limit.drop == DROP_EARLY)
			add_queue(&queues, entry);
		if (entry->limit.drop == DROP_FAIR)
			add_fair(&fair, entry);
	}
	grid_print_apart(queues.grid, width, out);
	grid_print_apart(fair.grid, width, out);
	pools_print(snapshot, width, out);
	parents_print(snapshot, width, out);
}

void limits_print(const struct snapshot *snapshot, FILE *out)
{
	TABLE(table);
	bool any_egress = false;

	for (size_t i = 0; i < snapshot->limit_count; i++)
		any_egress |= snapshot->limits[i].limit.match.direction == MATCH_EGRESS;
	for (size_t i = 0; i < snapshot->limit_count; i++)
		add_limit(&table, &snapshot->limits[i], any_egress);
	grid_print(table.grid, GRID_ANY_WIDTH, out);
	limits_print_features(snapshot, GRID_ANY_WIDTH, out);
}
