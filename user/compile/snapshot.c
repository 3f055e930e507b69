#include "compile/snapshot.h"

#include "bpf/feature/parent.h"
#include "compile/addresses/lists.h"
#include "compile/host.h"
#include "compile/image.h"
#include "compile/parents.h"
#include "policy/match/match.h"
#include "policy/parents.h"
#include "policy/value/terms.h"
#include "util/error.h"

#include <stdarg.h>

/* Counter structures are nothing but 64-bit words. */
static void add_words(void *sum, const void *addend, size_t size)
{
	for (size_t i = 0; i < size / sizeof(__u64); i++)
		((__u64 *)sum)[i] += ((const __u64 *)addend)[i];
}

static void subtract_words(void *counters, const void *baseline, size_t size)
{
	__u64 *words = counters;

	for (size_t i = 0; i < size / sizeof(__u64); i++)
		words[i] -= MIN(words[i], ((const __u64 *)baseline)[i]);
}

void counters_sum(const struct lb_counters *per_lane, size_t lanes, struct lb_counters *sum)
{
	*sum = (struct lb_counters){0};
	for (size_t lane = 0; lane < lanes; lane++)
		add_words(sum, &per_lane[lane], sizeof(*sum));
}

uint64_t counters_longest_delay(const struct lb_counters *per_lane, size_t lanes,
				const struct lb_identity *limit)
{
	uint64_t longest = 0;

	for (size_t lane = 0; lane < lanes; lane++) {
		const struct lb_cell *cell = &per_lane[lane].cells[limit->cell % LB_CELLS];

		if (cell->epoch == limit->counters_epoch)
			longest = MAX(longest, cell->longest_delay);
	}
	return longest;
}

static enum limit_state state_of(const struct snapshot *snapshot, const struct limit *limit,
				 uint64_t deadline)
{
	enum hook_state hook = snapshot->hooks[match_hook(&limit->match)];

	if (deadline <= snapshot->now)
		return LIMIT_EXPIRED;
	if (hook == HOOK_MISSING)
		return LIMIT_INACTIVE;
	return hook == HOOK_ATTACHED ? LIMIT_ACTIVE : LIMIT_UNVERIFIED;
}

void snapshot_clear(struct snapshot *snapshot)
{
	free(snapshot->limits);
	free(snapshot->parents);
	free(snapshot->members.items);
	*snapshot = (struct snapshot){0};
}

int snapshot_fill(struct snapshot *snapshot, const struct lb_policy *image,
		  const struct lb_counters *per_lane, size_t lanes)
{
	AUTO_POLICY struct policy *policy = policy_new();
	char missing[MISSING_LISTS_SIZE];
	struct lb_counters sum;

	TRY(image_read(image, policy));
	counters_sum(per_lane, lanes, &sum);
	snapshot->counters = sum.interface;
	subtract_words(&snapshot->counters, &image->catalog.baseline, sizeof(snapshot->counters));
	snapshot->allow_count = image_allow_count(image);
	if (!lists_are_sound(&image->lists))
		snapshot_warn(
			snapshot,
			"the stored lists are damaged; load them again with `lbctl set-list`");
	else if (policy_missing_lists(policy, &image->lists, missing))
		snapshot_warn(snapshot, "%s; a list is empty until `lbctl set-list` loads it",
			      missing);
	snapshot->listed = lists_count_entries(&image->lists);
	snapshot->limits = allocate(policy->limit_count, sizeof(*snapshot->limits));
	snapshot->limit_count = policy->limit_count;
	for (size_t i = 0; i < policy->limit_count; i++) {
		const struct lb_limit *compiled = &image->limits[i];
		struct limit_snapshot *taken = &snapshot->limits[i];

		*taken = (struct limit_snapshot){
			.limit = policy->limits[i],
			.state = state_of(snapshot, &policy->limits[i], compiled->deadline),
			.id = compiled->id,
			.terms = snapshot->now < compiled->lease_end ? compiled->lease_terms
								     : compiled->terms,
			.terms_since = MIN(compiled->since, snapshot->now),
			.counters = sum.cells[compiled->cell % LB_CELLS].counters,
			.longest_delay = counters_longest_delay(per_lane, lanes,
								&image->catalog.limits[i].identity),
			.bans_over_before = compiled->bans_over_before,
			.time_left =
				policy->limits[i].until
					? MAX(compiled->deadline, snapshot->now) - snapshot->now
					: 0,
			.customers =
				prefix_census_count(&image->catalog.census[compiled->section]) +
				prefix_census_count(&image->catalog.census[LB_SECTION_BOOSTS +
									   compiled->section]),
		};
		subtract_words(&taken->counters, &image->catalog.limits[i].baseline,
			       sizeof(taken->counters));
	}
	return 0;
}

void snapshot_add_fair(struct snapshot *snapshot, const struct lb_policy *image,
		       const struct lb_profile *profiles)
{
	for (size_t i = 0; i < snapshot->limit_count; i++)
		if (snapshot->limits[i].limit.drop == DROP_FAIR)
			snapshot->limits[i].fair = fair_summarize(
				&profiles[image->limits[i].cell % LB_CELLS], snapshot->now);
}

void snapshot_warn(struct snapshot *snapshot, const char *format, ...)
{
	va_list arguments;

	if (snapshot->warning_count == SNAPSHOT_WARNINGS)
		return;
	va_start(arguments, format);
	vsnprintf(snapshot->warnings[snapshot->warning_count++], SNAPSHOT_WARNING_SIZE, format,
		  arguments);
	va_end(arguments);
}

const char *mode_name(enum lb_mode mode)
{
	static const char *const names[LB_MODES] = {"auto", "xdp", "xdp-generic", "tc"};

	return names[mode % LB_MODES];
}

/* Over the last second. Packets may have moved the state on since `now` was read. */
static double use_of(struct lb_parent_state *state, uint64_t now)
{
	const uint64_t present = MAX(now >> LB_SLOT_SHIFT, state->slot);
	const uint64_t from = present - LB_SLOTS_BEHIND;

	backstop_move_window(state, present);
	return MIN(1, (double)(state->marks[present % LB_SLOTS] - state->marks[from % LB_SLOTS]) /
			      (double)(LB_SLOTS_BEHIND * LB_SLOT_LENGTH));
}

void snapshot_add_parents(struct snapshot *snapshot, const struct lb_policy *image,
			  parent_state_reader *read, void *context)
{
	AUTO_POLICY struct policy *policy = policy_new();
	uint64_t pressures[LB_PARENT_DEPTH + 1] = {
		0}; /* that the last parent at each depth hands on */

	if (!parents_read(image, policy))
		return;

	AUTO_FREE size_t *order = parents_in_order(policy);

	snapshot->parents = allocate(policy->parents.count, sizeof(*snapshot->parents));
	for (size_t i = 0; i < policy->parents.count; i++) {
		const struct parent *parent = &policy->parents.items[order[i]];
		const struct lb_parent *compiled = &image->parents.items[order[i]];
		size_t depth = parent_depth(policy, parent);
		struct lb_parent_state state;

		if (!read(context, image, order[i], &state))
			state = (struct lb_parent_state){0};
		pressures[depth] = parent_hands_on(
			compiled, state.word,
			parent_felt(pressures[depth - 1], compiled->most_pressure), snapshot->now);
		snapshot->parents[snapshot->parent_count++] =
			(struct parent_snapshot){*parent, depth, use_of(&state, snapshot->now),
						 pressure_factor(pressures[depth]), state.dropped};
	}
}
