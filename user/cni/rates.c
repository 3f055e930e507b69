#include "cni/rates.h"

#include "policy/edit.h"
#include "policy/match/match.h"
#include "policy/match/member_name.h"
#include "policy/scope.h"
#include "policy/value/burst.h"
#include "policy/value/units.h"
#include "util/args.h"

#include <string.h>

#define BITS_PER_MEGABIT 1000000
#define LOWEST_BITS_PER_SECOND UINT64_C(8000)
#define HIGHEST_BITS_PER_SECOND UINT64_C(400000000000)

/* Kubernetes has no setting for the burst, so runtimes send 2^31 - 1 bits or more. Taken at its
 * word, that would let hundreds of megabytes through at any speed. */
#define BURST_THAT_MEANS_NONE INT32_MAX

/* A key of the configuration is the direction, the kind, and "Rate" or "Burst". Its direction is
 * the container's, which is the opposite of the host's. limit_is_of_containers() knows the
 * limits' names. */
static const struct purpose {
	const char *key;
	const char *limit, *scope, *match;
	enum {
		AS_THE_BANDWIDTH_PLUGIN,
		IN_PACKETS,
		IN_ANY_UNIT
	} spelling;
} purposes[CNI_RATES] = {
	{"ingress", "to-container", "dev", "--egress", AS_THE_BANDWIDTH_PLUGIN},
	{"egress", "from-container", "dev", "", AS_THE_BANDWIDTH_PLUGIN},
	{"ingressPacket", "packets-to-container", "dev", "--egress", IN_PACKETS},
	{"egressPacket", "packets-from-container", "dev", "", IN_PACKETS},
	{"ingressFlow", "flows-to-container", "dev+flow", "--egress", IN_ANY_UNIT},
	{"egressFlow", "flows-from-container", "dev+flow", "", IN_ANY_UNIT},
	{"ingressConnection", "connections-to-container", "dev", "--syn --egress", IN_PACKETS},
	{"egressConnection", "connections-from-container", "dev", "--syn", IN_PACKETS},
};

static struct phrase key_of(const struct purpose *purpose, const char *suffix)
{
	return phrase_of("%s%s", purpose->key, suffix);
}

static const struct purpose *purpose_of_key(const char *key)
{
	for (const struct purpose *each = purposes; each < purposes + CNI_RATES; each++)
		if (strcasecmp(key, key_of(each, "Rate").text) == 0 ||
		    strcasecmp(key, key_of(each, "Burst").text) == 0)
			return each;
	return NULL;
}

static bool is_empty(json_object *value)
{
	return !value ||
	       (json_object_is_type(value, json_type_array) && !json_object_array_length(value));
}

/* Runtimes add keys of their own, so only those that seem to be about limits are refused. */
static int check_keys(json_object *object, bool is_capability)
{
	json_object_object_foreach(object, key, value)
	{
		const struct purpose *purpose = purpose_of_key(key);

		if (is_empty(value) ||
		    (purpose && (!is_capability || purpose->spelling == AS_THE_BANDWIDTH_PLUGIN)))
			continue;
		if (strcasestr(key, "shapedSubnets"))
			return cni_fail(
				CNI_UNSUPPORTED_FIELD,
				"%.80s: %.200s is not supported; give the zone's limits a --to or --not-to",
				key, json_text(value));
		if (strcasestr(key, "gres") || strcasestr(key, "rate") ||
		    strcasestr(key, "burst") || strcasestr(key, "limit"))
			return cni_fail(
				CNI_UNSUPPORTED_FIELD,
				"%.80s: %.200s is not supported; `man lbctl` lists the keys", key,
				json_text(value));
	}
	return 0;
}

static int blame(const struct purpose *purpose, const char *suffix)
{
	return cni_fail(CNI_BAD_CONFIGURATION, "%s: %s", key_of(purpose, suffix).text,
			error_message());
}

static int read_bits(json_object *value, uint64_t *bits)
{
	if (value &&
	    (!json_object_is_type(value, json_type_int) || json_object_get_int64(value) < 0))
		return refuse("%.80s is not a whole number of bits, such as 10000000",
			      json_text(value));
	*bits = json_object_get_uint64(value);
	return 0;
}

/* Kubernetes takes 1k to 1P, and the bandwidth plugin any rate, so none may keep a pod from
 * starting. */
