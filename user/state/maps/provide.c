#include "state/maps/provide.h"

#include "advice/own_addresses.h"
#include "compile/fair.h"
#include "policy/listing.h"
#include "state/maps/usage.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

struct keys GROWING(uint64_t);

struct new_label {
	const struct limit *limit;
	const struct prefix_rule *rule;
};

/* The labels of a policy that have no counters yet. */
struct new_labels {
	struct listing listing;
	struct keys known;
	struct GROWING(struct new_label) found;
};

static void new_labels_free(struct new_labels *labels)
{
	listing_free(&labels->listing);
	free(labels->known.items);
	free(labels->found.items);
}

static int compare_new_labels(const void *left, const void *right)
{
	const struct new_label *one = left, *other = right;

	return ORDER(one->rule->label_key, other->rule->label_key);
}

static void note_if_new(void *context, const struct limit *limit, const struct prefix_rule *rule,
			const struct prefix_list *customer)
{
	struct new_labels *labels = context;

	(void)customer;
	if (*rule->label && !FIND(&labels->known, &rule->label_key, compare_uint64))
		APPEND(&labels->found, (struct new_label){limit, rule});
}

static int refuse_for_room(void)
{
	return refuse(
		"an interface has counters for 131,072 labels, old and new together; `lbctl usage --reset` reads and frees "
		"those that have left the policy, so replace at most 30,000 at a time and reset in between");
}

/* Counting the labels would take too long here, so it is left to the maps to say that they are
 * full. */
static int find_among_new_customers(const struct maps *maps, const struct policy *policy,
				    struct new_labels *labels)
{
	for (size_t i = 0; i < policy->new_customers.count; i++) {
		const struct prefix_rule *rule = &policy->new_customers.items[i].rule;
		const struct limit *limit = policy_limit_of(policy, rule->section);
		struct lb_usage counted;

		if (!limit || !*rule->label ||
		    bpf_map_lookup_elem(maps->fds[MAP_USAGE], &rule->label_key, &counted) == 0)
			continue;
		if (errno != ENOENT)
			return fail("cannot look for the counters of a label: %m");
		APPEND(&labels->found, (struct new_label){limit, rule});
	}
	SORT_DISTINCT(&labels->found, compare_new_labels);
	return 0;
}

/* Refuses them if they do not fit. */
static int find_new_labels(const struct maps *maps, const struct policy *policy,
			   struct new_labels *labels)
{
	if (!policy->needs_review)
		return find_among_new_customers(maps, policy, labels);
	TRY(MAP_LIST_KEYS(maps->fds[MAP_USAGE], LB_LABEL_ENTRIES, &labels->known));
	SORT(&labels->known, compare_uint64);
	TRY(listing_make(policy, &labels->listing));
	for (size_t i = 0; i < policy->limit_count; i++)
		listing_visit_customers(&labels->listing, &policy->limits[i], note_if_new, labels);
	SORT_DISTINCT(&labels->found, compare_new_labels);
	if (labels->known.count + labels->found.count > LB_LABEL_ENTRIES)
		return refuse_for_room();
	return 0;
}

int provide_check_room(const struct maps *maps, const struct policy *policy)
{
	CLEANUP(new_labels_free) struct new_labels labels = {0};

	return find_new_labels(maps, policy, &labels);
}

static int put_entry(int fd, uint64_t key, const void *value, uint64_t flags)
{
	if (bpf_map_update_elem(fd, &key, value, flags) == 0 || errno == EEXIST)
		return 0;
	return errno == E2BIG ? refuse_for_room() : fail("cannot store the parents and labels: %m");
}

/* A label's counters are added last, and removed first. So a label that has counters has its other
 * entry too, wherever a writer was killed. */
static int add_label(const struct maps *maps, const struct new_label *label)
{
	struct lb_label_entry entry = {0};
	uint64_t key = label->rule->label_key;

	memcpy(entry.label, label->rule->label, sizeof(entry.label));
	memcpy(entry.limit, label->limit->name, sizeof(entry.limit));
	TRY(put_entry(maps->fds[MAP_LABELS], key, &entry, BPF_ANY));

	int status = put_entry(maps->fds[MAP_USAGE], key, &(struct lb_usage){0}, BPF_NOEXIST);

	/* If the counters did not fit, the label's other entry must not stay behind. */
	if (status < 0)
		bpf_map_delete_elem(maps->fds[MAP_LABELS], &key);
	return status;
}

int provide_entries(const struct maps *maps, const struct policy *policy,
		    const struct lb_policy *live)
{
	static const struct lb_parent_state idle;
	CLEANUP(new_labels_free) struct new_labels labels = {0};

	TRY(find_new_labels(maps, policy, &labels));
	for (size_t i = 0; policy->needs_review && i < policy->parents.count; i++)
		if (!parents_place(live, policy->parents.items[i].key))
			TRY(put_entry(maps->fds[MAP_PARENTS], policy->parents.items[i].key, &idle,
				      BPF_NOEXIST));
	/* The entry for the reading comes first. Otherwise a label might take the map's last place,
	 * and `usage --reset` could not close a reading. */
	if (labels.found.count)
		TRY(usage_begin_counting(maps));
	for (size_t i = 0; i < labels.found.count; i++)
		TRY(add_label(maps, &labels.found.items[i]));
	return 0;
}

int provide_free_parents(const struct maps *maps, const struct lb_policy *live)
{
	AUTO_GROWING struct keys keys = {0};

	TRY(MAP_LIST_KEYS(maps->fds[MAP_PARENTS], 2UL * LB_PARENTS, &keys));
	for (size_t i = 0; i < keys.count; i++)
		if (!parents_place(live, keys.items[i]) &&
		    bpf_map_delete_elem(maps->fds[MAP_PARENTS], &keys.items[i]) < 0 &&
		    errno != ENOENT)
			return fail("cannot free a parent that was removed: %m");
	return 0;
}

int provide_own_addresses(struct maps *maps)
{
	AUTO_GROWING struct prefixes own = {0};
	struct lb_proofs *proofs;

	TRY(MAPS_MAP(maps, MAP_PROOFS, &proofs));
	TRY(own_addresses_list_all(&own));
	proof_set_own_addresses(proofs, own.items, own.count);
	return 0;
}

int provide_proofs(struct maps *maps, const struct lb_policy *image)
{
	struct lb_proofs *proofs;

	TRY(MAPS_MAP(maps, MAP_PROOFS, &proofs));
	proof_provide(proofs, image);
	return image->proving || image->inquiries & LB_FIELD_BIT(STANDING)
		       ? provide_own_addresses(maps)
		       : 0;
}
