#include "compile/instances.h"

#include "bpf/bits.h"

#include <stdbool.h>

static bool only_counts(const struct lb_limit *limit)
{
	return limit->terms.unit == LB_UNIT_UNLIMITED &&
	       !(limit->flags & ~(LB_LIMIT_TOTAL | LB_LIMIT_DRY_RUN));
}

/* Not if LB_SOLE would have to hand every packet over, for the limits that it cannot rule out. */
static bool is_worth_trying_sole(const struct lb_policy *image, enum lb_direction direction)
{
	uint64_t always = image->directions[direction] & ~image->unsolicited;

	for (enum lb_field field = 0; field < LB_FIELDS; field++)
		if (LB_EVERYDAY_FIELDS & 1U << field)
			always &= ~image->limit_matcher.testing[field];
	return image->directions[direction] && !(always & ~image->sole) &&
	       !bits_several(always & ~image->only_counting);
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
	image->sole = image->quick &
		      ~(image->limit_matcher.in_other_tables | image->searched | image->unsolicited);
	for (enum lb_direction direction = 0; direction < LB_DIRECTIONS; direction++)
		image->tries_sole[direction] = is_worth_trying_sole(image, direction);
}
