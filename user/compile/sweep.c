#include "compile/sweep.h"

#include "bpf/check.h"
#include "util/error.h"

#include <string.h>

struct sweep {
	struct host *host;
	const struct lb_policy *image;
	uint64_t changed; /* a bit for each limit whose buckets are to be converted */
	uint64_t from;	  /* a bucket that was empty by then needs nothing */
	struct lb_lane *lane;
};

static size_t limit_count(const struct lb_policy *image)
{
	return MIN(image->catalog.limit_count, LB_LIMITS);
}

/* Returns LB_LIMITS if there is none. */
static size_t index_of(const struct lb_policy *image, uint32_t id)
{
	for (size_t i = 0; i < limit_count(image); i++)
		if (image->limits[i].id == id)
			return i;
	return LB_LIMITS;
}

const struct lb_limit *sweep_find_limit(const struct lb_policy *image, uint32_t id)
{
	size_t index = index_of(image, id);

	return index < LB_LIMITS ? &image->limits[index] : NULL;
}

void sweep_announce(struct lb_policy *outgoing)
{
	for (size_t i = 0; i < limit_count(outgoing); i++)
		__atomic_store_n(&outgoing->limits[i].since, LB_NEVER, __ATOMIC_RELAXED);
}

bool sweep_is_needed(const struct lb_policy *before, const struct lb_policy *live)
{
	for (size_t i = 0; i < limit_count(live); i++)
		if (live->limits[i].since == LB_NEVER)
			return true;
	for (size_t i = 0; i < limit_count(before); i++)
		if (index_of(live, before->limits[i].id) == LB_LIMITS)
			return true;
	return false;
}

/* A bucket's record has its address cut to the scope's length. So the bucket of a /24 is looked up
 * only among customers of /24 or wider. */
static bool find_customer(const struct sweep *sweep, const struct lb_limit *limit, uint8_t section,
			  const struct lb_key *key, struct lb_prefix_search *search)
{
	bool by_source = limit->flags & LB_LIMIT_FOR_SRC;
	const struct lb_prefix_index *index = &sweep->image->prefixes;
	const struct lb_lengths *in_use = &index->lengths[section % LB_SECTIONS][key->family & 1];

	*search = (struct lb_prefix_search){
		.address = by_source ? key->src : key->dst,
		.id = {.used = LB_PART_MAIN, .section = section, .family = key->family},
	};
	for (size_t i = 0; i < MIN(in_use->count, LB_PREFIX_LENGTHS); i++) {
		search->id.length = in_use->lengths[i];
		if (search->id.length <= (by_source ? key->src_length : key->dst_length) &&
		    search->id.length < LB_PREFIX_LENGTHS &&
		    prefix_probe(sweep->host, index, search))
			return true;
	}
	return false;
}

/* The key of a member that has gone now hashes to another place, so its bucket is freed. */
static void locate_member(const struct sweep *sweep, const struct lb_limit *limit,
			  const struct lb_key *key, struct lb_step *step)
{
	const struct lb_member *member =
		memory_member(sweep->host, lb_key_member(key) % LB_MEMBER_SLOTS);

	clock_begin(sweep->host);
	sweep->lane->packet =
		(struct lb_packet){.key = *key, .ifindex = member ? member->ifindex : 0};
	sweep->lane->packet.key.family &= 1;
	memcpy(sweep->lane->packet.mac, lb_key_mac(key), LB_MAC_BYTES);
	member_apply(sweep->host, sweep->image, sweep->lane, limit, step);
}

/* Works out the rate, the burst and the place in the table that a packet with the record's key
 * would get now. */
