#include "fleet/agent.h"

#include "policy/value/units.h"
#include "util/base.h"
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

static void tell_of_rates(struct seat *seat)
{
	const struct limit *limit = &seat->sharer.limit;
	const struct lb_lease *lease = &seat->grant.lease;
	const char *dissenter = seat->grant.dissenter;
	const char *instance = strrchr(dissenter, '@') ?: strchr(dissenter, '\0');
	uint64_t theirs =
		lease->pool_rate < limit->rate.amount ? lease->pool_rate : lease->highest_rate;

	if (lease->pool_rate != lease->highest_rate)
		notice_raise(
			&seat->rates,
			ABOUT
			"hosts disagree about the rate: %s here, %s on %.*s; the lowest, %s, holds",
			ABOUT_SEAT(seat), rate_text(&limit->rate).text,
			amount_text(limit, theirs).text, (int)(instance - dissenter), dissenter,
			amount_text(limit, lease->pool_rate).text);
	else if (notice_clear(&seat->rates))
		complain(ABOUT "hosts agree on the rate again", ABOUT_SEAT(seat));
}

static void tell_of_units(struct seat *seat)
{
	if (seat->grant.other_unit_hosts)
		notice_raise(
			&seat->units,
			ABOUT
			"hosts disagree about the unit; those that count packets and those that "
			"count bytes have a budget each",
			ABOUT_SEAT(seat));
	else if (notice_clear(&seat->units))
		complain(ABOUT "hosts agree on the unit again", ABOUT_SEAT(seat));
}

static void receive_grant(struct agent *agent, struct seat *seat)
{
	uint64_t last_granted = seat->grant.lease.renewed;

	if (pool_receive_grant(&agent->redis, &seat->sharer, &seat->grant) < 0) {
		if (agent->redis.context)
			notice_raise(&seat->refusal, ABOUT "%s", ABOUT_SEAT(seat), error_message());
		return;
	}
	seat->granted = true;
	if (notice_clear(&seat->refusal) || !last_granted)
		complain(ABOUT "joined as %s", ABOUT_SEAT(seat), agent->roster.node.name);
	if (last_granted && seat->sharer.limit.lease.renewed > last_granted)
		notice_raise(&seat->rival,
			     ABOUT "another sync is renewing this lease too; stop one",
			     ABOUT_SEAT(seat));
	tell_of_rates(seat);
	tell_of_units(seat);
}

static bool can_report(const struct seat *seat)
{
	return seat->present && seat->sharer.demand.step_count > 0;
}

/* All together, as that takes one round trip and one change of policy. */
static int renew_all(struct agent *agent)
{
	TRY(pool_connect(&agent->redis));
	agent->was_connected = true;
	for (struct seat *seat = agent->roster.seats; seat; seat = seat->next)
		if (can_report(seat))
			pool_queue_renewal(&agent->redis, &seat->sharer);
	for (struct seat *seat = agent->roster.seats; seat; seat = seat->next) {
		if (can_report(seat))
			receive_grant(agent, seat);
		if (!agent->redis.context)
			return ERROR_FAILED;
	}
	return 0;
}

static bool any_is_due(const struct agent *agent)
{
	for (const struct seat *seat = agent->roster.seats; seat; seat = seat->next)
		if (can_report(seat) && sharer_is_due(&seat->sharer))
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
	agent->retry_at = now + RETRY_PERIOD - SHARER_TICK / 2;
	return 0;
}

/* A limit that may still be in force keeps its place, so that the pool sets its fallback aside. If
 * Redis does not hear that a sharer has left, the pool forgets it by itself. */
static void dismiss_absent(struct agent *agent, uint64_t now)
{
	for (struct seat *seat = agent->roster.seats, *next; seat; seat = next) {
		next = seat->next;
		if (seat->present || now < seat->sharer.read_at + ABSENCE_BEFORE_LEAVING)
			continue;
		if (seat_is_hidden(seat)) {
			notice_raise(&seat->refusal,
				     ABOUT "this sync can no longer read the interface, so the "
					   "lease will lapse",
				     ABOUT_SEAT(seat));
			continue;
		}
		if (agent->redis.context && pool_leave(&agent->redis, &seat->sharer) == 0)
			complain(ABOUT "left, as the limit is no longer in force",
				 ABOUT_SEAT(seat));
		roster_remove(&agent->roster, seat);
	}
}

static void read_kernel(struct agent *agent)
{
	if (roster_read(&agent->roster, agent->dev) < 0)
		notice_raise(&agent->reading, "%s", error_message());
	else if (!agent->roster.seats)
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
	roster_install(&agent->roster, now + SHARER_TICK);
	dismiss_absent(agent, now);
	return 0;
}

void agent_free(struct agent *agent)
{
	redis_disconnect(&agent->redis);
	roster_free(&agent->roster);
}
