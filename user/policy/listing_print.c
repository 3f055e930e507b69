/* A policy as a file. */
#include "policy/listing.h"
#include "policy/match/match.h"
#include "policy/parents.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/units.h"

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
	const struct listing *listing;
	FILE *out;
	char reference[LB_STATEMENT_SIZE];
};

/* In quotes as a shell reads them, unless it needs none. */
static void print_label(const char *label, FILE *out)
{
	AUTO_FREE char *text = text_harmless(label);
	bool is_plain = name_check("label", text, "._-:+/,=@", SIZE_MAX) == 0;

	fputs(is_plain ? " --label " : " --label='", out);
	for (const char *next = text; *next; next++)
		if (*next == '\'')
			fputs("'\\''", out);
		else
			fputc(*next, out);
	fputs(is_plain ? "" : "'", out);
}

static void print_customer(void *context, const struct limit *limit, const struct prefix_rule *rule,
			   const struct prefix_list *customer)
{
	const struct printer *printer = context;
	const struct child child = listing_child(printer->listing, rule);
	char place[3 * LB_LABEL_SIZE] = "";
	FILE *out = printer->out;

	fprintf(out, "set-rate %s %s%s", scope_text(&limit->scope).text,
		rate_text(&rule->rate).text, printer->reference);
	if (rule->burst.kind != BURST_DEFAULT)
		fprintf(out, " --burst %s", burst_text(&rule->rate, &rule->burst).text);
	fputs(" --for ", out);
	prefix_list_print(customer, out);
	fputs(rule->flags & LB_PREFIX_EACH ? " --each" : "", out);
	child_append(&child, place, sizeof(place));
	fputs(place, out);
	if (*rule->label)
		print_label(rule->label, out);
	if (rule->until)
		fprintf(out, " --until %s", date_text(rule->until).text);
	fputc('\n', out);
}

void listing_print_customer(const struct policy *policy, const struct limit *limit,
			    const struct prefix_rule *rule, const struct prefix_list *customer,
			    FILE *out)
{
	struct printer printer = {.listing = &(struct listing){.policy = policy}, .out = out};

	format_reference(limit, printer.reference);
	print_customer(&printer, limit, rule, customer);
}

static void print_allow(void *out, const struct match *match)
{
	char text[LB_STATEMENT_SIZE];

	allow_format(match, text);
	fprintf(out, "%s\n", text);
}

void listing_print(const struct listing *listing, FILE *out)
{
	AUTO_FREE size_t *order = parents_in_order(listing->policy);
	struct printer printer = {.listing = listing, .out = out};
	char text[LB_STATEMENT_SIZE];

	/* Allows go first, so that the lines are safe to paste into a shell one by one. */
	listing_visit_allows(listing, print_allow, out);
	for (size_t i = 0; i < listing->policy->parents.count; i++) {
		parent_format(&listing->policy->parents.items[order[i]], text);
		fprintf(out, "%s\n", text);
	}
	for (size_t i = 0; i < listing->limit_count; i++) {
		limit_format(listing->limits[i], text);
		fprintf(out, "%s\n", text);
		format_reference(listing->limits[i], printer.reference);
		listing_visit_customers(listing, listing->limits[i], print_customer, &printer);
	}
}
