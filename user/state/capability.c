#include "state/capability.h"

#include "policy/allow.h"
#include "policy/customers.h"
#include "policy/match/match.h"
#include "policy/match/member_name.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/burst.h"
#include "policy/value/units.h"
#include "state/find/pins.h"
#include "state/hooks/shape_status.h"
#include "state/members.h"
#include "util/error.h"

#include <inttypes.h>
#include <string.h>

/* What follows `lbctl attach` in a remedy. Without --zone, a newcomer would be attached on its own.
 * A new zone is gone again after a refusal, and its bare name would then mean nothing. */
static struct phrase target_of(const struct attachment *attachment)
{
	if (attachment->joins)
		return phrase_of("%s --zone %s", attachment->name, attachment->joins);
	return phrase_of("%s%s", index_is_of_zone(attachment->ifindex) ? "--zone " : "",
			 attachment->name);
}

/* The firewall runs after either ingress hook, so only another TC program can have set a mark. */
static int check_ingress_mark(const struct attachment *attachment)
{
	if (attachment->mode != LB_MODE_TC)
		return refuse(
			"--mark cannot work in XDP, which runs before any mark is set; add --egress, "
			"on the interface by which the packets leave, or, for marks that a TC program sets, "
			"run `sudo lbctl attach %s --mode tc`",
			target_of(attachment).text);
	complain(
		"warning: packets that arrive on %s have not met the firewall yet, so --mark sees only "
		"marks that were set before lbctl's hook; for the firewall's, use --egress",
		attachment->name);
	return 0;
}

/* Where the device itself does not claim to strip tags, lbctl 0.1 accepted --vlan, so that is only
 * a doubt. `auto` is still refused there, which makes it take TC. */
static int check_ingress_vlan(const struct attachment *attachment, struct remark *doubt)
{
	bool can_take_tc = attachment->planned && attachment->config.wanted_mode == LB_MODE_AUTO;
	struct vlan_obstacle obstacle;

	TRY(device_vlan_obstacle(attachment->ifindex, attachment->mode, target_of(attachment).text,
				 &obstacle));
	if (!obstacle.why.text[0])
		return 0;
	if (obstacle.is_declared || can_take_tc)
		return refuse("%s", obstacle.why.text);
	*doubt = obstacle.why;
	return 0;
}

static int needs_zone(const struct attachment *attachment, const char *what)
{
	return refuse(
		"%s works within a zone, and %s is attached on its own; detach it, and run `sudo "
		"lbctl attach %s --zone NAME`",
		what, attachment->name, attachment->name);
}

static int check_hook(const struct attachment *attachment, const struct match *match,
		      struct remark *doubt)
{
	if (match->direction == MATCH_EGRESS)
		return 0;
	if (match_has(match, OPT_MARK))
		TRY(check_ingress_mark(attachment));
	return match_has(match, OPT_VLAN) ? check_ingress_vlan(attachment, doubt) : 0;
}

static int read_members(const struct attachment *zone, struct members *members)
{
	AUTO_ATTACHMENT struct attachment *reader = attachment_new(zone->ifindex, zone->name);

	TRY(maps_share(&zone->maps, MAP_BIT(MEMBERS), &reader->maps));
	return members_read(reader, members);
}

/* TC sees all that a match can ask for, so only the members on XDP can stand in the way. */
static int check_members(const struct attachment *zone, const struct match *match,
			 struct remark *doubt)
{
	AUTO_GROWING struct members members = {0};

	TRY(read_members(zone, &members));
	for (size_t i = 0; i < members.count; i++) {
		const struct zone_member *member = &members.items[i];
		struct attachment alone = {.ifindex = member->ifindex, .mode = member->mode};

		memcpy(alone.name, member->name, IF_NAMESIZE);
		if (!member->is_gone && member->xdp_id && match_is_on(match, member->name))
			TRY(check_hook(&alone, match, doubt));
	}
	return 0;
}

