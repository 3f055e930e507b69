#include "compile/image.h"

#include "bpf/bits.h"
#include "bpf/table/cost.h"
#include "compile/matcher.h"
#include "compile/parents.h"
#include "lb_members.h"
#include "policy/customers.h"
#include "policy/parents.h"
#include "policy/scope.h"
#include "policy/statement.h"
#include "policy/value/terms.h"

#include <stdbool.h>
#include <string.h>

/* A device may have many addresses, so its Ethernet address counts as wider than one of IPv4's. */
#define MAC_KEY_BITS 31U

/* A limit as it is in the live image. */
struct predecessor {
	const struct limit *limit;
	const struct lb_limit *compiled;
	const struct lb_catalog_limit *listed;
};

struct build {
	const struct policy *policy;
	const struct image_setting *setting;
	const struct policy *before; /* read from setting->live; empty if that is damaged */
	struct lb_policy *image;
	bool cell_taken[LB_CELLS];
	uint64_t pooled; /* a bit for each limit with --shared */
};

struct lb_policy *image_new(void)
{
	return allocate_aligned(sizeof(struct lb_policy));
}

static unsigned int key_bits(const struct scope *scope, enum lb_family family)
{
	unsigned int fields = scope->fields;

	return (fields & SCOPE_SRC ? scope->src_length[family] : 0U) +
	       (fields & SCOPE_DST ? scope->dst_length[family] : 0U) +
	       (fields & SCOPE_PROTO ? 8U : 0U) + (fields & SCOPE_SPORT ? 16U : 0U) +
	       (fields & SCOPE_DPORT ? 16U : 0U) + (fields & SCOPE_DEV ? LB_MEMBER_SLOT_BITS : 0U) +
	       (fields & SCOPE_MAC ? MAC_KEY_BITS : 0U);
}

static int narrowest_first(const void *left, const void *right)
{
	const struct limit *a = *(const struct limit *const *)left;
	const struct limit *b = *(const struct limit *const *)right;

	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		if (key_bits(&a->scope, family) != key_bits(&b->scope, family))
			return key_bits(&a->scope, family) > key_bits(&b->scope, family) ? -1 : 1;
	return strcmp(a->name, b->name);
}

static struct lb_key key_mask(const struct scope *scope, enum lb_family family)
{
	const union lb_address all = {.halves = {UINT64_MAX, UINT64_MAX}};
	struct lb_key mask = {0};

	mask.src_length = scope->fields & SCOPE_SRC ? scope->src_length[family] : 0;
	mask.dst_length = scope->fields & SCOPE_DST ? scope->dst_length[family] : 0;
	mask.src = address_truncate(&all, mask.src_length);
	mask.dst = address_truncate(&all, mask.dst_length);
	mask.family = scope->fields & (SCOPE_SRC | SCOPE_DST) ? UINT8_MAX : 0;
	mask.proto = scope->fields & SCOPE_PROTO ? UINT8_MAX : 0;
	mask.sport = scope->fields & SCOPE_SPORT ? UINT16_MAX : 0;
	mask.dport = scope->fields & SCOPE_DPORT ? UINT16_MAX : 0;
	return mask;
}

static uint32_t flags_of(const struct limit *limit, bool has_customers)
{
	unsigned int flags =
		(limit->scope.fields ? 0 : LB_LIMIT_TOTAL) | (limit->delay ? LB_LIMIT_DELAY : 0) |
		(limit->drop == DROP_FAIR ? LB_LIMIT_FAIR : 0) |
		(limit->drop == DROP_EARLY ? LB_LIMIT_EARLY : 0) |
		(limit->dry_run ? LB_LIMIT_DRY_RUN : 0) | (limit->ban ? LB_LIMIT_BAN : 0) |
		(limit->until ? LB_LIMIT_EXPIRES : 0) |
		(limit_asks_for_proof(limit) ? LB_LIMIT_PROVES : 0);

	if (limit->drop == DROP_FAIR && scope_has_one_source(&limit->scope) && !has_customers)
		flags |= LB_LIMIT_ONE_SOURCE;
	if (scope_has_mac(&limit->scope))
		flags |= LB_LIMIT_PER_MAC;
	if (scope_has_dev(&limit->scope))
		flags |= LB_LIMIT_PER_MEMBER | (has_customers ? LB_LIMIT_FOR_MEMBER : 0);
	else if (scope_has_mac(&limit->scope))
		flags |= has_customers ? LB_LIMIT_FOR_MAC : 0;
	else if (has_customers)
		flags |= limit->scope.fields & SCOPE_SRC ? LB_LIMIT_FOR_SRC : LB_LIMIT_FOR_DST;
	return flags;
}

