#include "cmd/common/command.h"
#include "cmd/common/live_edit.h"
#include "policy/customer_lines.h"
#include "policy/customers.h"
#include "policy/edit.h"
#include "policy/match/member_name.h"
#include "policy/value/address_text.h"

struct removal {
	const char *name;
	const char *customer_text; /* NULL without --for */
	const char *label;	   /* NULL without --label */
	struct prefix_list customer;
	char *former;
	bool if_exists;
	bool boost_alone;
	size_t prefixes_lost;
};

/* Leaves out the prefixes that have no entry. Returns whether anything is left to remove. */
static int narrow_to_existing(const struct policy *policy, struct removal *removal)
{
	const struct limit *limit = policy_find_as_typed(policy, removal->name);
	struct prefix_list *customer = &removal->customer;
	size_t kept = 0;

	if (!limit || !customer->count)
		return limit != NULL;
	for (size_t i = 0; i < customer->count; i++) {
		struct prefix_rule rule;
		int found = prefix_table_get(policy->prefixes, boosts_of(limit),
					     &customer->prefixes[i], &rule);

		if (!found && !removal->boost_alone)
			found = prefix_table_get(policy->prefixes, limit->section,
						 &customer->prefixes[i], &rule);
		TRY(found);
		if (found)
			customer->prefixes[kept++] = customer->prefixes[i];
	}
	customer->count = kept;
	return kept > 0;
}

static int remove_label(struct policy *policy, const struct limit *limit, struct removal *removal)
{
	AUTO_GROWING struct prefix_rules plans = {0};
	AUTO_GROWING struct prefix_rules boosts = {0};
	AUTO_GROWING struct prefix_rules former = {0};

	TRY((removal->if_exists ? customer_lines_with_label : customer_lines_need_label)(
		policy, limit, removal->label, &plans));
	for (size_t i = 0; !removal->boost_alone && i < plans.count; i++)
		APPEND(&former, plans.items[i]);
	TRY(customer_lines_add_boosts(policy, limit, &plans, &former));
	removal->former = customer_lines_text(policy, &former);
	TRY(customer_lines_find_boosts(policy, limit, &plans, &boosts));
	if (removal->boost_alone && !boosts.count && !removal->if_exists)
		return refuse("in limit '%s', the customer '%s' has no boost", limit->name,
			      removal->label);
	TRY(customer_lines_remove(policy, limit, &boosts, true));
	return removal->boost_alone ? 0 : customer_lines_remove(policy, limit, &plans, false);
}

static int note_former(const struct policy *policy, const struct limit *limit,
		       struct removal *removal)
{
	AUTO_GROWING struct prefix_rules former = {0};

	if (!removal->boost_alone)
		TRY(customer_lines_at(policy, limit->section, &removal->customer, &former));
	TRY(customer_lines_at(policy, boosts_of(limit), &removal->customer, &former));
	removal->former = customer_lines_text(policy, &former);
	return 0;
}

static int edit(struct policy *policy, void *context)
{
	struct removal *removal = context;
	const struct limit *limit = policy_find_as_typed(policy, removal->name);

	if (limit && removal->label)
		return remove_label(policy, limit, removal);
	if (limit && removal->customer_text)
		TRY(customer_parse(&limit->scope, removal->customer_text, &removal->customer));

	int exists = removal->if_exists ? narrow_to_existing(policy, removal) : 1;

	if (exists <= 0)
		return exists;
	if (limit)
		TRY(note_former(policy, limit, removal));
	if (limit && removal->boost_alone)
		return customers_remove(policy, limit, &removal->customer, true);

	size_t before = policy_prefix_count(policy);

	TRY(policy_unset_rate(policy, removal->name, &removal->customer));
	removal->prefixes_lost = before - policy_prefix_count(policy);
	return 0;
}

static void echo(const char *dev, const void *context)
{
	const struct removal *removal = context;
	AUTO_FREE char *label = text_harmless(removal->label ?: "");

	printf("%s: limit %s: removed", dev, removal->name);
	if (removal->customer.count || removal->label)
		printf(" the %s for %s", removal->boost_alone ? "boost" : "rate", label);
	prefix_list_print(&removal->customer, stdout);
	if (!removal->customer.count && removal->prefixes_lost)
		printf(", with %s",
		       text_count(removal->prefixes_lost, "--for prefix", "--for prefixes").text);
	putchar('\n');
}

/* --for may have interfaces, Ethernet addresses or prefixes. The limit's scope is not known yet, so
 * any of the three passes here. */
static int check_spelling(const char *text, struct prefix_list *list)
{
	if (member_names_parse("--for", text, list) == 0 || macs_parse("--for", text, list) == 0)
		return 0;
	return prefix_list_parse("--for", text, list);
}

static int run(const struct args *args)
{
	struct removal removal = {.name = args->words[0],
				  .label = args->value[OPT_LABEL],
				  .if_exists = args->value[OPT_IF_EXISTS],
				  .boost_alone = args->value[OPT_BOOST]};

	TRY(args_exclude(args, OPT_LABEL, OPT_FOR));
	if (!removal.label)
		TRY(args_require(args, OPT_BOOST, OPT_FOR));
	removal.customer_text = args->value[OPT_FOR];
	if (removal.customer_text)
		TRY(check_spelling(removal.customer_text, &removal.customer));

	int status = live_edit_run(
		args, &(struct live_edit){edit, echo, removal.name, &removal.former}, &removal);

	free(removal.former);
	return status;
}

const struct command command_unset_rate = {
	.name = "unset-rate",
	.summary = "remove a limit, or a customer's rate within one",
	.usage = "NAME [--for PREFIX,... | --label LABEL] [--boost] [--if-exists]",
	.details = "'lbctl stats' lists the names. A limit's --for entries go with it.\n",
	.example = "lbctl unset-rate flow\n"
		   "lbctl unset-rate dst:egress --for 198.51.100.7\n"
		   "lbctl unset-rate dst:egress --label ann\n",
	.options =
		OPTION(FOR) | OPTION(LABEL) | OPTION(BOOST) | OPTION(IF_EXISTS) | OPTIONS_LIVE_EDIT,
	.min_words = 1,
	.max_words = 1,
	.run = run,
};
