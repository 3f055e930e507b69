/* Sets up the maps that --drop fair needs: the profiles in which it learns, and the secret of its
 * proofs. It also reads a limit's profile. */
#pragma once

#include "lb_fair.h"
#include "lb_policy.h"
#include "lb_proof.h"
#include "policy/policy.h"
#include "policy/value/limit.h"

enum fair_state {
	FAIR_CALM,  /* it has dropped nothing for two seconds, and learns */
	FAIR_BUSY,  /* it drops, but from few enough sources for shares to hold them */
	FAIR_FLOOD, /* strangers bring more than it can take */
	FAIR_STATES,
};

struct fair_summary {
	enum fair_state state;
	uint64_t regulars;
	bool has_trait[LB_TRAITS]; /* most of the flood has one value, and calm traffic did not */
	uint16_t traits[LB_TRAITS];
};

/* Gives each of the image's limits with --drop fair its profile, in an array of LB_CELLS. */
void fair_provide(struct lb_profile *profiles, const struct policy *policy,
		  const struct lb_policy *image);

struct fair_summary fair_summarize(const struct lb_profile *profile, uint64_t now);

/* What --drop fair knows of sources: an attachment's LB_SOURCE_SETS, and their hash keys. */
struct fair_sources {
	struct lb_source_set *sets;
	const struct lb_hashing *hashing;
};

/* The class that the limit would give the address's next packet, unless that looks like a flood. */
enum lb_class fair_class_of(const struct fair_sources *sources, const struct limit *limit,
			    const struct prefix *address, uint64_t now);

/* "calm", "busy" or "flood". */
const char *fair_state_name(enum fair_state state);

/* Draws the secret, unless there is one, and says whether the image has a use for services. */
void proof_provide(struct lb_proofs *proofs, const struct lb_policy *image);

/* Replaces the addresses that get no answer. */
void proof_set_own_addresses(struct lb_proofs *proofs, const struct prefix *addresses,
			     size_t count);
