/* Finds a few customers of a limit without reading all the others. A result is whole lines: the
 * rules of one line follow each other, as in a listing. */
#pragma once

#include "policy/policy.h"
#include "policy/value/prefix.h"

/* These two fill an empty array. The second refuses a label that the limit does not have. */
int customer_lines_with_label(const struct policy *policy, const struct limit *limit,
			      const char *label, struct prefix_rules *lines);
int customer_lines_need_label(const struct policy *policy, const struct limit *limit,
			      const char *label, struct prefix_rules *lines);

/* Adds the section's lines that have any of those prefixes. Returns 1 if one of them has other
 * prefixes too, and has then read the whole table. */
int customer_lines_at(const struct policy *policy, uint8_t section,
		      const struct prefix_list *prefixes, struct prefix_rules *lines);

/* Fills an empty array with the rules of the boosts that lie over `plans`, which are in order. It
 * reads the whole table if the limit has a boost with a longer prefix than one of them. */
int customer_lines_find_boosts(const struct policy *policy, const struct limit *limit,
			       const struct prefix_rules *plans, struct prefix_rules *boosts);
/* Adds the whole lines of those. `plans` may be `lines` itself. */
int customer_lines_add_boosts(const struct policy *policy, const struct limit *limit,
			      const struct prefix_rules *plans, struct prefix_rules *lines);

int customer_lines_remove(struct policy *policy, const struct limit *limit,
			  const struct prefix_rules *lines, bool boost_alone);

/* As `show` prints them, each with its newline. For the caller to free. */
char *customer_lines_text(const struct policy *policy, const struct prefix_rules *lines);
