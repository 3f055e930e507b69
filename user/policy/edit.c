#include "policy/edit.h"

#include "policy/match/match.h"
#include "policy/parents.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "util/error.h"

#include <string.h>

/* What a customer takes from their limit, and cannot have of their own. */
#define OPTIONS_OF_WHOLE_LIMIT                                                            \
	(OPTIONS_LIMIT & ~(OPTIONS_MATCH | OPTION(BURST) | OPTION(NAME) | OPTIONS_CHILD | \
			   OPTION(EXPIRE) | OPTION(UNTIL)))
#define LONGEST_LABEL 64

static int check_label(const char *label)
{
	AUTO_FREE char *shown = text_harmless(label);

	if (!*label || strlen(label) > LONGEST_LABEL || strcmp(shown, label) != 0)
		return refuse(
			"--label takes 1 to %d bytes of UTF-8 text, without control characters",
			LONGEST_LABEL);
	return 0;
}

int rate_request_from_args(const struct args *args, uint64_t wall_clock,
			   struct rate_request *request)
{
	const char *stray = args_first_of(args, OPTIONS_OF_WHOLE_LIMIT);

	request->customer.count = 0;
	request->each = args->value[OPT_EACH];
	request->label = args->value[OPT_LABEL];
	if (!request->label) {
		TRY(args_require(args, OPT_EACH, OPT_FOR));
		TRY(args_require(args, OPT_REPLACE, OPT_FOR));
	}
	TRY(limit_from_args(args, wall_clock, &request->limit));
	if (!args_name_customer(args))
		return 0;
	if (stray)
		return refuse("--%s sets only a customer's own terms; put --%s on the limit itself",
			      args->value[OPT_FOR] ? "for" : "label", stray);
	stray = args_first_of(args, OPTIONS_CHILD | (args->value[OPT_FOR] ? OPTION(LABEL) : 0));
	if (stray && request->limit.until)
		return refuse(
			"a --for line that lapses sets only a rate and a burst; put --%s on the customer's lasting line",
			stray);
	if (request->label)
		TRY(check_label(request->label));
	if (!args->value[OPT_FOR])
		return 0;
	if (!scope_takes_customers(&request->limit.scope))
		return refuse(
			"--for needs src or dst in the scope, or mac, or dev in a zone, and %s has none; use --from or --to on a limit of its own",
			scope_text(&request->limit.scope).text);
	return customer_parse(&request->limit.scope, args->value[OPT_FOR], &request->customer);
}

static int remove_limit(struct policy *policy, struct limit *limit)
{
	if (*limit->child.under || customers_count(policy, limit))
		policy->child_sums.is_known = false;
	TRY(prefix_table_remove_section(policy->prefixes, limit->section));
	TRY(prefix_table_remove_section(policy->prefixes, boosts_of(limit)));
	policy->limit_count--;
	memmove(limit, limit + 1,
		(size_t)(policy->limits + policy->limit_count - limit) * sizeof(*limit));
	return 0;
}

static int make_room(struct policy *policy, uint64_t wall_clock)
{
	if (policy->limit_count < LB_LIMITS)
		return 0;
	for (size_t i = 0; i < policy->limit_count; i++)
		if (limit_has_lapsed(&policy->limits[i], wall_clock))
			return remove_limit(policy, &policy->limits[i]);
	return refuse(
		"an interface holds at most %d limits; unset-rate one, or give customers their rates with --for",
		LB_LIMITS);
}

static uint8_t free_section(const struct policy *policy)
{
	uint64_t taken = 0;

	for (size_t i = 0; i < policy->limit_count; i++)
		taken |= UINT64_C(1) << policy->limits[i].section % LB_LIMITS;
	return (uint8_t)__builtin_ctzll(~taken);
}

static int check_pool(const struct policy *policy, const struct limit *limit)
{
	for (size_t i = 0; *limit->pool && i < policy->limit_count; i++) {
		const struct limit *other = &policy->limits[i];

		if (strcmp(other->pool, limit->pool) == 0 && strcmp(other->name, limit->name) != 0)
			return refuse(
				"limit '%s' already shares the pool '%s'; give each limit a pool of its own",
				other->name, limit->pool);
	}
	return 0;
}

static int check_listed_prefixes(const struct policy *policy, const struct limit *limit)
{
	size_t listed = match_listed_prefixes(&limit->match);

	for (size_t i = 0; i < policy->limit_count; i++)
		if (strcmp(policy->limits[i].name, limit->name) != 0)
			listed += match_listed_prefixes(&policy->limits[i].match);
	return match_check_listed_prefixes("limits", listed);
}