static uint64_t nearest_rate(const struct purpose *purpose, uint64_t bits_per_second)
{
	const uint64_t nearest =
		MIN(MAX(bits_per_second, LOWEST_BITS_PER_SECOND), HIGHEST_BITS_PER_SECOND);

	if (nearest != bits_per_second)
		complain(
			"warning: %s is %ju, and the nearest that lbctl can enforce is %ju bits a second",
			key_of(purpose, "Rate").text, (uintmax_t)bits_per_second,
			(uintmax_t)nearest);
	return nearest;
}

/* The bandwidth plugin has a queue behind its burst, so it works with a small one. A limit that
 * drops does not: with less than the default, TCP falls far short of the rate. */
static int read_bandwidth(const struct purpose *purpose, json_object *rate, json_object *burst,
			  struct cni_rate *read)
{
	uint64_t bits_per_second, bits;

	if (read_bits(rate, &bits_per_second) < 0)
		return blame(purpose, "Rate");
	if (read_bits(burst, &bits) < 0)
		return blame(purpose, "Burst");
	read->is_given = bits_per_second;
	if (!read->is_given)
		return 0;
	bits_per_second = nearest_rate(purpose, bits_per_second);
	if (rate_parse(phrase_of("%ju.%06jumbit", (uintmax_t)(bits_per_second / BITS_PER_MEGABIT),
				 (uintmax_t)(bits_per_second % BITS_PER_MEGABIT))
			       .text,
		       &read->rate) < 0)
		return blame(purpose, "Rate");

	uint64_t bytes = bits / 8;

	if (bits < BURST_THAT_MEANS_NONE && (double)bytes > burst_units(&read->rate, &read->burst))
		read->burst = (struct burst){bytes, BURST_UNITS};
	return 0;
}

static int read_text(const struct purpose *purpose, json_object *rate, json_object *burst,
		     struct cni_rate *read)
{
	read->is_given = rate;
	if (!read->is_given)
		return 0;
	if (rate_parse(json_object_get_string(rate), &read->rate) < 0)
		return blame(purpose, "Rate");
	if (purpose->spelling == IN_PACKETS && read->rate.kind == RATE_BYTES)
		return cni_fail(CNI_BAD_CONFIGURATION,
				"%s counts packets, as in \"1000/s\", not %s",
				key_of(purpose, "Rate").text, rate_text(&read->rate).text);
	if (burst_parse(json_object_get_string(burst), &read->rate, &read->burst) < 0)
		return blame(purpose, "Burst");
	return 0;
}

static int read_rate(const struct purpose *purpose, json_object *object, struct cni_rate *read)
{
	json_object *rate = cni_member(object, key_of(purpose, "Rate").text);
	json_object *burst = cni_member(object, key_of(purpose, "Burst").text);

	TRY((purpose->spelling == AS_THE_BANDWIDTH_PLUGIN ? read_bandwidth
							  : read_text)(purpose, rate, burst, read));
	if (!read->is_given && burst && strcmp(json_text(burst), "0") != 0)
		return cni_fail(CNI_BAD_CONFIGURATION, "%s needs %s", key_of(purpose, "Burst").text,
				key_of(purpose, "Rate").text);
	return 0;
}

static bool sets_bandwidth(json_object *config)
{
	json_object_object_foreach(config, key, value)
	{
		if (value && purpose_of_key(key) &&
		    purpose_of_key(key)->spelling == AS_THE_BANDWIDTH_PLUGIN)
			return true;
	}
	return false;
}

int cni_rates_read(json_object *config, struct cni_rates *rates)
{
	json_object *capability = cni_member(cni_member(config, "runtimeConfig"), "bandwidth");

	*rates = (struct cni_rates){0};
	TRY(check_keys(config, false));
	/* As in the bandwidth plugin, a network's own bandwidth overrides all
	 * of the container's. */
	if (sets_bandwidth(config))
		capability = NULL;
	if (capability && !json_object_is_type(capability, json_type_object))
		return cni_fail(CNI_BAD_CONFIGURATION, "runtimeConfig.bandwidth is not an object");
	if (capability)
		TRY(check_keys(capability, true));
	for (size_t i = 0; i < CNI_RATES; i++)
		TRY(read_rate(&purposes[i],
			      capability && purposes[i].spelling == AS_THE_BANDWIDTH_PLUGIN
				      ? capability
				      : config,
			      &rates->items[i]));
	return 0;
}

bool cni_rates_any(const struct cni_rates *rates)
{
	for (size_t i = 0; i < CNI_RATES; i++)
		if (rates->items[i].is_given)
			return true;
	return false;
}

