/* A policy as a file. */
#include "policy/file.h"
#include "policy/listing.h"
#include "policy/match.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/units.h"
#include "util/error.h"

#include <string.h>

/* How a --for line names its limit: by its match if that is enough and is short. */
static void format_reference(const struct limit *limit, char text[LB_STATEMENT_SIZE])
{
	*text = '\0';
	match_append_options(&limit->match, text, LB_STATEMENT_SIZE);
	if (!limit_has_canonical_name(limit) || strlen(text) > LIMIT_NAME_SIZE)
		snprintf(text, LB_STATEMENT_SIZE, " --name %s", limit->name);
}

static void print_customers(const struct listing *listing, const struct limit *limit, FILE *out)
{
	struct phrase scope = scope_text(&limit->scope);
	char reference[LB_STATEMENT_SIZE];
	struct prefix_list customer;

	format_reference(limit, reference);
	for (size_t first = listing->starts[limit->owner];
	     first < listing->starts[limit->owner + 1]; first += customer.count) {
		const struct prefix_rule *rule = &listing->rules[first];

		listing_customer(listing, first, &customer);
		fprintf(out, "set-rate %s %s%s", scope.text, rate_text(&rule->rate).text,
			reference);
		if (rule->burst.kind != BURST_DEFAULT)
			fprintf(out, " --burst %s", burst_text(&rule->rate, &rule->burst).text);
		for (size_t i = 0; i < customer.count; i++)
			fprintf(out, "%s%s", i ? "," : " --for ",
				prefix_text(&customer.prefixes[i]).text);
		fputs(rule->flags & LB_PREFIX_EACH ? " --each\n" : "\n", out);
	}
}

static void print_allow(void *out, const struct match *match)
{
	char text[LB_STATEMENT_SIZE];

	allow_format(match, text);
	fprintf(out, "%s\n", text);
}

void listing_print(const struct listing *listing, FILE *out)
{
	char text[LB_STATEMENT_SIZE];

	/* Allows go first, so that the lines are safe to paste into a shell one by one. */
	listing_visit_allows(listing, print_allow, out);
	for (size_t i = 0; i < listing->limit_count; i++) {
		limit_format(listing->limits[i], text);
		fprintf(out, "%s\n", text);
		print_customers(listing, listing->limits[i], out);
	}
}

int policy_print(const struct policy *policy, FILE *out)
{
	AUTO_LISTING struct listing listing = {0};

	TRY(listing_make(policy, &listing));
	listing_print(&listing, out);
	return 0;
}
