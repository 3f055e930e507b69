#include "policy/allow.h"

#include "policy/match/match.h"
#include "policy/match/match_judge.h"
#include "policy/statement.h"
#include "policy/value/address_text.h"
#include "util/error.h"

#include <string.h>

#define OPTIONS_DIRECTION (OPTION(INGRESS) | OPTION(EGRESS))

static const uint8_t direction_flags[ALLOWS_PER_RULE] = {
	[MATCH_UNSTATED] = LB_PREFIX_BOTH_WAYS,
	[MATCH_INGRESS] = LB_PREFIX_INGRESS,
	[MATCH_EGRESS] = LB_PREFIX_EGRESS,
};

/* Which entry of the prefix table a match belongs in. False if it tests more than a prefix. */
static bool rule_of_match(const struct match *match, struct prefix_rule *rule)
{
	bool remote = match_has(match, OPT_FROM) != (match->direction == MATCH_EGRESS);

	*rule = (struct prefix_rule){
		.prefix = match->prefixes[0],
		.section = remote ? LB_SECTION_ALLOW_REMOTE : LB_SECTION_ALLOW_LOCAL,
		.rate.kind = RATE_UNLIMITED,
	};
	return match_is_one_prefix(match);
}

size_t allows_of_rule(const struct prefix_rule *rule, struct match matches[ALLOWS_PER_RULE])
{
	bool remote = rule->section == LB_SECTION_ALLOW_REMOTE;
	size_t count = 0;

	for (uint8_t direction = 0; direction < ALLOWS_PER_RULE; direction++)
		if (rule->flags & direction_flags[direction])
			matches[count++] = match_of_prefix(
				&rule->prefix,
				remote != (direction == MATCH_EGRESS) ? OPT_FROM : OPT_TO,
				direction);
	return count;
}

int allow_request_from_args(const struct args *args, struct allow_request *request)
{
	option_set tests = args->given & OPTIONS_MATCH & ~OPTIONS_DIRECTION;
	enum option_id side = tests == OPTION(FROM) ? OPT_FROM : OPT_TO;
	struct args direction = *args;

	request->alone.count = 0;
	if (!tests)
		return refuse(
			"an empty match would cover all traffic; say which, such as --from 192.0.2.0/24 or --dport 22");
	if (tests != OPTION_BIT(side) || strchr(args->value[side], '@'))
		return match_from_args(args, &request->match);
	direction.value[side] = NULL;
	TRY(match_from_args(&direction, &request->match));
	request->side = side;
	return prefix_list_parse(side == OPT_FROM ? "--from" : "--to", args->value[side],
				 &request->alone);
}

size_t allow_request_count(const struct allow_request *request)
{
	return MAX(request->alone.count, 1);
}

struct match allow_request_match(const struct allow_request *request, size_t index)
{
	if (!request->alone.count)
		return request->match;
	return match_of_prefix(&request->alone.prefixes[index], request->side,
			       request->match.direction);
}

struct match *policy_find_allow(const struct policy *policy, const struct match *match)
{
	for (size_t i = 0; i < policy->allow_count; i++)
		if (match_equal(&policy->allows[i], match))
			return (struct match *)&policy->allows[i];
	return NULL;
}

int policy_find_prefix_allow(const struct policy *policy, enum lb_direction direction,
			     enum lb_field end, const struct prefix *prefix, struct match *allow)
{
	bool remote = (end == LB_FIELD_SRC) == (direction == LB_INGRESS);
	uint8_t section = remote ? LB_SECTION_ALLOW_REMOTE : LB_SECTION_ALLOW_LOCAL;
	uint8_t flags = (uint8_t)(LB_PREFIX_BOTH_WAYS | 1U << direction);
	struct match matches[ALLOWS_PER_RULE];
	struct prefix_rule rule;
	int found = prefix_table_count(policy->prefixes, section)
			    ? policy_find_longest(policy, section, prefix, flags, &rule)
			    : 0;

	if (found <= 0)
		return found;
	rule.flags &= flags;
	allows_of_rule(&rule, matches);
	*allow = *matches;
	return 1;
}

int policy_find_source_allow(const struct policy *policy, const struct prefix *prefix,
			     struct match *allow)
{
	const struct lb_packet arriving = {
		.key = {.src = prefix->address,
			.family = prefix->family,
			.src_length = prefix->length},
		.direction = LB_INGRESS,
		.unread = prefix->length ? ~(1U << LB_FIELD_SRC) : ~0U,
	};
	int found = policy_find_prefix_allow(policy, LB_INGRESS, LB_FIELD_SRC, prefix, allow);

	for (size_t i = 0; !found && i < policy->allow_count; i++) {
		*allow = policy_bind(policy, &policy->allows[i]);
		found = match_judge_allow(allow, &arriving) == MATCH_YES;
	}
	return found;
}

static int read_flags(struct policy *policy, struct prefix_rule *rule)
{
	struct prefix_rule old;
	int found = prefix_table_get(policy->prefixes, rule->section, &rule->prefix, &old);

	rule->flags = found > 0 ? old.flags : 0;
	return found;
}

int policy_allow(struct policy *policy, const struct match *match)
{
	size_t listed = match_listed_prefixes(match);
	struct prefix_rule rule;

	if (rule_of_match(match, &rule)) {
		TRY(read_flags(policy, &rule));
		rule.flags |= direction_flags[match->direction];
		return prefix_table_put(policy->prefixes, &rule);
	}
	if (policy_find_allow(policy, match))
		return 0;
	if (policy->allow_count == LB_ALLOWS)
		return refuse(
			"an interface holds at most %d allows of more than a prefix; unallow one first",
			LB_ALLOWS);
	for (size_t i = 0; i < policy->allow_count; i++)
		listed += match_listed_prefixes(&policy->allows[i]);
	TRY(match_check_listed_prefixes("allows", listed));
	policy->allows[policy->allow_count++] = *match;
	return 0;
}

static int refuse_missing(const struct match *match)
{
	char text[LB_STATEMENT_SIZE];

	allow_format(match, text);
	return refuse("there is no '%s'; give the match as 'lbctl show' prints it", text);
}

int policy_unallow(struct policy *policy, const struct match *match)
{
	uint8_t flag = direction_flags[match->direction];
	struct prefix_rule rule;

	if (!rule_of_match(match, &rule)) {
		struct match *found = policy_find_allow(policy, match);

		if (!found)
			return refuse_missing(match);
		*found = policy->allows[--policy->allow_count];
		return 0;
	}
	TRY(read_flags(policy, &rule));
	if (!(rule.flags & flag))
		return refuse_missing(match);
	rule.flags ^= flag;
	if (rule.flags)
		return prefix_table_put(policy->prefixes, &rule);
	TRY(prefix_table_remove(policy->prefixes, rule.section, &rule.prefix));
	return 0;
}

int allow_request_run(const struct allow_request *request, allow_editor *edit,
		      struct policy *policy)
{
	for (size_t i = 0; i < allow_request_count(request); i++) {
		struct match match = allow_request_match(request, i);

		TRY(edit(policy, &match));
	}
	return 0;
}