static bool is_dry_run_or_lapses(const struct limit *limit)
{
	return limit->dry_run || limit->until;
}

static int replace_limit(struct policy *policy, struct limit *old, struct limit limit,
			 uint64_t wall_clock)
{
	/* Only a new unit or scope can be at odds with a boost. */
	if (limit.rate.kind != old->rate.kind || limit.scope.fields != old->scope.fields)
		TRY(customers_drop_lapsed_boosts(policy, wall_clock));

	bool protects = old->rate.kind != RATE_UNLIMITED || customers_count(policy, old);

	if (is_dry_run_or_lapses(&limit) && !is_dry_run_or_lapses(old) && protects)
		return refuse(
			"limit '%s' is lasting and enforced, and a trial in its place would take that protection away; give the trial another name, such as --name trial",
			old->name);
	if (strcmp(customers_word(&limit.scope), customers_word(&old->scope)) != 0 &&
	    customers_count(policy, old))
		return refuse(
			"limit '%s' has --for entries, which name %s and so do not suit the scope %s; unset-rate it first, or use another --name",
			old->name, customers_word(&old->scope), scope_text(&limit.scope).text);
	limit.section = old->section;
	TRY(customers_check_kept(policy, &limit));
	*old = limit;
	return 0;
}

static int add_limit(struct policy *policy, struct limit limit, uint64_t wall_clock)
{
	TRY(make_room(policy, wall_clock));
	limit.section = free_section(policy);
	policy->limits[policy->limit_count++] = limit;
	return 0;
}

int policy_find_customers_limit(const struct policy *policy, const struct rate_request *request,
				const struct limit **found)
{
	const struct limit *given = &request->limit;
	const struct limit *limit = *found = policy_find(policy, given->name);

	if (!limit && !request->customer.count)
		return refuse("there is no limit named '%s'; give the customer's limit with --name",
			      given->name);
	if (!limit)
		return refuse(
			"--for works within a limit, and there is none named '%s'; first set one without --for (its rate may be unlimited)",
			given->name);
	if (memcmp(&given->scope, &limit->scope, sizeof(limit->scope)) != 0)
		return refuse("limit '%s' has the scope %s; for its customers, write `set-rate %s`",
			      limit->name, scope_text(&limit->scope).text,
			      scope_text(&limit->scope).text);
	if (!match_equal(&given->match, &limit->match) &&
	    !match_equal(&given->match, &(struct match){0}))
		return refuse(
			"limit '%s' has another match; with --name and --for, leave the match out",
			limit->name);
	return 0;
}

static int set_customer(struct policy *policy, const struct rate_request *request)
{
	const struct limit *limit;

	if (!request->customer.count)
		return refuse("--label needs --for in a file, where a line says all of a customer");
	TRY(policy_find_customers_limit(policy, request, &limit));
	return customers_put(policy, limit, request);
}

int policy_set_rate(struct policy *policy, const struct rate_request *request, uint64_t wall_clock)
{
	struct limit *old = policy_find(policy, request->limit.name);

	TRY(child_check(policy, &request->limit.child, &request->limit.rate));
	if (request->customer.count || request->label)
		return set_customer(policy, request);
	if (policy->parents.count || request->limit.child.min.amount)
		policy_want_review(policy);
	TRY(check_pool(policy, &request->limit));
	TRY(check_listed_prefixes(policy, &request->limit));
	return old ? replace_limit(policy, old, request->limit, wall_clock)
		   : add_limit(policy, request->limit, wall_clock);
}

static int refuse_unknown_name(const struct policy *policy, const char *name)
{
	char names[LB_STATEMENT_SIZE] = "";

	for (size_t i = 0; i < policy->limit_count; i++)
		text_append(names, sizeof(names), " %s", policy->limits[i].name);
	return refuse("there is no limit named '%.255s'; %s%s", name,
		      *names ? "the limits are:" : "no limit is set", names);
}

struct limit *policy_find_as_typed(const struct policy *policy, const char *name)
{
	struct limit *limit = policy_find(policy, name);
	struct scope scope;

	if (!limit && scope_parse(name, &scope) == 0)
		limit = policy_find(policy, scope_text(&scope).text);
	return limit;
}

int policy_unset_rate(struct policy *policy, const char *name, const struct prefix_list *customer)
{
	struct limit *limit = policy_find_as_typed(policy, name);

	if (!limit)
		return refuse_unknown_name(policy, name);
	if (customer && customer->count)
		return customers_remove(policy, limit, customer, false);
	return remove_limit(policy, limit);
}
