#include "sim/engine.h"

#include "bpf/feature/payload.h"
#include "bpf/parse/tunnel.h"
#include "bpf/proof/answer.h"
#include "bpf/sole.h"
#include "bpf/verdict.h"
#include "compile/addresses/lists.h"
#include "compile/image.h"
#include "compile/sweep.h"
#include "util/error.h"

#include <string.h>
#include <sys/mman.h>

struct engine {
	struct lb_lane lane;
	struct host host;
	uint32_t flows;
	struct lb_policy *image, *former_image;
	char *room_for_sets;
};

/* Lookups land all over the table, so with small pages most of them miss the TLB. */
static void prefer_huge_pages(void *memory, size_t size)
{
	size_t lead = (uintptr_t)memory % (size_t)getpagesize();

	madvise((char *)memory - lead, size + lead, MADV_HUGEPAGE);
}

/* One set to a cache line. aligned_alloc() would need a memset(), which touches every page. */
static void allocate_sets(struct engine *engine)
{
	const size_t line = sizeof(*engine->host.table.sets);
	char *room = allocate(engine->host.table.count + 1, line);

	engine->room_for_sets = room;
	engine->host.table.sets = (void *)(room + line - (uintptr_t)room % line);
	prefer_huge_pages(engine->host.table.sets, engine->host.table.count * line);
}

static uint64_t next_key(uint64_t *seed)
{
	*seed += LB_GOLDEN;
	return bits_stir(bits_stir(bits_stir(*seed))) ^ *seed >> 32;
}

struct engine *engine_new(uint32_t flows, uint64_t seed)
{
	struct engine *engine = allocate_aligned(sizeof(*engine));

	for (size_t i = 0; i < LB_HASH_KEYS; i++)
		engine->host.hashing.keys[i] = next_key(&seed);
	engine->flows = flows;
	table_set_size(&engine->host.hashing, flows);
	engine->image = image_new();
	engine->host.table.count = LB_TOTAL_SETS + engine->host.hashing.sets;
	allocate_sets(engine);
	engine->host.table.records =
		allocate(engine->host.table.count, sizeof(*engine->host.table.records));
	engine->host.table.spills = allocate(1, sizeof(*engine->host.table.spills));
	engine->host.shares = allocate(1, sizeof(*engine->host.shares));
	engine->host.sources = allocate(LB_SOURCE_SETS, sizeof(*engine->host.sources));
	engine->host.profiles = allocate(LB_CELLS, sizeof(*engine->host.profiles));
	engine->host.proofs = allocate(1, sizeof(*engine->host.proofs));
	for (size_t i = 0; i < LB_PROOF_KEYS; i++)
		engine->host.proofs->keys[i] = next_key(&seed);
	engine->host.datagrams = allocate(LB_DATAGRAMS, sizeof(*engine->host.datagrams));
	engine->host.turns = allocate(1, sizeof(*engine->host.turns));
	engine->host.parents = allocate(LB_PARENTS, sizeof(*engine->host.parents));
	engine->host.pages = page_memory_new();
	return engine;
}

void engine_free(struct engine **engine)
{
	if (!*engine)
		return;
	page_memory_free(&(*engine)->host.pages);
	free((*engine)->host.parents);
	free((*engine)->host.turns);
	free((*engine)->host.datagrams);
	free((*engine)->host.proofs);
	free((*engine)->host.profiles);
	free((*engine)->host.sources);
	free((*engine)->host.shares);
	free((*engine)->host.table.spills);
	free((*engine)->host.table.records);
	free((*engine)->room_for_sets);
	free((*engine)->former_image);
	free((*engine)->image);
	free(TAKE(*engine));
}

int engine_switch(struct engine *engine, const struct policy *policy, uint64_t now,
		  uint64_t wall_clock)
{
	CLEANUP(lists_close) struct lists lists = {0};
	AUTO_FREE struct lb_policy *next = image_new();
	const struct image_setting setting = {.live = engine->image,
					      .counters = &engine->host.counters,
					      .now = now,
					      .wall_clock = wall_clock};

	TRY(prefix_table_store(policy->prefixes, &engine->image->prefixes, next,
			       engine->host.pages));
	lists_open(&lists, &engine->image->lists, engine->host.pages);
	TRY(lists_store(&lists, &policy->lists.loads, &next->lists));
	image_build(policy, &setting, next);
	fair_provide(engine->host.profiles, policy, next);
	free(engine->former_image);
	engine->former_image = engine->image;
	sweep_announce(engine->former_image);
	__atomic_store_n(&engine->image, TAKE(next), __ATOMIC_RELEASE);
	return 0;
}

int engine_settle(struct engine *engine, uint64_t now)
{
	engine->host.now = now;
	if (!sweep_is_needed(engine->former_image, engine->image))
		return 0;
	return sweep_table(&engine->host, engine->image, engine->image, false);
}

