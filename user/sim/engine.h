/* The datapath, compiled for the host and run on ordinary memory. */
#pragma once

#include "bpf/packet.h"
#include "policy/snapshot.h"

/* The datapath's clock must never read less than this. */
#define ENGINE_EPOCH (40 * SECONDS_PER_DAY * NS_PER_SECOND)

struct engine;

struct engine *engine_new(uint32_t flows, uint64_t seed);
void engine_free(struct engine **engine);
#define AUTO_ENGINE CLEANUP(engine_free)

/* Swaps the policy in as a live change would. `wall_clock` is what --until is compared with. */
int engine_load(struct engine *engine, const struct policy *policy, uint64_t now,
		uint64_t wall_clock);

/* A frame that is exempt from all limits comes out with packet->exempt set. */
void engine_parse(const struct lb_frame *frame, struct lb_packet *packet);

struct lb_outcome engine_decide(struct engine *engine, const struct lb_packet *packet,
				uint64_t now);

/* Both steps. */
struct lb_outcome engine_run(struct engine *engine, const struct lb_frame *frame, uint64_t now);

/* One limit's bucket for a packet. */
struct engine_bucket {
	uint64_t identity; /* a hash of the limit and the key */
	struct lb_key key;
	struct lb_terms terms;
	uint64_t level; /* nanoseconds until it is empty */
	uint64_t wait;	/* the same without the packet, if that was poured in */
	uint8_t limit;	/* as in the image and the snapshot */
	bool customer;	/* the terms are those of a --for entry */
};

/* The buckets of the limits that applied to the packet just decided. Returns their number. */
size_t engine_inspect(struct engine *engine, const struct lb_packet *packet,
		      struct engine_bucket buckets[LB_LIMITS]);

int engine_snapshot(struct engine *engine, uint64_t now, struct snapshot *snapshot);
const struct lb_policy *engine_image(const struct engine *engine);
struct table_view engine_table(const struct engine *engine);