/* The limit as the plugin would add it. */
static int request_limit(const struct purpose *purpose, struct rate_request *request)
{
	char line[LB_STATEMENT_SIZE];
	struct args args;

	snprintf(line, sizeof(line), "set-rate %s unlimited --name %s %s", purpose->scope,
		 purpose->limit, purpose->match);
	TRY(line_parse(line, &args));
	return rate_request_from_args(&args, 0, request);
}

/* Under --delay the burst is the length of a queue, which is not what the
 * bandwidth plugin means. */
static struct burst burst_within(const struct limit *limit, const struct purpose *purpose,
				 const struct cni_rate *rate)
{
	return limit->delay && purpose->spelling == AS_THE_BANDWIDTH_PLUGIN ? (struct burst){0}
									    : rate->burst;
}

static int check_fits(const struct limit *limit, const struct limit *expected)
{
	enum lb_direction direction = match_hook(&expected->match);

	if (match_hook(&limit->match) != direction ||
	    memcmp(&limit->scope, &expected->scope, sizeof(limit->scope)) != 0)
		return fail(
			"the zone's limit '%s' must have the scope %s and be on %s; set it again",
			limit->name, scope_text(&expected->scope).text, direction_name(direction));
	if (limit_has_lapsed(limit, clock_ns(CLOCK_REALTIME)))
		return fail("the zone's limit '%s' has lapsed; set it again", limit->name);
	return 0;
}

static int set_rate(const struct purpose *purpose, const struct cni_rate *rate, const char *dev,
		    struct policy *policy)
{
	uint64_t wall_clock = clock_ns(CLOCK_REALTIME);
	struct rate_request request;

	TRY(request_limit(purpose, &request));
	if (!policy_find(policy, purpose->limit))
		TRY(policy_set_rate(policy, &request, wall_clock));

	const struct limit *limit = policy_find(policy, purpose->limit);

	TRY(check_fits(limit, &request.limit));
	request.limit.match = limit->match;
	request.limit.rate = rate->rate;
	request.limit.burst = burst_within(limit, purpose, rate);
	request.each = limit->scope.fields != SCOPE_DEV;
	request.customer.prefixes[0] = member_name_of(dev);
	request.customer.count = 1;
	return policy_set_rate(policy, &request, wall_clock);
}

int cni_rates_set(const struct cni_rates *rates, const char *dev, struct policy *policy)
{
	for (size_t i = 0; i < CNI_RATES; i++) {
		if (rates->items[i].is_given)
			TRY(set_rate(&purposes[i], &rates->items[i], dev, policy));
		TRY(customers_regroup(policy));
	}
	return policy_review(policy);
}

static int check_rate(const struct purpose *purpose, const struct cni_rate *rate, const char *dev,
		      struct policy *policy)
{
	const struct limit *limit = policy_find(policy, purpose->limit);
	const struct prefix name = member_name_of(dev);
	struct rate_request expected;
	struct prefix_rule rule;
	int found = limit ? prefix_table_get(policy->prefixes, limit->section, &name, &rule) : 0;

	TRY_AS(CNI_HOST_FAILURE, found);
	if (!found)
		return cni_fail(CNI_CHECK_FAILED,
				"%s has no rate in the limit '%s', and should have %s", dev,
				purpose->limit, rate_text(&rate->rate).text);
	TRY_AS(CNI_HOST_FAILURE, request_limit(purpose, &expected));
	TRY_AS(CNI_CHECK_FAILED, check_fits(limit, &expected.limit));

	const struct burst burst = burst_within(limit, purpose, rate);

	if (rule.rate.kind != rate->rate.kind || rule.rate.amount != rate->rate.amount ||
	    burst_time(&rule.rate, &rule.burst) != burst_time(&rate->rate, &burst))
		return cni_fail(
			CNI_CHECK_FAILED,
			"in the limit '%s', %s has %s with a burst of %s, and should have %s with %s",
			limit->name, dev, rate_text(&rule.rate).text,
			burst_describe(&rule.rate, &rule.burst).text, rate_text(&rate->rate).text,
			burst_describe(&rate->rate, &burst).text);
	return 0;
}

int cni_rates_check(const struct cni_rates *rates, const char *dev, struct policy *policy)
{
	for (size_t i = 0; i < CNI_RATES; i++)
		if (rates->items[i].is_given)
			TRY(check_rate(&purposes[i], &rates->items[i], dev, policy));
	return 0;
}
