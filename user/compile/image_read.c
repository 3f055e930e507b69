/* From an image back to its policy. An owner can write anything into a map, so nothing in the
 * image is trusted. */
#include "compile/image.h"
#include "compile/parents.h"
#include "policy/statement.h"
#include "util/error.h"

#include <string.h>

bool image_missed_clock_step(const struct lb_policy *image, uint64_t now, uint64_t wall_clock)
{
	uint64_t step = wall_clock - now - image->clock_offset;

	if (MIN(step, -step) < NS_PER_SECOND / 2)
		return false;
	for (size_t i = 0; i < MIN(image->catalog.limit_count, LB_LIMITS); i++)
		if (image->limits[i].flags & (LB_LIMIT_EXPIRES | LB_LIMIT_BOOSTS))
			return true;
	return false;
}

size_t image_allow_count(const struct lb_policy *image)
{
	return image->catalog.allow_count +
	       prefix_census_count(&image->catalog.census[LB_SECTION_ALLOW_REMOTE]) +
	       prefix_census_count(&image->catalog.census[LB_SECTION_ALLOW_LOCAL]);
}

#define UNUSED_SLOTS(array, used)                                               \
	{                                                                       \
		&(array)[MIN(used, COUNT_OF(array))], &(array)[COUNT_OF(array)] \
	}

void image_copy_for_reading(struct lb_policy *to, const struct lb_policy *from)
{
	const size_t limits = __atomic_load_n(&from->catalog.limit_count, __ATOMIC_RELAXED);
	const size_t allows = __atomic_load_n(&from->catalog.allow_count, __ATOMIC_RELAXED);
	const size_t parents = __atomic_load_n(&from->catalog.parent_count, __ATOMIC_RELAXED);
	/* In the order of their addresses. */
	const struct {
		const void *start, *end;
	} gaps[] = {
		UNUSED_SLOTS(from->limits, limits),
		{&from->limit_matcher, &from->limit_matcher + 1},
		{&from->allow_matcher, &from->allow_matcher + 1},
		UNUSED_SLOTS(from->parents.items, parents),
		UNUSED_SLOTS(from->catalog.limits, limits),
		UNUSED_SLOTS(from->catalog.allows, allows),
		UNUSED_SLOTS(from->catalog.parents, parents),
		{&from->child_sums, &from->child_sums + 1},
		{from + 1, from + 1},
	};
	const char *next = (const char *)from;

	for (size_t i = 0; i < COUNT_OF(gaps); next = gaps[i++].end)
		memcpy((char *)to + (next - (const char *)from), next,
		       (size_t)((const char *)gaps[i].start - next));
}

static int damaged(void)
{
	return fail("the stored policy is damaged");
}

static int unreadable(const char *line)
{
	return fail("the stored policy is damaged, or another build of lbctl wrote '%.160s': %s",
		    line, error_message());
}

static int read_catalog(const struct lb_policy *image, struct policy *policy)
{
	const struct lb_catalog *catalog = &image->catalog;

	if (catalog->limit_count > LB_LIMITS || catalog->allow_count > LB_ALLOWS)
		return damaged();
	for (size_t i = 0; i < catalog->limit_count; i++) {
		const struct lb_catalog_limit *listed = &catalog->limits[i];

		if (listed->identity.section >= LB_LIMITS)
			return damaged();
		if (limit_parse(listed->statement, &policy->limits[i]) < 0)
			return unreadable(listed->statement);
		policy->limits[i].section = listed->identity.section;
		policy->limits[i].lease = listed->lease;
	}
	for (size_t i = 0; i < catalog->allow_count; i++)
		if (allow_parse(catalog->allows[i], &policy->allows[i]) < 0)
			return unreadable(catalog->allows[i]);
	policy->limit_count = catalog->limit_count;
	policy->allow_count = catalog->allow_count;
	return parents_read(image, policy) ? 0 : damaged();
}

int image_read(const struct lb_policy *image, struct policy *policy)
{
	if (read_catalog(image, policy) < 0)
		return error_with_remedy(ERROR_FAILED, "replace it with `lbctl apply FILE`");
	return 0;
}

int image_open(const struct lb_policy *image, struct page_store pages, struct policy *policy)
{
	struct prefix_table *prefixes;

	TRY(image_read(image, policy));
	TRY(prefix_table_open(image, pages, &prefixes));
	prefix_table_free(policy->prefixes);
	policy->prefixes = prefixes;
	if (policy->parents.count)
		policy->child_sums = image->child_sums;
	else
		policy->child_sums.is_known = true;
	return 0;
}
