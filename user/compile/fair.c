#include "compile/fair.h"

#include "bpf/feature/fair.h"
#include "bpf/proof/tables.h"
#include "compile/host.h"
#include "util/text.h"

#include <netinet/in.h>
#include <string.h>

static uint64_t profile_name(const struct limit *limit)
{
	return text_hash(TEXT_HASH_START, limit->name, strlen(limit->name));
}

/* A profile goes with the limit's name, even if that was gone for a while and has another cell. */
static void provide_profile(struct lb_profile *profiles, size_t cell, uint64_t name)
{
	struct lb_profile latest = {.name = name};

	if (profiles[cell].name == name)
		return;
	for (const struct lb_profile *other = profiles; other < profiles + LB_CELLS; other++)
		if (other->name == name && other->period_end > latest.period_end)
			latest = *other;
	profiles[cell] = latest;
}

void fair_provide(struct lb_profile *profiles, const struct policy *policy,
		  const struct lb_policy *image)
{
	for (size_t i = 0; i < policy->limit_count; i++) {
		const struct limit *limit = &policy->limits[i];
		const struct lb_limit *compiled = image->limits;

		while (compiled->section != limit->section)
			compiled++;
		if (limit->drop == DROP_FAIR)
			provide_profile(profiles, compiled->cell % LB_CELLS, profile_name(limit));
	}
}

static uint64_t count_regulars(const struct lb_profile *profile, uint64_t now)
{
	uint64_t regulars = 0;

	for (size_t i = 0; i < LB_AGES; i++)
		if ((uint32_t)((now >> LB_AGE_SHIFT) - (profile->census[i] >> 32)) < LB_AGES)
			regulars += (uint32_t)profile->census[i];
	return MIN(regulars, (uint64_t)LB_SOURCE_SETS * LB_ACQUAINTANCES);
}

static enum fair_state fair_state_of(const struct lb_profile *profile, uint64_t now)
{
	bool calm = true;

	for (size_t i = 0; i < LB_STRIPES; i++)
		calm &= profile->stripes[i].calm_from <= now;
	if (calm)
		return FAIR_CALM;
	return profile->flood_until > now ? FAIR_FLOOD : FAIR_BUSY;
}

struct fair_summary fair_summarize(const struct lb_profile *profile, uint64_t now)
{
	struct fair_summary summary = {.state = fair_state_of(profile, now),
				       .regulars = count_regulars(profile, now)};

	for (enum lb_trait trait = 0; summary.state == FAIR_FLOOD && trait < LB_TRAITS; trait++) {
		summary.has_trait[trait] = profile->marks[trait].lead;
		summary.traits[trait] = profile->marks[trait].value;
	}
	/* That trait has the TCP flags in its high byte. Other protocols have no window. */
	summary.traits[LB_TRAIT_PROTO] &= UINT8_MAX;
	summary.has_trait[LB_TRAIT_WINDOW] &=
		(profile->marks[LB_TRAIT_PROTO].value & UINT8_MAX) == IPPROTO_TCP;
	return summary;
}

enum lb_class fair_class_of(const struct fair_sources *sources, const struct limit *limit,
			    const struct prefix *address, uint64_t now)
{
	AUTO_FREE struct host *host = allocate(1, sizeof(*host));
	const struct lb_key key = {.src = address->address, .family = address->family};
	struct lb_trace trace;

	host->hashing = *sources->hashing;
	host->sources = sources->sets;
	fair_trace_source(host, profile_name(limit), &key, &trace);
	if (regular_is_current(regular_entry(trace.set, trace.hash), now))
		return LB_CLASS_REGULAR;

	uint32_t visit = visit_find(trace.set, trace.hash);

	return visit && !(visit & LB_VISIT_ADMITTED) ? LB_CLASS_RETRY : LB_CLASS_STRANGER;
}

const char *fair_state_name(enum fair_state state)
{
	return (const char *const[FAIR_STATES]){"calm", "busy", "flood"}[state];
}

void proof_provide(struct lb_proofs *proofs, const struct lb_policy *image)
{
	if (!proofs->secret.halves[0]) {
		random_fill(proofs->keys, sizeof(proofs->keys));
		random_fill(&proofs->secret, sizeof(proofs->secret));
	}
	proofs->is_wanted = image->proving != 0;
}

/* An address whose set is full is left out. That takes several hundred addresses. */
void proof_set_own_addresses(struct lb_proofs *proofs, const struct prefix *addresses, size_t count)
{
	uint32_t sets[LB_OWN_ADDRESS_SETS][LB_PROOF_WAYS] = {0};

	for (size_t i = 0; i < count; i++) {
		uint64_t hash =
			own_address_hash(proofs, &addresses[i].address, addresses[i].family);
		uint32_t *set = sets[own_address_set(hash)], *last = set + LB_PROOF_WAYS - 1;

		while (set < last && *set && *set != own_address_fingerprint(hash))
			set++;
		*set = *set ?: own_address_fingerprint(hash);
	}
	memcpy(proofs->own_addresses, sets, sizeof(sets));
}
