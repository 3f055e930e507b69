#include "report/stats/counters.h"

#include "policy/statement.h"
#include "report/stats/facts.h"

#define ROW_IN(structure, kind, member, topic, manual, ...) \
	{COUNTER_##kind, TOPIC_##topic, offsetof(struct structure, member), manual, __VA_ARGS__},
#define LIMIT_ROW(...) ROW_IN(lb_limit_counters, __VA_ARGS__)
#define INTERFACE_ROW(...) ROW_IN(lb_interface_counters, __VA_ARGS__)
#define ALL_ROWS                     \
	LB_LIMIT_COUNTERS(LIMIT_ROW) \
	LB_INTERFACE_COUNTERS(INTERFACE_ROW)

const struct counter_row counter_rows[] = {ALL_ROWS};
const size_t counter_row_count = COUNT_OF(counter_rows);

/* A report passes a limit's counters or an interface's, as the topic says. With a topic of the
 * wrong kind, a row's offset would be read from the wrong structure. */
#define CHECK_LIMIT_ROW(kind, member, topic, ...) \
	_Static_assert(TOPIC_##topic < TOPIC_TABLE, #member " needs a topic of a limit");
#define CHECK_INTERFACE_ROW(kind, member, topic, ...) \
	_Static_assert(TOPIC_##topic >= TOPIC_TABLE, #member " needs a topic of an interface");
LB_LIMIT_COUNTERS(CHECK_LIMIT_ROW)
LB_INTERFACE_COUNTERS(CHECK_INTERFACE_ROW)

bool limit_has_topic(const struct limit *limit, enum counter_topic topic)
{
	const bool has[TOPICS] = {
		[TOPIC_LIMIT] = true,
		[TOPIC_DRY_RUN] = limit->dry_run,
		[TOPIC_BAN] = limit->ban,
		[TOPIC_DELAY] = limit->delay,
		[TOPIC_EARLY] = limit->drop == DROP_EARLY,
		[TOPIC_FAIR] = limit->drop == DROP_FAIR,
		[TOPIC_PROOF] = limit_asks_for_proof(limit),
	};

	return has[topic];
}

static const __u64 *words_of(const struct counter_row *row, const void *counters)
{
	return (const __u64 *)counters + row->offset / sizeof(__u64);
}

uint64_t counter_value(const struct counter_row *row, const void *counters)
{
	return words_of(row, counters)[0];
}

uint64_t counter_bytes(const struct counter_row *row, const void *counters)
{
	return row->kind == COUNTER_TALLY ? words_of(row, counters)[1] : 0;
}

/* Adds the object `within` if it is not there yet. */
static json_object *holder_of(json_object *outer, const struct counter_place *place)
{
	if (!place->within)
		return outer;
	return json_object_object_get(outer, place->within)
		       ?: json_add_object(outer, place->within);
}

static void add_classes(json_object *object, const __u64 packets[LB_CLASSES])
{
	for (enum lb_class source_class = 0; source_class < LB_CLASSES; source_class++)
		json_add_count(object, class_word(source_class), packets[source_class]);
}

static void add_counter(json_object *object, const struct counter_row *row, const __u64 *words)
{
	const char *key = row->json.key;

	switch (row->kind) {
	case COUNTER_COUNT:
		json_add_count(object, key, words[0]);
		break;
	case COUNTER_TALLY:
		object = json_add_object(object, key);
		json_add_count(object, "packets", words[0]);
		json_add_count(object, "bytes", words[1]);
		break;
	case COUNTER_MICROSECONDS:
		json_add_number(object, key, (double)words[0] / 1e6);
		break;
	case COUNTER_BY_CLASS:
		add_classes(json_add_object(object, key), words);
		break;
	}
}

void counters_add_json(json_object *object, enum counter_topic topic, const void *counters)
{
	FOR_EACH_COUNTER_OF(row, topic)
		add_counter(holder_of(object, &row->json), row, words_of(row, counters));
}

void counters_add_simulated_json(json_object *document,
				 const struct lb_interface_counters *counters)
{
	FOR_EACH_COUNTER(row)
		if (row->simulate.key && !topic_is_of_limit(row->topic))
			json_add_count(holder_of(document, &row->simulate), row->simulate.key,
				       counter_value(row, counters));
}