int engine_load(struct engine *engine, const struct policy *policy, uint64_t now,
		uint64_t wall_clock)
{
	TRY(engine_switch(engine, policy, now, wall_clock));
	return engine_settle(engine, now);
}

LB_INLINE bool frame_read(void *source, __u32 offset, void *to, __u32 size)
{
	const struct lb_frame *frame = source;

	if ((size_t)offset + size > (size_t)(frame->end - frame->data))
		return false;
	memcpy(to, frame->data + offset, size);
	return true;
}

void engine_parse(const struct lb_frame *frame, struct lb_packet *packet)
{
	if (!parse_common(frame, LB_BOTH_FAMILIES, packet)) {
		parse_begin(frame, packet);
		walk_frame(frame_read, (void *)frame, walk_first_header(frame->has_ethernet),
			   frame->has_stripped_vlan, packet);
	}
	parse_size(frame, packet);
	parse_mac(frame, packet);
	if (tunnel_is_possible(packet)) {
		tunnel_add_headers(frame_read, (void *)frame, frame->length, frame->segment_size,
				   packet);
		parse_size(frame, packet);
	}
}

void engine_set_direction(struct lb_frame frame, enum lb_direction direction,
			  struct lb_packet *packet)
{
	packet->direction = frame.direction = (uint8_t)direction;
	parse_mac(&frame, packet);
}

static __u64 try_payload(void *frame, const struct lb_packet *packet,
			 const struct lb_payload_test *test)
{
	return payload_has(frame_read, frame, packet, &test->payload) ? test->rules : 0;
}

void engine_try_payloads(const struct lb_policy *image, const struct lb_frame *frame,
			 struct lb_packet *packet)
{
	if (image->inquiries & LB_FIELD_BIT(PAYLOAD))
		payload_try_all(try_payload, (void *)frame, image, packet);
}

struct payload engine_payload(const struct lb_packet *packet, const uint8_t *frame, size_t captured)
{
	size_t start = MIN(packet->header_bytes, captured), size = payload_size(packet);

	return (struct payload){frame + start, MIN(captured - start, size), size};
}

/* Whether the packet is like those that parse_common() reads. */
static bool is_usual(const struct lb_packet *packet)
{
	return (packet->key.proto == LB_PROTO_TCP || packet->key.proto == LB_PROTO_UDP) &&
	       packet->kind != LB_KIND_FRAGMENT && !packet->is_first_fragment && !packet->unread &&
	       !packet->exempt;
}

static bool is_connected(const struct lb_packet *packet)
{
	return packet->standing == LB_STANDING_CONNECTED;
}

struct lb_outcome engine_decide_on(const struct engine *engine, struct host *cpu,
				   struct lb_lane *lane, const struct lb_packet *packet)
{
	const struct lb_policy *image = __atomic_load_n(&engine->image, __ATOMIC_ACQUIRE);
	struct lb_outcome outcome = {0};

	if (!image->directions[packet->direction])
		return outcome;
	if (is_usual(packet) && packet->segments == 1 &&
	    sole_is_worth_trying(cpu, image, packet->direction)) {
		const struct lb_way way = {LB_SOLE, cpu, image, packet, &outcome, NULL};
		struct lb_sole sole = {0};
		enum lb_sole_verdict verdict = sole_begin(&way, is_connected, &sole);

		if (verdict == LB_SOLE_GOES_ON)
			verdict = sole_finish(&way, &sole);
		if (sole_note(cpu, packet->direction, verdict) != LB_SOLE_HANDED_OVER)
			return outcome;
	}
	lane->packet = *packet;
	lane->outcome.departure = 0;
	verdict_decide(cpu, image, lane, is_usual(packet), (struct lb_asker){0});
	return lane->outcome;
}

struct lb_outcome engine_decide(struct engine *engine, const struct lb_packet *packet, uint64_t now)
{
	engine->host.now = now;
	return engine_decide_on(engine, &engine->host, &engine->lane, packet);
}

bool engine_look_for_proof(struct engine *engine, struct lb_packet *packet, uint64_t now)
{
	struct lb_proofs *proofs = engine->host.proofs;

	engine->lane.asking = 0;
	if (packet->direction != LB_INGRESS || packet->key.proto != LB_PROTO_TCP)
		return false;
	if (packet->kind == LB_KIND_SYN)
		packet->proof = LB_PROOF_BY_COOKIE;
	if (now >= proofs->handshakes_until || !cookie_may_be_in(packet))
		return false;

	uint64_t hash = engine->lane.draft.notes[0] =
		note_hash(proofs, packet, LB_NOTE_OF_COOKIE, 0);
	uint64_t note = note_read(proofs, hash);

	if (!note || (note & LB_NOTE_CHARGED) || note_age(note, now) > LB_SEAL_LIFE)
		return false;
	examine_stand_in_for_syn(packet);
	return true;
}

