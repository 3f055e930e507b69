#include "fleet/agent.h"

#include "policy/value/units.h"
#include "util/error.h"

#include <string.h>

/* Long enough that a reading which fails during an attach does not give up a share. */
#define ABSENCE_BEFORE_LEAVING NS_PER_SECOND
#define RETRY_PERIOD (NS_PER_SECOND / 2)

static struct phrase amount_text(const struct limit *limit, uint64_t amount)
{
	struct rate rate = rate_from_amount(limit->rate.kind, amount);

	return rate_text(amount == limit->rate.amount ? &limit->rate : &rate);
}

static void tell_of_rates(struct roster_entry *entry)
{
	const struct limit *limit = &entry->shared.limit;
	const struct lb_lease *lease = &entry->grant.lease;
	const char *dissenter = entry->grant.dissenter;
	const char *instance = strrchr(dissenter, '@') ?: strchr(dissenter, '\0');
	uint64_t theirs =
		lease->pool_rate < limit->rate.amount ? lease->pool_rate : lease->highest_rate;

	if (lease->pool_rate != lease->highest_rate)
		notice_raise(
			&entry->rates,
			ABOUT
			"hosts disagree about the rate: %s here, %s on %.*s; the lowest, %s, holds",
			ABOUT_ENTRY(entry), rate_text(&limit->rate).text,
			amount_text(limit, theirs).text, (int)(instance - dissenter), dissenter,
			amount_text(limit, lease->pool_rate).text);
	else if (notice_clear(&entry->rates))
		complain(ABOUT "hosts agree on the rate again", ABOUT_ENTRY(entry));
}

static void tell_of_units(struct roster_entry *entry)
{
	if (entry->grant.other_unit_hosts)
		notice_raise(
			&entry->units,
			ABOUT
			"hosts disagree about the unit; those that count packets and those that "
			"count bytes have a budget each",
			ABOUT_ENTRY(entry));
	else if (notice_clear(&entry->units))
		complain(ABOUT "hosts agree on the unit again", ABOUT_ENTRY(entry));
}

static void receive_grant(struct agent *agent, struct roster_entry *entry)
{
	uint64_t last_granted = entry->grant.lease.renewed;

	if (pool_receive_grant(&agent->redis, &entry->shared, &entry->grant) < 0) {
		if (agent->redis.context)
			notice_raise(&entry->refusal, ABOUT "%s", ABOUT_ENTRY(entry),
				     error_message());
		return;
	}
	entry->granted = true;
	if (notice_clear(&entry->refusal) || !last_granted)
		complain(ABOUT "joined as %s", ABOUT_ENTRY(entry), agent->roster.node.name);
	if (last_granted && entry->shared.limit.lease.renewed > last_granted)
		notice_raise(&entry->rival,
			     ABOUT "another sync is renewing this lease too; stop one",
			     ABOUT_ENTRY(entry));
	tell_of_rates(entry);
	tell_of_units(entry);
}

static bool can_report(const struct roster_entry *entry)
{
	return entry->present && entry->shared.demand.step_count > 0;
}

/* When one lease is due, all are renewed, since together they take only one round trip. */
static int renew_all(struct agent *agent)
{
	TRY(pool_connect(&agent->redis));
	agent->was_connected = true;
	for (struct roster_entry *entry = agent->roster.entries; entry; entry = entry->next)
		if (can_report(entry))
			pool_queue_renewal(&agent->redis, &entry->shared);
	for (struct roster_entry *entry = agent->roster.entries; entry; entry = entry->next) {
		if (can_report(entry))
			receive_grant(agent, entry);
		if (!agent->redis.context)
			return ERROR_FAILED;
	}
	return 0;
}

static bool any_is_due(const struct agent *agent)
{
	for (const struct roster_entry *entry = agent->roster.entries; entry; entry = entry->next)
		if (can_report(entry) && shared_limit_is_due(&entry->shared))
			return true;
	return false;
}

static int renew_if_due(struct agent *agent, uint64_t now)
{
	if (now < agent->retry_at || !any_is_due(agent))
		return 0;
	if (renew_all(agent) == 0) {
		if (notice_clear(&agent->connection))
			complain("Redis at %s answers again", agent->redis.endpoint->label);
		return 0;
	}
	if (agent->redis.login_refused && !agent->was_connected)
		return ERROR_FAILED;
	notice_raise(&agent->connection, "%s; trying again", error_message());
	agent->retry_at = now + RETRY_PERIOD - SHARED_LIMIT_TICK / 2;
	return 0;
}

/* A limit that may still be in force stays in its pool, so that the pool keeps room for the share
 * that it falls back to. If Redis does not hear that a shared limit has left, the pool forgets it
 * by itself. */
static void dismiss_absent(struct agent *agent, uint64_t now)
{
	for (struct roster_entry *entry = agent->roster.entries, *next; entry; entry = next) {
		next = entry->next;
		if (entry->present || now < entry->shared.read_at + ABSENCE_BEFORE_LEAVING)
			continue;
		if (roster_entry_is_hidden(entry)) {
			notice_raise(&entry->refusal,
				     ABOUT "this sync can no longer read the interface, so the "
					   "lease will lapse",
				     ABOUT_ENTRY(entry));
			continue;
		}
		if (agent->redis.context && pool_leave(&agent->redis, &entry->shared) == 0)
			complain(ABOUT "left, as the limit is no longer in force",
				 ABOUT_ENTRY(entry));
		roster_remove(&agent->roster, entry);
	}
}

static void read_kernel(struct agent *agent)
{
	if (roster_read(&agent->roster, agent->dev) < 0)
		notice_raise(&agent->reading, "%s", error_message());
	else if (!agent->roster.entries)
		notice_raise(
			&agent->reading,
			"no limit is shared yet; waiting for one (set-rate total RATE --shared POOL)");
	else
		notice_clear(&agent->reading);
}

int agent_tick(struct agent *agent)
{
	uint64_t now = kernel_clock_ns();

	read_kernel(agent);
	TRY(renew_if_due(agent, now));
	roster_install(&agent->roster, now + SHARED_LIMIT_TICK);
	dismiss_absent(agent, now);
	return 0;
}

void agent_free(struct agent *agent)
{
	redis_disconnect(&agent->redis);
	roster_free(&agent->roster);
}
