#include "policy/listing.h"

#include "policy/allow.h"
#include "policy/match/match.h"
#include "policy/match/member_name.h"
#include "policy/parents.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/mac.h"
#include "policy/value/units.h"
#include "util/error.h"

#include <string.h>

static int compare_limits(const void *one, const void *other)
{
	return strcmp((*(const struct limit *const *)one)->name,
		      (*(const struct limit *const *)other)->name);
}

static int compare_allows(const void *one, const void *other)
{
	char texts[2][LB_STATEMENT_SIZE];

	allow_format(*(const struct match *const *)one, texts[0]);
	allow_format(*(const struct match *const *)other, texts[1]);
	return strcmp(texts[0], texts[1]);
}

int prefix_rule_compare(const void *first, const void *second)
{
	const struct prefix_rule *one = first, *other = second;

	if (one->section != other->section)
		return one->section - other->section;
	if (one->group != other->group)
		return one->group < other->group ? -1 : 1;
	return prefix_compare(&one->prefix, &other->prefix);
}

static bool prefix_is_sound(const struct prefix *prefix)
{
	if (prefix->family == PREFIX_OF_MEMBER)
		return member_name_is_sound(prefix);
	return prefix->family == PREFIX_OF_MAC ? mac_is_sound(prefix) : prefix_is_valid(prefix);
}

bool prefix_rule_is_sound(const struct prefix_rule *rule)
{
	return rule->section < LB_SECTIONS && prefix_is_sound(&rule->prefix) &&
	       rate_check(&rule->rate, &rule->burst) == 0 &&
	       (!rule->min.amount || rate_check(&rule->min, &(struct burst){0}) == 0);
}

static int index_rules(struct listing *listing)
{
	for (size_t i = 0; i < listing->rule_count; i++) {
		const struct prefix_rule *rule = &listing->rules[i];

		if (!prefix_rule_is_sound(rule))
			return prefix_table_damaged();
		listing->starts[rule->section + 1]++;
	}
	for (size_t section = 0; section < LB_SECTIONS; section++)
		listing->starts[section + 1] += listing->starts[section];
	if (listing->rule_count)
		qsort(listing->rules, listing->rule_count, sizeof(*listing->rules),
		      prefix_rule_compare);
	return 0;
}

int listing_make(const struct policy *policy, struct listing *listing)
{
	*listing = (struct listing){.policy = policy,
				    .limit_count = policy->limit_count,
				    .allow_count = policy->allow_count};
	for (size_t i = 0; i < policy->limit_count; i++)
		listing->limits[i] = &policy->limits[i];
	for (size_t i = 0; i < policy->allow_count; i++)
		listing->allows[i] = &policy->allows[i];
	qsort(listing->limits, listing->limit_count, sizeof(void *), compare_limits);
	qsort(listing->allows, listing->allow_count, sizeof(void *), compare_allows);
	TRY(prefix_table_list(policy->prefixes, &listing->rules, &listing->rule_count));
	return index_rules(listing);
}

void listing_free(struct listing *listing)
{
	free(TAKE(listing->rules));
}

void prefix_rules_first_line(const struct prefix_rule *rules, size_t count,
			     struct prefix_list *customer)
{
	const size_t most = rules->group ? MIN(count, PREFIX_LIST_MAX) : 1;
	size_t taken = 0;

	do
		customer->prefixes[taken] = rules[taken].prefix;
	while (++taken < most && rules[taken].group == rules->group &&
	       rules[taken].section == rules->section);
	customer->count = taken;
}

void listing_customer(const struct listing *listing, size_t first, struct prefix_list *customer)
{
	prefix_rules_first_line(&listing->rules[first], listing->rule_count - first, customer);
}

void listing_visit_customers(const struct listing *listing, const struct limit *limit,
			     customer_visitor *visit, void *context)
{
	struct prefix_list customer;

	for (size_t section = limit->section; section < LB_SECTIONS; section += LB_SECTION_BOOSTS)
		for (size_t first = listing->starts[section]; first < listing->starts[section + 1];
		     first += customer.count) {
			listing_customer(listing, first, &customer);
			visit(context, limit, &listing->rules[first], &customer);
		}
}

struct child listing_child(const struct listing *listing, const struct prefix_rule *rule)
{
	const struct parent *parent = parents_find(listing->policy, rule->under);
	struct child child = {.min = rule->min};

	if (parent)
		memcpy(child.under, parent->name, LB_LABEL_SIZE);
	return child;
}

void listing_visit_allows(const struct listing *listing, allow_visitor *visit, void *context)
{
	for (size_t i = 0; i < listing->allow_count; i++)
		visit(context, listing->allows[i]);
	for (size_t i = listing->starts[LB_LIMITS]; i < listing->starts[LB_SECTION_BOOSTS]; i++) {
		struct match matches[ALLOWS_PER_RULE];
		size_t count = allows_of_rule(&listing->rules[i], matches);

		for (size_t j = 0; j < count; j++)
			visit(context, &matches[j]);
	}
}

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
