/* The pools of shared limits, as stats shows them. */
#include "report/format/human.h"
#include "report/format/sheet.h"
#include "report/stats/facts.h"
#include "report/stats/limits.h"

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

static void add_pool(struct sheet *sheet, const struct limit_snapshot *entry, uint64_t now)
{
	static const char *const lease_words[] = {
		[LEASE_NONE] = "none", [LEASE_HELD] = "held", [LEASE_LAPSED] = "lapsed"};
	const struct pool_facts pool = limit_pool_facts(entry, now);
	const bool bytes = entry->limit.rate.kind == RATE_BYTES;

	sheet_add_row(sheet);
	sheet_text(sheet, LIMIT, entry->limit.name);
	sheet_text(sheet, POOL, entry->limit.pool);
	sheet_text(sheet, LEASE, lease_words[pool.lease]);
	sheet_number(sheet, SHARE, pool.share);
	sheet_show(sheet, SHARE, "%s", human_rate(pool.share, bytes).text);
	sheet_flag(sheet, DISAGREE, pool.hosts_disagree);
	if (pool.lease == LEASE_NONE) {
		sheet_text(sheet, NOTE,
			   "no lease yet: holds the whole rate until lbctl sync gets one");
		return;
	}
	sheet_count(sheet, HOSTS, pool.hosts);
	sheet_seconds(sheet, LEASE_AGE, pool.lease_age);
	sheet_number(sheet, LOWEST, pool.rate);
	sheet_number(sheet, HIGHEST, pool.highest_rate);
	if (pool.lease == LEASE_LAPSED)
		sheet_text(sheet, NOTE,
			   "lease lapsed: holds an equal share; check lbctl sync and Redis");
	else if (pool.hosts_disagree)
		sheet_show(sheet, NOTE, "hosts disagree, from %s to %s: the lowest holds",
			   human_rate(pool.rate, bytes).text,
			   human_rate(pool.highest_rate, bytes).text);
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
