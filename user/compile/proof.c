#include "compile/proof.h"

#include "bpf/proof/tables.h"
#include "compile/host.h"

#include <string.h>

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
