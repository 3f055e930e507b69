#include "state/cutoff_guard.h"

#include "compile/image.h"
#include "netlink/route.h"
#include "policy/allow.h"
#include "policy/edit.h"
#include "policy/match/match.h"
#include "policy/match/match_judge.h"
#include "util/error.h"

#define SAMPLE_BITS 3

static bool is_gateway(const struct prefix *vital)
{
	return vital->length == prefix_full_length(vital->family);
}

/* The internet of each family, and the gateways that are reached by the attachment. */
static int find_vital(const struct change *change, struct prefixes *vital)
{
	const struct attachment *attachment = change->attachment;
	AUTO_GROWING struct gateways gateways = {0};

	APPEND(vital, prefix_at(0, LB_IPV4, 0));
	APPEND(vital, prefix_at((uint128)1 << 125, LB_IPV6, 3));
	TRY(route_find_gateways(attachment->is_zoned ? 0 : attachment->ifindex, &gateways));
	for (const struct gateway *each = gateways.items; each < gateways.items + gateways.count;
	     each++)
		if (each->ifindex == attachment->ifindex ||
		    members_at_index(&change->members, each->ifindex))
			APPEND(vital, each->address);
	return 0;
}

static int refuse_cutoff(const char *cause, const struct prefix *vital)
{
	if (is_gateway(vital))
		return refuse(
			"%s would cut off the gateway %s; run `lbctl allow --from %s` first, or add --force",
			cause, prefix_text(vital).text, prefix_text(vital).text);
	return refuse("%s would cut off all of %s; if that is meant, add --force", cause,
		      vital->family == LB_IPV4 ? "IPv4 (0.0.0.0/0)" : "IPv6 (2000::/3)");
}

static int is_allowed(const struct policy *policy, const struct prefix *vital)
{
	struct match allow;

	return policy_find_source_allow(policy, vital, &allow);
}

/* Whether the prefixes together cover it, as 0.0.0.0/1 and 128.0.0.0/1 cover all of IPv4. */
static bool are_covering(const struct prefixes *prefixes, const struct prefix *vital)
{
	struct address_range rest = range_of(vital);

	for (size_t i = 0; i < prefixes->count; i++) {
		const struct address_range range = range_of(&prefixes->items[i]);

		if (prefixes->items[i].family != vital->family || range.first > rest.first)
			continue;
		if (range.last >= rest.last)
			return true;
		rest.first = MAX(rest.first, range.last + 1);
	}
	return false;
}

int cutoff_guard_check_bans(const struct change *change, const struct prefixes *prefixes)
{
	AUTO_GROWING struct prefixes vital = {0};

	TRY(find_vital(change, &vital));
	for (const struct prefix *each = vital.items; each < vital.items + vital.count; each++) {
		int is_spared = are_covering(prefixes, each) ? is_allowed(change->policy, each) : 1;

		TRY(is_spared);
		if (!is_spared)
			return refuse_cutoff("this ban", each);
	}
	return 0;
}

/* A few addresses are tried first, since asking about the whole internet reads the whole list. For
 * one address, the answer is yes or no unless the list cannot be read. */
static int list_covers(const struct policy *policy, const char *name, const struct prefix *vital)
{
	const struct address_range range = range_of(vital);
	const uint128 step = (range.last - range.first) >> SAMPLE_BITS;

	for (unsigned i = 0; i < 1U << SAMPLE_BITS; i++) {
		const struct prefix sample = prefix_at(range.first + i * step, vital->family, 128);
		const enum match_answer answer = list_source_holds(&policy->lists, name, &sample);

		if (answer != MATCH_YES)
			return answer == MATCH_NO ? false : ERROR_FAILED;
	}
	return list_source_holds(&policy->lists, name, vital) == MATCH_YES;
}

/* The list whose addresses the limit blocks at the far end, or NULL. */
static const char *blocked_list(const struct limit *limit)
{
	const enum option_id far_end = match_hook(&limit->match) == LB_EGRESS ? OPT_TO : OPT_FROM;

	if (limit->rate.kind != RATE_BLOCK || limit->dry_run ||
	    limit_has_lapsed(limit, clock_ns(CLOCK_REALTIME)) || !match_has(&limit->match, far_end))
		return NULL;
	return match_list_of(&limit->match, &match_rows[far_end - OPT_FIRST_MATCH]);
}

/* A limit with further tests, such as --dport, does not count as cutting off a gateway. It does
 * count if its list covers the whole internet. */
static int cuts_off(const struct policy *policy, const struct limit *limit,
		    const struct prefix *vital)
{
	if (!blocked_list(limit) ||
	    (is_gateway(vital) && __builtin_popcount(match_tested_fields(&limit->match)) > 1))
		return false;

	int covers = list_covers(policy, blocked_list(limit), vital);
	int is_spared = covers > 0 ? is_allowed(policy, vital) : true;

	TRY(MIN(covers, is_spared));
	return !is_spared;
}

/* Returns 1 if a limit does, and 0 if not. */
static int find_cutting(const struct policy *policy, const struct prefix *vital,
			const struct limit **cutting)
{
	int found = 0;

	for (size_t i = 0; !found && i < policy->limit_count; i++) {
		*cutting = &policy->limits[i];
		found = cuts_off(policy, *cutting, vital);
	}
	return found;
}

/* A policy that cannot be read is about to be mended, and then every limit counts as new. */
static bool was_cut_off(const struct change *change, const struct prefix *vital)
{
	AUTO_POLICY struct policy *before = policy_new();
	const struct limit *cutting;

	before->lists.loaded = change->policy->lists.loaded;
	before->lists.loaded_holds = change->policy->lists.loaded_holds;
	return image_open(change->live, maps_pages(&change->attachment->maps), before) == 0 &&
	       find_cutting(before, vital, &cutting) > 0;
}

int cutoff_guard_check_lists(const struct change *change, const struct policy *policy)
{
	AUTO_GROWING struct prefixes vital = {0};
	const struct limit *cutting = NULL;

	for (size_t i = 0; !vital.count && i < policy->limit_count; i++)
		if (blocked_list(&policy->limits[i]))
			TRY(find_vital(change, &vital));
	for (size_t i = 0; i < vital.count; i++) {
		int is_cut = find_cutting(policy, &vital.items[i], &cutting);

		/* Damage must not stand in the way of the change that mends it. */
		if (is_cut < 0)
			return address_trees_are_damaged(change->lists.trees) ? 0 : is_cut;
		if (is_cut && !was_cut_off(change, &vital.items[i]))
			return refuse_cutoff(
				phrase_of("blocking the list @%s", blocked_list(cutting)).text,
				&vital.items[i]);
	}
	return 0;
}
