#include "compile/instances.h"

#include "bpf/bits.h"

#include <stdbool.h>

static bool only_counts(const struct lb_limit *limit)
{
	return limit->terms.unit == LB_UNIT_UNLIMITED &&
	       !(limit->flags & ~(LB_LIMIT_TOTAL | LB_LIMIT_DRY_RUN));
}

/* The limit that every packet of this direction meets, if it is plain and nothing else applies. */
static uint8_t sole_limit(const struct lb_policy *image, enum lb_direction direction)
{
	uint64_t limits = image->directions[direction];

	if (image->allows || bits_several(limits) || !(limits & image->quick))
		return 0;
	for (enum lb_field field = 0; field < LB_FIELDS; field++)
		if (limits & image->limit_matcher.testing[field])
			return 0;

	uint32_t index = bits_lowest_index(limits);

	return image->limits[index].flags & ~LB_SOLE_FLAGS ? 0 : (uint8_t)(index + 1);
}

void instances_pick(struct lb_policy *image, uint64_t pooled)
{
	unsigned int counting = 0;

	for (uint32_t i = 0; i < image->catalog.limit_count; i++) {
		if (image->limits[i].flags & ~LB_QUICK_FLAGS || pooled >> i & 1)
			continue;
		image->quick |= UINT64_C(1) << i;
		if (only_counts(&image->limits[i]) && counting++ < LB_ONLY_COUNTING_LIMITS)
			image->only_counting |= UINT64_C(1) << i;
	}
	for (enum lb_direction direction = 0; direction < LB_DIRECTIONS; direction++)
		image->sole_limits[direction] = sole_limit(image, direction);
}