int capability_check_match(const struct attachment *attachment, const struct match *match,
			   struct remark *doubt)
{
	if (match_has(match, OPT_ON) && !attachment->is_zoned)
		return needs_zone(attachment, "--on");
	if (!index_is_of_zone(attachment->ifindex))
		return match_is_on(match, attachment->name) ? check_hook(attachment, match, doubt)
							    : 0;
	if (match_has(match, OPT_MARK) || match_has(match, OPT_VLAN))
		TRY(check_members(attachment, match, doubt));
	return check_hook(attachment, match, doubt);
}

/* A match with --on concerns only the interfaces that it names, and each of those can join in a
 * mode of its own. */
static int check_newcomers(const struct attachment *zone, const struct match *match)
{
	enum lb_mode mode = zone->config.wanted_mode;

	if ((mode != LB_MODE_XDP && mode != LB_MODE_XDP_GENERIC) ||
	    match->direction == MATCH_EGRESS || match_has(match, OPT_ON))
		return 0;
	if (match_has(match, OPT_MARK))
		return refuse(
			"--mark cannot work in XDP, which runs before any mark is set, so no interface "
			"could join the zone %s in %s mode; give --mark only with --egress, or run "
			"`sudo lbctl attach --zone %s --mode auto`",
			zone->name, mode_name(mode), zone->name);
	if (match_has(match, OPT_VLAN))
		complain(
			"warning: --vlan cannot work in XDP where tags are stripped, as on a veth, so such "
			"an interface cannot join the zone %s in %s mode; `sudo lbctl attach --zone %s "
			"--mode auto` lets it take tc",
			zone->name, mode_name(mode), zone->name);
	return 0;
}

int capability_check_newcomers(const struct attachment *zone, const struct policy *policy)
{
	const struct match *match;

	for (size_t i = 0; (match = policy_nth_match(policy, i)); i++)
		TRY(check_newcomers(zone, match));
	return 0;
}

bool capability_needs_ingress_mark(const struct policy *policy, const char *dev)
{
	const struct match *match;

	for (size_t i = 0; (match = policy_nth_match(policy, i)); i++)
		if (match->direction != MATCH_EGRESS && match_has(match, OPT_MARK) &&
		    match_is_on(match, dev))
			return true;
	return false;
}

static int check_match(const struct attachment *attachment, const struct match *match)
{
	struct remark doubt = {0};

	if (index_is_of_zone(attachment->ifindex))
		TRY(check_newcomers(attachment, match));
	TRY(capability_check_match(attachment, match, &doubt));
	if (doubt.text[0])
		complain("warning: %s", doubt.text);
	return 0;
}

static int check_delay(const struct attachment *attachment, const struct limit *limit,
		       const struct lb_prefix_census *customers)
{
	const struct lb_config *config = &attachment->config;
	uint64_t queue = MAX(burst_queue(&limit->rate, &limit->burst), customers->deepest_queue);
	uint64_t wait = MAX(burst_time(&limit->rate, &limit->burst), customers->longest_capacity);
	const struct phrase target = target_of(attachment);

	if (!config->shaped)
		return refuse(
			"'%s' has --delay, which needs fq on the interface; run `sudo lbctl attach %s --shape`",
			limit->name, target.text);
	if (queue > config->queue)
		return refuse("'%s' could queue %" PRIu64
			      " packets, and fq was set up for %u; lower "
			      "--burst, or run `sudo lbctl attach %s --queue %" PRIu64 "`",
			      limit->name, queue, config->queue, target.text, queue);
	wait = howmany(MIN(wait, TIME_LONGEST), NS_PER_MS) * NS_PER_MS;
	if (wait > config->horizon)
		return refuse("'%s' could delay a packet by %s, and fq was set up for %s; lower "
			      "--burst, or raise --horizon with `sudo lbctl attach %s`",
			      limit->name, time_text(wait).text, time_text(config->horizon).text,
			      target.text);
	return 0;
}

