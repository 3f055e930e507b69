#include "store/regulars.h"

#include "bpf/feature/regular.h"
#include "util/base.h"

#define HALF_AN_AGE (UINT64_C(1) << (LB_AGE_SHIFT - 1))

struct moment {
	uint64_t now, age, offset;
};

static struct moment moment_for(const struct state *state)
{
	uint64_t now = kernel_clock_ns();

	return (struct moment){now, now >> LB_AGE_SHIFT, state_clock_offset(state)};
}

static uint64_t time_of(const struct moment *moment, uint64_t ages_ago)
{
	return ((moment->age - ages_ago) << LB_AGE_SHIFT) + HALF_AN_AGE + moment->offset;
}

static uint64_t ages_since(const struct moment *moment, uint64_t time)
{
	int64_t age = (int64_t)(time - moment->offset) >> LB_AGE_SHIFT;

	return (uint64_t)MAX((int64_t)moment->age - age, 0);
}

static void read_census(const struct lb_profile *profile, const struct moment *moment,
			struct state_limit *limit)
{
	for (size_t i = 0; i < LB_AGES; i++) {
		const uint64_t census = LB_READ(profile->census[i]);
		const uint32_t ages_ago = (uint32_t)(moment->age - (census >> 32));

		if (ages_ago < LB_AGES && (uint32_t)census) {
			limit->regulars[i].seen_at = time_of(moment, ages_ago);
			limit->regulars[i].count = (uint32_t)census;
		}
	}
}

int regulars_read(struct maps *maps, struct state *state)
{
	const struct moment moment = moment_for(state);
	const struct lb_source_set *sets;
	const struct lb_profile *profiles;

	TRY(MAPS_MAP(maps, MAP_SOURCES, &sets));
	TRY(MAPS_MAP(maps, MAP_PROFILES, &profiles));
	for (uint32_t set = 0; set < LB_SOURCE_SETS; set++)
		for (size_t place = 0; place < LB_ACQUAINTANCES; place++) {
			const uint32_t entry = LB_READ(sets[set].acquaintances[place]);
			const uint32_t ages_ago =
				regular_time_since(entry, moment.now, LB_AGE_SHIFT);

			if (regular_is_current(entry, moment.now))
				APPEND(&state->regulars,
				       (struct state_regular){set, entry & LB_ENTRY_FINGERPRINT,
							      time_of(&moment, ages_ago)});
		}
	for (size_t i = 0; i < state->limits.count; i++) {
		struct state_limit *limit = &state->limits.items[i];

		if (policy_find(state->policy, limit->name)->drop == DROP_FAIR)
			read_census(&profiles[limit->identity.cell], &moment, limit);
	}
	return 0;
}

static void write_census(const struct state_limit *limit, const struct moment *moment,
			 struct lb_profile *profile)
{
	for (size_t i = 0; i < LB_AGES; i++) {
		const uint64_t ages_ago = ages_since(moment, limit->regulars[i].seen_at);
		const uint64_t age = moment->age - ages_ago;
		__u64 *census = &profile->census[age % LB_AGES];

		if (!limit->regulars[i].count || ages_ago >= LB_AGES)
			continue;
		*census = age << 32 | (uint32_t)(*census + limit->regulars[i].count);
		profile->regulars_until =
			MAX(profile->regulars_until, (age + LB_AGES) << LB_AGE_SHIFT);
	}
}

static void add_regular(struct lb_source_set *set, uint32_t entry)
{
	for (size_t place = 0; place < LB_ACQUAINTANCES; place++)
		if (!set->acquaintances[place]) {
			set->acquaintances[place] = entry;
			return;
		}
}

int regulars_write(struct maps *maps, const struct state *state)
{
	const struct moment moment = moment_for(state);
	struct lb_source_set *sets;
	struct lb_profile *profiles;

	TRY(MAPS_MAP(maps, MAP_SOURCES, &sets));
	TRY(MAPS_MAP(maps, MAP_PROFILES, &profiles));
	for (size_t i = 0; i < state->regulars.count; i++) {
		const struct state_regular *regular = &state->regulars.items[i];
		const uint64_t ages_ago = ages_since(&moment, regular->seen_at);

		if (ages_ago < LB_AGES)
			add_regular(&sets[regular->set % LB_SOURCE_SETS],
				    regular->fingerprint | LB_ENTRY_REGULAR |
					    (uint32_t)((moment.age - ages_ago) & LB_ENTRY_STAMP));
	}
	for (size_t i = 0; i < state->limits.count; i++)
		write_census(&state->limits.items[i], &moment,
			     &profiles[state->limits.items[i].identity.cell % LB_CELLS]);
	return 0;
}
