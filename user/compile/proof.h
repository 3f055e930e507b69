/* Sets up what the datapath needs in order to ask for proof. */
#pragma once

#include "lb_proof.h"
#include "policy/value/limit.h"

/* Draws the secret, unless there is one, and says whether the image has a use for services. */
void proof_provide(struct lb_proofs *proofs, const struct lb_policy *image);

/* Replaces the addresses that get no answer. */
void proof_set_own_addresses(struct lb_proofs *proofs, const struct prefix *addresses,
			     size_t count);