static struct predecessor predecessor_of(const struct build *build, const struct limit *limit)
{
	const struct limit *same = policy_find(build->before, limit->name);
	const struct lb_policy *live = build->setting->live;

	if (!same)
		return (struct predecessor){0};

	size_t index = (size_t)(same - build->before->limits);

	return (struct predecessor){same, &live->limits[index], &live->catalog.limits[index]};
}

static uint8_t take_free_cell(struct build *build)
{
	uint8_t cell = 0;

	while (cell < LB_CELLS - 1 && build->cell_taken[cell])
		cell++;
	build->cell_taken[cell] = true;
	return cell;
}

/* A limit that keeps its name keeps its counters. It keeps its buckets too, unless its scope or
 * --dry-run has changed. */
static void inherit_identity(struct build *build, const struct limit *limit,
			     const struct predecessor *old, size_t index)
{
	struct lb_catalog *catalog = &build->image->catalog;
	struct lb_limit *compiled = &build->image->limits[index];
	bool same_buckets = old->limit && old->limit->dry_run == limit->dry_run &&
			    memcmp(&old->limit->scope, &limit->scope, sizeof(limit->scope)) == 0;

	compiled->id = same_buckets ? old->compiled->id : ++catalog->next_id;
	compiled->cell = old->limit ? old->compiled->cell % LB_CELLS : take_free_cell(build);
	if (old->limit && !build->setting->reset_counters) {
		compiled->counters_epoch = old->compiled->counters_epoch;
		catalog->limits[index].baseline = old->listed->baseline;
	} else {
		compiled->counters_epoch = ++catalog->next_id;
		catalog->limits[index].baseline =
			build->setting->counters->cells[compiled->cell].counters;
	}
}

static void carry_identity(const struct lb_catalog_limit *carried, struct lb_catalog_limit *listed,
			   struct lb_limit *compiled)
{
	compiled->id = carried->identity.id;
	compiled->cell = carried->identity.cell % LB_CELLS;
	compiled->counters_epoch = carried->identity.counters_epoch;
	compiled->since = carried->identity.since;
	compiled->bans_over_before = carried->identity.bans_over_before;
	listed->baseline = carried->baseline;
}

static struct lb_lease lease_of(const struct limit *limit, const struct predecessor *old)
{
	if (!limit->pool[0])
		return (struct lb_lease){0};
	if (!limit->lease.renewed && old->limit && old->limit->rate.kind == limit->rate.kind &&
	    strcmp(old->limit->pool, limit->pool) == 0)
		return old->listed->lease;
	return limit->lease;
}

/* A share is never above the limit's own rate, and never nothing. */
static struct lb_terms share_terms(const struct limit *limit, uint64_t amount, uint64_t capacity)
{
	struct rate share = limit->rate;

	share.amount = MAX(MIN(amount, share.amount), MIN(share.amount, RATE_ONE_PER_DAY));
	return terms_make(&share, capacity);
}

static void compile_terms(const struct limit *limit, const struct lb_lease *lease,
			  struct lb_limit *compiled)
{
	uint64_t capacity = burst_time(&limit->rate, &limit->burst);

	compiled->terms = terms_make(&limit->rate, capacity);
	if (!lease->renewed)
		return;
	compiled->flags |= LB_LIMIT_LEASED;
	compiled->lease_end = lease->end;
	compiled->lease_terms = share_terms(limit, lease->share, capacity);
	compiled->terms = share_terms(
		limit, MIN(lease->pool_rate, limit->rate.amount) / MAX(lease->hosts, 1), capacity);
}

/* A share changes only the cost in a limit's terms, which is one word, and leaves levels as they
 * are. So a packet may see any of these stores without the later ones. The new share comes before
 * the new end, and the fallback after it, so that neither holds at a time that is not its own. */