static int check_fq(const struct attachment *attachment, const struct limit *limit,
		    enum lb_direction direction)
{
	struct shaping_snapshot shaping;

	/* In a zone, one member's queues must not hold up a change for all. `stats`
	 * tells of them. */
	if (attachment->planned || attachment->is_zoned)
		return 0;
	TRY(shape_inspect(attachment->ifindex, &shaping));
	if (!shaping.working[direction])
		return fail(
			"the fq that would delay '%s' is gone or down; run `sudo lbctl attach %s`",
			limit->name, attachment->name);
	return 0;
}

static int needs_ethernet(const struct limit *limit, const char *dev, bool is_zoned)
{
	return refuse("limit '%s' has the scope mac, and %s has no Ethernet addresses; %s",
		      limit->name, dev,
		      is_zoned ? "keep the limit to the other members with --on"
			       : "go by IP address there, with src or dst");
}

static int check_members_have_ethernet(const struct attachment *zone, const struct limit *limit)
{
	AUTO_GROWING struct members members = {0};
	struct link link;

	TRY(read_members(zone, &members));
	for (size_t i = 0; i < members.count; i++) {
		const struct zone_member *member = &members.items[i];

		if (member->is_gone || !match_is_on(&limit->match, member->name))
			continue;
		TRY(link_get(member->ifindex, &link));
		if (link.ifindex && !device_has_ethernet(&link))
			return needs_ethernet(limit, member->name, true);
	}
	return 0;
}

static int check_ethernet(const struct attachment *attachment, const struct limit *limit)
{
	if (!scope_has_mac(&limit->scope))
		return 0;
	if (index_is_of_zone(attachment->ifindex))
		return check_members_have_ethernet(attachment, limit);
	if (!attachment->config.has_ethernet && match_is_on(&limit->match, attachment->name))
		return needs_ethernet(limit, attachment->name, attachment->is_zoned);
	return 0;
}

static int check_limit(const struct attachment *attachment, const struct policy *policy,
		       const struct limit *limit)
{
	enum lb_direction direction = match_hook(&limit->match);

	if (attachment->hooks[direction] == HOOK_MISSING)
		return fail("the %s hook of %s is gone, so '%s' would not hold; run `sudo lbctl "
			    "attach %s`",
			    direction_name(direction), attachment->name, limit->name,
			    attachment->name);
	if (scope_has_dev(&limit->scope) && !attachment->is_zoned)
		return needs_zone(attachment, "the scope dev");
	TRY(check_match(attachment, &limit->match));
	if (!limit->delay)
		return 0;

	const uint8_t sections[] = {limit->section, boosts_of(limit)};

	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		const struct lb_prefix_census *customers =
			prefix_table_census(policy->prefixes, sections[i]);

		/* The section's bound on queues only ever rises, so it may still be that of a
		 * customer who has changed or gone. */
		if (check_delay(attachment, limit, customers) < 0) {
			TRY(prefix_table_tighten_bounds(policy->prefixes, sections[i]));
			TRY(check_delay(attachment, limit, customers));
		}
	}
	return check_fq(attachment, limit, direction);
}

static bool has_same_limit(const struct policy *policy, const struct limit *limit)
{
	const struct limit *namesake = policy_find(policy, limit->name);

	return namesake && limit_equal(limit, namesake);
}

int capability_check(const struct attachment *attachment, const struct policy *policy,
		     const struct policy *before)
{
	for (size_t i = 0; i < policy->limit_count; i++) {
		const struct limit *limit = &policy->limits[i];
		const bool is_new = !before || !has_same_limit(before, limit);

		if (is_new)
			TRY(check_ethernet(attachment, limit));
		if (is_new || customers_touched(policy, limit))
			TRY(check_limit(attachment, policy, limit));
	}
	for (size_t i = 0; i < policy->allow_count; i++)
		if (!before || !policy_find_allow(before, &policy->allows[i]))
			TRY(check_match(attachment, &policy->allows[i]));
	return 0;
}
