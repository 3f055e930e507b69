#include "report/format/human.h"
#include "report/simulation/simulation.h"
#include "report/stats/limits.h"

static void print_delays(const struct simulation *simulation, FILE *out)
{
	const struct delays *delays = &simulation->delays;

	if (!delays->packets)
		return;
	fprintf(out, "\n--delay %s %ju of %ju packets",
		simulation->delays_are_real ? "holds back" : "would hold back",
		(uintmax_t)delays->delayed, (uintmax_t)delays->packets);
	if (delays->delayed)
		fprintf(out, ": mean %s, 99%% within %s, longest %s",
			human_time(delays_mean(delays)).text,
			human_time(delays_percentile(delays, 99)).text,
			human_time(delays_percentile(delays, 100)).text);
	fputs(".\n", out);
}

static void print_goal(const struct suggestion *suggestion, enum suggestion_goal goal, FILE *out)
{
	static const char *const knobs[] = {"burst at this rate", "rate at this burst"};
	char command[LB_STATEMENT_SIZE];

	for (enum suggestion_knob knob = 0; knob < SUGGEST_KNOBS; knob++) {
		const struct suggested_terms *terms = &suggestion->terms[goal][knob];

		if (!terms->found) {
			fprintf(out, "  # no %s is enough\n", knobs[knob]);
			continue;
		}
		suggestion_format(suggestion, terms, command);
		fprintf(out, "  lbctl %s  # the smallest %s\n", command, knobs[knob]);
	}
}

static void print_suggestion(const struct suggestion *suggestion, FILE *out)
{
	fprintf(out, "\nFor %s to drop nothing:\n", suggestion->limit.name);
	print_goal(suggestion, SPARE_ALL_FLOWS, out);
	if (suggestion->flows < 100) {
		fprintf(out, "To spare 99%% of flows takes the same, since there %s only %ju.\n",
			suggestion->flows == 1 ? "is" : "are", (uintmax_t)suggestion->flows);
		return;
	}
	fprintf(out, "For it to drop nothing from 99%% of %s%ju flows:\n",
		suggestion->flows < LEDGER_CAPACITY ? "" : "about ", (uintmax_t)suggestion->flows);
	print_goal(suggestion, SPARE_99_PERCENT, out);
}

void simulation_print(const struct simulation *simulation, size_t top, FILE *out)
{
	simulation_print_intervals(simulation, out);
	fputc('\n', out);
	limits_print(&simulation->snapshot, out);
	print_delays(simulation, out);
	simulation_print_losers(simulation, top, out);
	for (size_t i = 0; i < simulation->suggestion_count; i++)
		print_suggestion(&simulation->suggestions[i], out);
}