static void locate(const struct sweep *sweep, const struct lb_limit *limit,
		   const struct lb_key *key, struct lb_step *step)
{
	const uint8_t boosts = (uint8_t)(LB_SECTION_BOOSTS + limit->section);
	struct lb_lane *lane = sweep->lane;

	step->terms = step->now < limit->lease_end ? limit->lease_terms : limit->terms;
	if (limit->flags & LB_PER_NEIGHBOUR) {
		locate_member(sweep, limit, key, step);
		return;
	}
	lane->packet = (struct lb_packet){.key = *key};
	if ((limit->flags & (LB_LIMIT_FOR_SRC | LB_LIMIT_FOR_DST)) &&
	    find_customer(sweep, limit, limit->section, key, &lane->search)) {
		customer_apply(sweep->host, limit, &lane->packet, &lane->search, step);
		lane->customer_group = lane->search.group;
	}
	if ((limit->flags & LB_LIMIT_BOOSTS) &&
	    find_customer(sweep, limit, boosts, key, &lane->search) &&
	    customer_search_boosts(sweep->host, sweep->image, lane, step))
		customer_apply_boost(sweep->host, limit, lane, step);
	if (!step->is_cut)
		check_place(sweep->host, limit, &lane->packet, step);
}

void sweep_locate(struct host *host, const struct lb_policy *image, struct lb_lane *lane,
		  const struct lb_limit *limit, const struct lb_key *key, struct lb_step *step)
{
	locate(&(struct sweep){.host = host, .image = image, .lane = lane}, limit, key, step);
}

static void sweep_bucket(const struct sweep *sweep, uint32_t slot, struct lb_bucket *bucket)
{
	struct lb_step step = {.slot = slot};
	uint64_t word = __atomic_load_n(&bucket->word, __ATOMIC_ACQUIRE);
	union lb_tag tag = {.whole = __atomic_load_n(&bucket->tag.whole, __ATOMIC_ACQUIRE)};

	/* A bucket that has had only one packet has no record of its key. So there is no telling
	 * which customer it belongs to, and it is left for its next packet to convert. */
	if (tag.history == LB_HISTORY_UNNAMED)
		return;

	const struct lb_record record = *record_of(sweep->host, &step);
	size_t index = index_of(sweep->image, record.limit_id);
	const struct lb_limit *limit = &sweep->image->limits[index % LB_LIMITS];

	if (index < LB_LIMITS && !(sweep->changed >> index & 1))
		return;
	step.now = memory_clock(sweep->host);
	if (index < LB_LIMITS)
		locate(sweep, limit, &record.key, &step);
	if (sweep->host->lost_a_page)
		return;
	if (index == LB_LIMITS || !step_has_bucket(&step) || tag.fingerprint != (__u32)step.hash) {
		__sync_bool_compare_and_swap(&bucket->word, word, word & LB_WORD_PHASE);
		return;
	}

	/* A bucket's tag holds its burst only roughly, so a burst that shrank a little goes
	 * unnoticed there, and the level is cut here. If the burst did not shrink, a level above it
	 * is the debt of a super-packet, and must stay. */
	uint64_t full = step.now + step.terms.capacity;
	bool cut = limit->burst_shrank && step.terms.capacity == limit->terms.capacity &&
		   (word & LB_WORD_TIME) > full;

	refresh_bucket(sweep->host, bucket, limit, &step, cut ? full : LB_NEVER);
}

int sweep_table(struct host *host, struct lb_policy *image, struct lb_policy *in_force,
		bool everything)
{
	AUTO_FREE struct lb_lane *lane = allocate_aligned(sizeof(*lane));
	struct sweep sweep = {host, image, 0, memory_clock(host), lane};
	uint64_t now = sweep.from;

	for (size_t i = 0; i < limit_count(image); i++) {
		struct lb_limit *limit = &image->limits[i];

		if (limit->since != LB_NEVER && !everything)
			continue;
		limit->since = MIN(limit->since, now);
		__atomic_store_n(&in_force->limits[i].since, limit->since, __ATOMIC_RELAXED);
		sweep.changed |= UINT64_C(1) << i;
		sweep.from = MIN(sweep.from, limit->since);
	}
	for (uint32_t set = 0; set < host->table.count; set++) {
		for (uint32_t way = 0; way < LB_WAYS; way++) {
			struct lb_bucket *bucket = &host->table.sets[set].ways[way];

			if ((LB_READ(bucket->word) & LB_WORD_TIME) > sweep.from)
				sweep_bucket(&sweep, set * LB_WAYS + way, bucket);
		}
	}
	return host->lost_a_page ? ERROR_FAILED : 0;
}