void image_install_lease(struct lb_policy *in_force, size_t index, const struct limit *limit)
{
	struct lb_limit *compiled = &in_force->limits[index];
	struct lb_limit next = {.flags = compiled->flags};

	compile_terms(limit, &limit->lease, &next);
	compiled->lease_terms.capacity = next.lease_terms.capacity;
	__atomic_store_n(&compiled->lease_terms.cost, next.lease_terms.cost, __ATOMIC_RELEASE);
	__atomic_store_n(&compiled->lease_end, next.lease_end, __ATOMIC_RELEASE);
	__atomic_store_n(&compiled->packet_cost, 0, __ATOMIC_RELEASE);
	__atomic_store_n(&compiled->flags, next.flags, __ATOMIC_RELEASE);
	__atomic_store_n(&compiled->terms.cost, next.terms.cost, __ATOMIC_RELEASE);
	in_force->catalog.limits[index].lease = limit->lease;
}

static uint64_t deadline_of(const struct limit *limit, const struct image_setting *setting)
{
	if (!limit->until)
		return LB_NEVER;
	if (limit->until <= setting->wall_clock)
		return 1;
	return setting->now + (limit->until - setting->wall_clock);
}

/* A new share of a pool leaves a level as it is, so it needs no sweep. */
static bool buckets_need_sweep(const struct build *build, const struct limit *limit,
			       const struct lb_limit *compiled, const struct lb_limit *old)
{
	if (customers_touched(build->policy, limit) ||
	    (old->flags ^ compiled->flags) & ~LB_LIMIT_EXPIRES || old->ban != compiled->ban)
		return true;
	if (compiled->flags & LB_LIMIT_LEASED)
		return old->terms.capacity != compiled->terms.capacity ||
		       old->terms.unit != compiled->terms.unit;
	return memcmp(&old->terms, &compiled->terms, sizeof(compiled->terms)) != 0;
}

/* For the buckets that a limit takes over: notes since when its terms hold, whether its burst
 * shrank, and which bans had ended under its former --ban. */
static void inherit_buckets(const struct build *build, const struct limit *limit,
			    const struct lb_limit *old, struct lb_limit *compiled)
{
	uint64_t now = build->setting->now;

	compiled->since = now;
	if (!old || old->id != compiled->id)
		return;
	compiled->since = buckets_need_sweep(build, limit, compiled, old) ? LB_NEVER : old->since;
	compiled->burst_shrank = compiled->terms.capacity < old->terms.capacity;
	compiled->bans_over_before = old->bans_over_before;
	if (old->ban != compiled->ban)
		compiled->bans_over_before =
			MAX(old->bans_over_before ?: INT64_MIN, (int64_t)(now - old->ban));
}

static void compile_limit(struct build *build, const struct limit *limit, size_t index)
{
	struct lb_catalog_limit *listed = &build->image->catalog.limits[index];
	struct lb_limit *compiled = &build->image->limits[index];
	struct predecessor old = predecessor_of(build, limit);
	const struct lb_catalog *carried = build->setting->carried;

	limit_format(limit, listed->statement);
	listed->lease = lease_of(limit, &old);
	if (carried)
		carry_identity(&carried->limits[limit - build->policy->limits], listed, compiled);
	else
		inherit_identity(build, limit, &old, index);
	compiled->section = limit->section;
	compiled->flags = flags_of(limit, customers_count(build->policy, limit));
	compiled->parent = parents_place(build->image, parent_key(limit->child.under));
	compiled->flags |=
		(compiled->parent ? LB_LIMIT_UNDER : 0) |
		(prefix_table_count(build->policy->prefixes, boosts_of(limit)) ? LB_LIMIT_BOOSTS
									       : 0);
	compiled->most_pressure = pressure_at_minimum(&limit->rate, &limit->child.min);
	compiled->overhead = limit->overhead;
	compiled->min_frame = limit->min_frame;
	compiled->ban = limit->ban;
	compiled->ban_spares_dhcp = !matcher_names_dhcp(&limit->match);
	compiled->deadline = deadline_of(limit, build->setting);
	for (enum lb_family family = 0; family < LB_FAMILIES; family++)
		compiled->masks[family] = key_mask(&limit->scope, family);
	compile_terms(limit, &listed->lease, compiled);
	if (!(compiled->flags & (LB_LIMIT_LEASED | LB_LIMIT_UNDER | LB_LIMIT_BOOSTS)))
		compiled->packet_cost = cost_of_every_packet(&compiled->terms);
	if (!carried)
		inherit_buckets(build, limit, old.compiled, compiled);
	listed->identity = (struct lb_identity){
		.id = compiled->id,
		.counters_epoch = compiled->counters_epoch,
		.cell = compiled->cell,
		.section = compiled->section,
		.since = MIN(compiled->since, build->setting->now),
		.bans_over_before = compiled->bans_over_before,
	};
	if (limit->count_dropped)
		build->image->counting_dropped |= UINT64_C(1) << index;
	if (limit_covers_every_frame(limit))
		build->image->every_frame |= UINT64_C(1) << index;
	if (scope_has_mac(&limit->scope))
		build->image->per_mac |= UINT64_C(1) << index;
	if (limit->pool[0])
		build->pooled |= UINT64_C(1) << index;
	if (limit->dry_run)
		build->image->dry_runs |= UINT64_C(1) << index;
	if (compiled->flags & LB_LIMIT_PROVES)
		build->image->proving |= UINT64_C(1) << index;
	if ((compiled->flags & LB_LIMIT_PROVES) && !limit->ban)
		build->image->lenient |= UINT64_C(1) << index;
	if (compiled->flags & LB_LIMIT_TOTAL)
		build->image->lenient_totals |= build->image->lenient & UINT64_C(1) << index;
	if (limit->rate.kind == RATE_BLOCK && !limit->dry_run && !limit->until &&
	    !customers_count(build->policy, limit))
		build->image->blocking |= UINT64_C(1) << index;
}