void engine_answer(struct engine *engine, uint64_t now)
{
	struct lb_proofs *proofs = engine->host.proofs;
	const struct lb_packet *packet = &engine->lane.packet;

	if (!engine->lane.asker || !answer_is_due(engine->image, &engine->lane))
		return;
	answer_count(&engine->host, &engine->lane);
	if (packet->kind != LB_KIND_SYN)
		return;

	uint64_t hash = note_hash(proofs, packet, LB_NOTE_OF_COOKIE, 0);

	note_remove(proofs, hash);
	note_write(note_set(proofs, hash), hash, 0, now, false);
	proofs->handshakes_until = now + LB_SEAL_LIFE;
}

struct lb_outcome engine_run(struct engine *engine, const struct lb_frame *frame, uint64_t now)
{
	struct lb_packet packet;

	engine_parse(frame, &packet);
	engine_try_payloads(engine->image, frame, &packet);
	return engine_decide(engine, &packet, now);
}

/* Inlined, since gcc deletes a call that only prefetches. */
LB_INLINE void prefetch_sets(struct engine *engine, const struct lb_step *step)
{
	const struct lb_far_sets far = key_far_sets(&engine->host.hashing, step);

	__builtin_prefetch(memory_set(&engine->host, step->near));
	__builtin_prefetch(memory_set(&engine->host, far.first));
	__builtin_prefetch(memory_set(&engine->host, far.second));
}

/* False if the limit leaves the packet alone after all. */
static bool locate_bucket(struct engine *engine, const struct lb_packet *packet, uint8_t index,
			  struct engine_bucket *found)
{
	const struct lb_limit *limit = &engine->image->limits[index];
	const struct lb_way way =
		way_in_lane(LB_GENERAL, &engine->host, engine->image, &engine->lane);
	struct lb_step *step = &found->step;

	if (check_locate(&way, limit, step) == LB_STEP_LAPSED)
		return false;
	prefetch_sets(engine, step);
	step->cost = cost_of(&step->terms, cost_units(&step->terms, limit, packet));
	found->identity = step->hash;
	key_cut(&found->key, limit, packet);
	if (limit->flags & LB_LIMIT_PER_MAC)
		key_set_mac(&found->key, limit, packet);
	else if (step->is_customer && step->is_cut)
		key_cut_for_customer(&found->key, limit, packet, step->customer_length);
	found->limit = index;
	return true;
}

size_t engine_locate(struct engine *engine, const struct lb_packet *packet, uint64_t now,
		     struct engine_bucket buckets[LB_LIMITS])
{
	const struct lb_policy *image = engine->image;
	uint64_t limits = match_all(&engine->host, image, &image->limit_matcher, packet);
	size_t count = 0;

	engine->host.now = now;
	engine->lane.packet = *packet;
	clock_read(&engine->host);
	if (packet->exempt)
		limits = every_frame_may_spare(packet)
				 ? 0
				 : every_frame_match(&engine->host, image, &engine->lane.packet);
	if (limits && image->allows && allow_covers(&engine->host, image, &engine->lane))
		return 0;
	for (; limits; limits &= limits - 1) {
		uint8_t index = (uint8_t)__builtin_ctzll(limits);

		if (now >= image->limits[index].deadline)
			continue;
		buckets[count].step.now = now;
		count += locate_bucket(engine, packet, index, &buckets[count]);
	}
	return count;
}

uint64_t engine_level(struct engine *engine, const struct engine_bucket *located)
{
	struct lb_step step = located->step;
	const struct lb_bucket *bucket =
		step_has_bucket(&step) ? table_find(&engine->host, &step) : NULL;

	return bucket ? bucket_level(bucket->word, step.now) : 0;
}

static bool read_parent(void *engine, const struct lb_policy *image, size_t index,
			struct lb_parent_state *state)
{
	*state = *memory_parent(&((struct engine *)engine)->host, &image->parents.items[index]);
	return true;
}

int engine_snapshot(struct engine *engine, uint64_t now, struct snapshot *snapshot)
{
	snapshot_clear(snapshot);
	snapshot->now = now;
	snapshot->hooks[LB_INGRESS] = snapshot->hooks[LB_EGRESS] = HOOK_ATTACHED;
	snapshot->flows = engine->flows;
	snapshot->active = table_count_active(&engine->host.table, now);
	TRY(snapshot_fill(snapshot, engine->image, &engine->host.counters, 1));
	snapshot_add_parents(snapshot, engine->image, read_parent, engine);
	snapshot_add_fair(snapshot, engine->image, engine->host.profiles);
	return 0;
}

const struct lb_policy *engine_image(const struct engine *engine)
{
	return engine->image;
}

const struct host *engine_host(const struct engine *engine)
{
	return &engine->host;
}

struct table_view engine_table(const struct engine *engine)
{
	return engine->host.table;
}
