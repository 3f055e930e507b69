/* The pools of shared limits, as stats shows them. */
#include "policy/value/terms.h"
#include "report/format/human.h"
#include "report/format/sheet.h"
#include "report/stats/facts.h"
#include "report/stats/limits.h"

#include <math.h>

enum {
	LIMIT,
	POOL,
	LEASE,
	SHARE,
	DISAGREE,
	HOSTS,
	LEASE_AGE,
	LOWEST,
	HIGHEST,
	NOTE
};

static const struct field fields[] = {
	[LIMIT] = {.title = "LIMIT"},
	[POOL] = {"POOL", "name", .spare = 2},
	[LEASE] = {.key = "lease"},
	[SHARE] = {"SHARE", "share_per_second", .right = true},
	[DISAGREE] = {.key = "hosts_disagree"},
	[HOSTS] = {"HOSTS", "hosts", .right = true, .spare = 1},
	[LEASE_AGE] = {"LEASE-AGE", "lease_age_seconds", .right = true, .spare = 3},
	[LOWEST] = {.key = "lowest_per_second"},
	[HIGHEST] = {.key = "highest_per_second"},
	[NOTE] = {.title = "NOTE"},
};

/* Rounded to six digits, which hides the error of the datapath's fixed point. */
static double enforced_rate(const struct lb_terms *terms)
{
	double rate = NS_PER_SECOND / terms_cost(terms);
	double scale = pow(10, 5 - floor(log10(rate)));

	return round(rate * scale) / scale;
}

static bool hosts_disagree(const struct lb_lease *lease)
{
	return lease->renewed && lease->highest_rate > lease->pool_rate;
}

const char *pool_trouble(const struct lb_lease *lease, uint64_t now)
{
	if (!lease->renewed || now >= lease->end)
		return "holds no lease on its pool";
	return hosts_disagree(lease) ? "has another rate on other hosts" : NULL;
}

static void set_lease(struct sheet *sheet, const struct lb_lease *lease, bool bytes, uint64_t now)
{
	const double lowest = (double)lease->pool_rate / RATE_ONE_PER_SECOND;
	const double highest = MAX((double)lease->highest_rate / RATE_ONE_PER_SECOND, lowest);

	sheet_count(sheet, HOSTS, lease->hosts);
	sheet_seconds(sheet, LEASE_AGE, excess_over(now, lease->renewed));
	sheet_number(sheet, LOWEST, lowest);
	sheet_number(sheet, HIGHEST, highest);
	if (now >= lease->end)
		sheet_text(sheet, NOTE,
			   "lease lapsed: holds an equal share; check lbctl sync and Redis");
	else if (hosts_disagree(lease))
		sheet_show(sheet, NOTE, "hosts disagree, from %s to %s: the lowest holds",
			   human_rate(lowest, bytes).text, human_rate(highest, bytes).text);
}

static void add_pool(struct sheet *sheet, const struct limit_snapshot *entry, uint64_t now)
{
	const struct limit *limit = &entry->limit;
	const struct lb_lease *lease = &limit->lease;
	const bool bytes = limit->rate.kind == RATE_BYTES;
	const double share =
		lease->renewed ? enforced_rate(&entry->terms) : rate_per_second(&limit->rate);

	sheet_add_row(sheet);
	sheet_text(sheet, LIMIT, limit->name);
	sheet_text(sheet, POOL, limit->pool);
	sheet_text(sheet, LEASE, !lease->renewed ? "none" : now < lease->end ? "held" : "lapsed");
	sheet_number(sheet, SHARE, share);
	sheet_show(sheet, SHARE, "%s", human_rate(share, bytes).text);
	sheet_flag(sheet, DISAGREE, hosts_disagree(lease));
	if (lease->renewed)
		set_lease(sheet, lease, bytes, now);
	else
		sheet_text(sheet, NOTE,
			   "no lease yet: holds the whole rate until lbctl sync gets one");
}

void pools_print(const struct snapshot *snapshot, size_t width, FILE *out)
{
	SHEET(sheet, fields);

	for (size_t i = 0; i < snapshot->limit_count; i++)
		if (snapshot->limits[i].limit.pool[0])
			add_pool(sheet, &snapshot->limits[i], snapshot->now);
	sheet_end_apart(sheet, width, out);
}

json_object *pool_json(const struct limit_snapshot *entry, uint64_t now)
{
	SHEET(sheet, fields);

	sheet_as_array(sheet);
	add_pool(sheet, entry, now);
	return sheet_take_row(sheet);
}