static void compile_limits(struct build *build)
{
	const struct limit *sorted[LB_LIMITS];
	size_t count = build->policy->limit_count;

	for (size_t i = 0; i < build->before->limit_count; i++)
		build->cell_taken[build->setting->live->limits[i].cell % LB_CELLS] = true;
	for (size_t i = 0; i < count; i++)
		sorted[i] = &build->policy->limits[i];
	qsort(sorted, count, sizeof(const struct limit *), narrowest_first);
	for (size_t i = 0; i < count; i++)
		compile_limit(build, sorted[i], i);
	build->image->catalog.limit_count = (uint32_t)count;
	matcher_build_limits(sorted, count, &build->image->lists, &build->image->limit_matcher);
	memcpy(build->image->directions, build->image->limit_matcher.directions,
	       sizeof(build->image->directions));
	build->image->fields = build->image->limit_matcher.fields;
	build->image->unsolicited = build->image->limit_matcher.testing[LB_FIELD_STANDING];
	build->image->searched = build->image->limit_matcher.searched;
}

static void compile_allows(const struct policy *policy, struct lb_policy *image)
{
	for (size_t i = 0; i < policy->allow_count; i++)
		allow_format(&policy->allows[i], image->catalog.allows[i]);
	image->catalog.allow_count = (uint32_t)policy->allow_count;
	if (policy->allow_count)
		image->allows |= LB_ALLOWS_RULES;
	if (prefix_census_count(&image->catalog.census[LB_SECTION_ALLOW_REMOTE]))
		image->allows |= LB_ALLOWS_REMOTE;
	if (prefix_census_count(&image->catalog.census[LB_SECTION_ALLOW_LOCAL]))
		image->allows |= LB_ALLOWS_LOCAL;
	matcher_build_allows(policy->allows, policy->allow_count, &image->lists,
			     &image->allow_matcher);
	image->inquiries =
		(image->limit_matcher.fields | image->allow_matcher.fields) & LB_INQUIRED_FIELDS;
	image->inquiries |= image->per_mac ? LB_INQUIRED_MAC : 0;
}

void image_build(const struct policy *policy, const struct image_setting *setting,
		 struct lb_policy *image)
{
	AUTO_POLICY struct policy *before = policy_new();
	struct build build = {policy, setting, before, image, {false}, 0};
	const struct lb_catalog *earlier = setting->carried ?: &setting->live->catalog;

	if (image_read(setting->live, before) < 0)
		before->limit_count = 0;
	(void)member_renames_follow(setting->renames, before);
	image->catalog.next_id = earlier->next_id;
	image->catalog.disk_status = earlier->disk_status;
	image->catalog.baseline =
		setting->reset_counters ? setting->counters->interface : earlier->baseline;
	image->clock_offset = setting->wall_clock - setting->now;
	parents_compile(policy, image);
	if (policy->parents.count && policy->reviewed == policy->new_customers.count)
		image->child_sums = policy->child_sums;
	compile_limits(&build);
	compile_allows(policy, image);
	instances_pick(image, build.pooled);
}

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
