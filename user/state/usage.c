#include "state/usage.h"

#include "policy/policy.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

struct keys GROWING(uint64_t);

bool usage_read_parent(void *maps, const struct lb_policy *image, size_t index,
		       struct lb_parent_state *state)
{
	return bpf_map_lookup_elem(((struct maps *)maps)->fds[MAP_PARENTS],
				   &image->parents.items[index].key, state) == 0;
}

static int compare_names(const void *left, const void *right)
{
	const struct label_usage *one = left, *other = right;

	return strcmp(one->stored.limit, other->stored.limit)
		       ?: strverscmp(one->stored.label, other->stored.label);
}

int usage_read(const struct maps *maps, struct label_usages *labels)
{
	AUTO_GROWING struct keys keys = {0};

	MAP_LIST_KEYS(maps->fds[MAP_LABELS], LB_LABEL_ENTRIES, &keys);
	for (size_t i = 0; i < keys.count; i++) {
		struct label_usage label = {.key = keys.items[i]};

		if (bpf_map_lookup_elem(maps->fds[MAP_LABELS], &label.key, &label.stored) < 0 ||
		    bpf_map_lookup_elem(maps->fds[MAP_USAGE], &label.key, &label.counted) < 0) {
			if (errno != ENOENT)
				return fail("cannot read the customers' counters: %m");
			continue;
		}
		label.stored.label[sizeof(label.stored.label) - 1] = '\0';
		label.stored.limit[sizeof(label.stored.limit) - 1] = '\0';
		APPEND(labels, label);
	}
	SORT(labels, compare_names);
	return 0;
}

static int compare_label_keys(const void *one, const void *other)
{
	return ORDER(((const struct prefix_rule *)one)->label_key,
		     ((const struct prefix_rule *)other)->label_key);
}

/* The counters only grow, so a packet that comes after they were read is in the next reading. */
int usage_reset(const struct maps *maps, const struct policy *policy,
		const struct label_usages *labels)
{
	AUTO_FREE struct prefix_rule *rules = NULL;
	size_t count;

	TRY(prefix_table_list(policy->prefixes, &rules, &count));
	qsort(rules, count, sizeof(*rules), compare_label_keys);
	for (size_t i = 0; i < labels->count; i++) {
		struct label_usage label = labels->items[i];

		label.stored.baseline = label.counted;
		if (!bsearch(&(struct prefix_rule){.label_key = label.key}, rules, count,
			     sizeof(*rules), compare_label_keys)) {
			bpf_map_delete_elem(maps->fds[MAP_USAGE], &label.key);
			bpf_map_delete_elem(maps->fds[MAP_LABELS], &label.key);
		} else if (bpf_map_update_elem(maps->fds[MAP_LABELS], &label.key, &label.stored,
					       BPF_ANY) < 0) {
			return fail("cannot reset the customers' counters: %m");
		}
	}
	return 0;
}
