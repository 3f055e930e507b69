#include "report/stats/facts.h"

const char *limit_state_word(enum limit_state state)
{
	static const char *const words[] = {
		[LIMIT_ACTIVE] = "active",
		[LIMIT_EXPIRED] = "expired",
		[LIMIT_INACTIVE] = "inactive",
		[LIMIT_UNVERIFIED] = "unverified",
	};

	return words[state];
}

const struct limit_snapshot *limit_with_id(const struct snapshot *snapshot, uint32_t id)
{
	for (size_t i = 0; i < snapshot->limit_count; i++)
		if (snapshot->limits[i].id == id)
			return &snapshot->limits[i];
	return NULL;
}

const struct parent_snapshot *parent_with_key(const struct snapshot *snapshot, uint64_t key)
{
	for (size_t i = 0; key && i < snapshot->parent_count; i++)
		if (snapshot->parents[i].parent.key == key)
			return &snapshot->parents[i];
	return NULL;
}

uint64_t limit_refusals(const struct limit_snapshot *limit)
{
	return limit->counters.dropped.packets + limit->counters.would_drop.packets;
}

const char *class_word(enum lb_class source_class)
{
	static const char *const words[LB_CLASSES] = {"regular", "retry", "stranger", "suspect"};

	return words[source_class % LB_CLASSES];
}

const struct trait_names trait_names[LB_TRAITS] = {
	[LB_TRAIT_TTL] = {"TTL", "ttl"},
	[LB_TRAIT_LENGTH] = {"length", "length"},
	[LB_TRAIT_WINDOW] = {"TCP window", "tcp_window"},
	[LB_TRAIT_SPORT] = {"source port", "sport"},
	[LB_TRAIT_DPORT] = {"port", "dport"},
	[LB_TRAIT_PROTO] = {"protocol", "proto"},
};

struct phrase flood_looks(const struct fair_summary *fair)
{
	struct phrase looks = {""};

	for (enum lb_trait trait = 0; trait < LB_TRAITS; trait++)
		if (fair->has_trait[trait])
			text_append(looks.text, sizeof(looks.text), "%s%s %u",
				    *looks.text ? ", " : "", trait_names[trait].words,
				    fair->traits[trait]);
	return *looks.text ? looks : phrase_of("nothing sets it apart");
}
