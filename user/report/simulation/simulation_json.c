#include "policy/value/burst.h"
#include "policy/value/units.h"
#include "report/simulation/simulation.h"
#include "report/stats/counters.h"
#include "report/stats/limits.h"

static void add_delay(json_object *delay, const struct simulation *simulation)
{
	const struct delays *delays = &simulation->delays;

	json_add_flag(delay, "applied", simulation->delays_are_real);
	json_add_count(delay, "packets", delays->delayed);
	json_add_seconds(delay, "mean_seconds", delays_mean(delays));
	json_add_seconds(delay, "p99_seconds", delays_percentile(delays, 99));
	json_add_seconds(delay, "longest_seconds", delays_percentile(delays, 100));
}

static void add_totals(json_object *document, const struct simulation *simulation)
{
	json_object *input = json_add_object(document, "input");

	add_delay(json_add_object(document, "delay"), simulation);
	json_add_count(input, "frames", simulation->facts.frames);
	json_add_count(input, "untouched", simulation->untouched);
	counters_add_simulated_json(document, &simulation->snapshot.counters);
	json_add_count(input, "steps_back", simulation->facts.steps_back);
	json_add_flag(input, "cut_short", simulation->facts.cut_short);
}

static void add_terms(json_object *goal, const char *key, const struct suggestion *suggestion,
		      const struct suggested_terms *terms)
{
	char command[LB_STATEMENT_SIZE];

	if (!terms->found) {
		json_add_null(goal, key);
		return;
	}

	json_object *object = json_add_object(goal, key);
	json_object *rate = json_add_object(object, "rate");

	json_add_number(rate, "per_second", rate_per_second(&terms->rate));
	json_add_text(rate, "unit", rate_unit_word(&suggestion->limit.rate));
	json_add_number(object, "burst", burst_units(&terms->rate, &terms->burst));
	suggestion_format(suggestion, terms, command);
	json_add_text(object, "command", command);
}

static void add_suggestion(json_object *object, const struct suggestion *suggestion)
{
	static const char *const goals[] = {"all_flows", "most_flows"};

	json_add_text(object, "limit", suggestion->limit.name);
	json_add_count(object, "flows", suggestion->flows);
	for (enum suggestion_goal i = 0; i < SUGGEST_GOALS; i++) {
		json_object *goal = json_add_object(object, goals[i]);

		add_terms(goal, "smallest_burst", suggestion, &suggestion->terms[i][SUGGEST_BURST]);
		add_terms(goal, "smallest_rate", suggestion, &suggestion->terms[i][SUGGEST_RATE]);
	}
}

void simulation_print_json(const struct simulation *simulation, size_t top, FILE *out)
{
	AUTO_JSON json_object *document = json_document();

	json_add_seconds(document, "interval_seconds", simulation->timeline.width);
	json_object_object_add(document, "intervals",
			       simulation_intervals_json(&simulation->timeline));
	limits_add_json(document, &simulation->snapshot);
	add_totals(document, simulation);
	json_object_object_add(document, "flows", simulation_losers_json(simulation, top));

	json_object *suggestions = json_add_array(document, "suggestions");

	json_add_flag(document, "flows_exact", !simulation->losers_thinned);
	for (size_t i = 0; i < simulation->suggestion_count; i++)
		add_suggestion(json_append_object(suggestions), &simulation->suggestions[i]);
	json_print(document, out);
}
