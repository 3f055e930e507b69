#include "report/stats/facts.h"

#include "policy/match/match.h"
#include "policy/value/terms.h"

#include <math.h>

const char *limit_direction_word(const struct limit *limit)
{
	return direction_name(match_hook(&limit->match));
}

const char *limit_state_word(enum limit_state state)
{
	static const char *const words[] = {
		[LIMIT_ACTIVE] = "active",
		[LIMIT_EXPIRED] = "expired",
		[LIMIT_INACTIVE] = "inactive",
		[LIMIT_UNVERIFIED] = "unverified",
	};

	return words[state];
}

const struct limit_snapshot *limit_with_id(const struct snapshot *snapshot, uint32_t id)
{
	for (size_t i = 0; i < snapshot->limit_count; i++)
		if (snapshot->limits[i].id == id)
			return &snapshot->limits[i];
	return NULL;
}

uint64_t limit_refusals(const struct limit_snapshot *limit)
{
	return limit->counters.dropped.packets + limit->counters.would_drop.packets;
}

uint64_t limit_mean_delay(const struct limit_snapshot *limit)
{
	uint64_t packets = limit->counters.delayed.packets;
	uint64_t microseconds = limit->counters.delay_sum;

	return packets ? (microseconds + packets / 2) / packets * 1000 : 0;
}

const char *class_word(enum lb_class source_class)
{
	static const char *const words[LB_CLASSES] = {"regular", "retry", "stranger", "suspect"};

	return words[source_class % LB_CLASSES];
}

struct phrase flood_looks(const struct fair_summary *fair)
{
	static const char *const names[LB_TRAITS] = {
		[LB_TRAIT_TTL] = "TTL",		  [LB_TRAIT_LENGTH] = "length",
		[LB_TRAIT_WINDOW] = "TCP window", [LB_TRAIT_SPORT] = "source port",
		[LB_TRAIT_DPORT] = "port",	  [LB_TRAIT_PROTO] = "protocol",
	};
	struct phrase looks = {""};

	for (enum lb_trait trait = 0; trait < LB_TRAITS; trait++)
		if (fair->has_trait[trait])
			text_append(looks.text, sizeof(looks.text), "%s%s %u",
				    *looks.text ? ", " : "", names[trait], fair->traits[trait]);
	return *looks.text ? looks : phrase_of("nothing sets it apart");
}

static double amount_per_second(uint64_t amount)
{
	return (double)amount / RATE_ONE_PER_SECOND;
}

/* Rounded to six digits, which hides the error of the datapath's fixed point. */
static double enforced_rate(const struct lb_terms *terms)
{
	double rate = NS_PER_SECOND / terms_cost(terms);
	double scale = pow(10, 5 - floor(log10(rate)));

	return round(rate * scale) / scale;
}

struct pool_facts limit_pool_facts(const struct limit_snapshot *limit, uint64_t now)
{
	const struct lb_lease *lease = &limit->limit.lease;
	double whole = rate_per_second(&limit->limit.rate);

	if (!lease->renewed)
		return (struct pool_facts){.share = whole, .rate = whole, .highest_rate = whole};
	return (struct pool_facts){
		.lease = now < lease->end ? LEASE_HELD : LEASE_LAPSED,
		.share = enforced_rate(&limit->terms),
		.rate = amount_per_second(lease->pool_rate),
		.highest_rate = amount_per_second(MAX(lease->highest_rate, lease->pool_rate)),
		.hosts = lease->hosts,
		.lease_age = excess_over(now, lease->renewed),
		.hosts_disagree = lease->highest_rate > lease->pool_rate,
	};
}
