#include "compile/instances.h"

#include <stdbool.h>

static bool only_counts(const struct lb_limit *limit)
{
	return limit->terms.unit == LB_UNIT_UNLIMITED &&
	       !(limit->flags & ~(LB_LIMIT_TOTAL | LB_LIMIT_DRY_RUN));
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
	image->sole = image->quick & ~(image->limit_matcher.in_other_tables | image->searched |
				       image->unsolicited);
}
