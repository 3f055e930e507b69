/* A policy as a file. */
#include "policy/listing.h"
#include "policy/match.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/units.h"

#include <string.h>

/* How a --for line names its limit: by its match if that is enough and is short. */
static void format_reference(const struct limit *limit, char text[LB_STATEMENT_SIZE])
{
	*text = '\0';
	match_append_options(&limit->match, text, LB_STATEMENT_SIZE);
	if (!limit_has_canonical_name(limit) || strlen(text) > LIMIT_NAME_SIZE)
		snprintf(text, LB_STATEMENT_SIZE, " --name %s", limit->name);
}

struct printer {
	FILE *out;
	char reference[LB_STATEMENT_SIZE];
};

static void print_customer(void *context, const struct limit *limit, const struct prefix_rule *rule,
			   const struct prefix_list *customer)
{
	const struct printer *printer = context;
	FILE *out = printer->out;

	fprintf(out, "set-rate %s %s%s", scope_text(&limit->scope).text,
		rate_text(&rule->rate).text, printer->reference);
	if (rule->burst.kind != BURST_DEFAULT)
		fprintf(out, " --burst %s", burst_text(&rule->rate, &rule->burst).text);
	fputs(" --for ", out);
	prefix_list_print(customer, out);
	fputs(rule->flags & LB_PREFIX_EACH ? " --each\n" : "\n", out);
}

static void print_allow(void *out, const struct match *match)
{
	char text[LB_STATEMENT_SIZE];

	allow_format(match, text);
	fprintf(out, "%s\n", text);
}

void listing_print(const struct listing *listing, FILE *out)
{
	struct printer printer = {.out = out};
	char text[LB_STATEMENT_SIZE];

	/* Allows go first, so that the lines are safe to paste into a shell one by one. */
	listing_visit_allows(listing, print_allow, out);
	for (size_t i = 0; i < listing->limit_count; i++) {
		limit_format(listing->limits[i], text);
		fprintf(out, "%s\n", text);
		format_reference(listing->limits[i], printer.reference);
		listing_visit_customers(listing, listing->limits[i], print_customer, &printer);
	}
}
