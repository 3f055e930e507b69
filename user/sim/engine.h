/* The datapath, compiled for the host and run on ordinary memory. */
#pragma once

#include "bpf/parse/frame.h"
#include "compile/snapshot.h"
#include "lb_lane.h"

/* The datapath's clock must never read less than this. */
#define ENGINE_EPOCH (40 * SECONDS_PER_DAY * NS_PER_SECOND)

struct engine;
struct host;

struct engine *engine_new(uint32_t flows, uint64_t seed);
void engine_free(struct engine **engine);
#define AUTO_ENGINE CLEANUP(engine_free)

/* Swaps the policy in as a live change would. `wall_clock` is what --until is compared with. */
int engine_load(struct engine *engine, const struct policy *policy, uint64_t now,
		uint64_t wall_clock);

/* The two halves of that. Between them, packets that began under the former policy must end. */
int engine_switch(struct engine *engine, const struct policy *policy, uint64_t now,
		  uint64_t wall_clock);
int engine_settle(struct engine *engine, uint64_t now);

/* A frame that is exempt comes out with packet->exempt set. */
void engine_parse(const struct lb_frame *frame, struct lb_packet *packet);

/* For a packet whose direction is known only once it has been parsed. */
void engine_set_direction(struct lb_frame frame, enum lb_direction direction,
			  struct lb_packet *packet);

/* After that: looks for each --payload of the image in the frame, as the hooks do. */
void engine_try_payloads(const struct lb_policy *image, const struct lb_frame *frame,
			 struct lb_packet *packet);
/* The payload of a parsed packet, given the first `captured` bytes of its frame. */
struct payload engine_payload(const struct lb_packet *packet, const uint8_t *frame,
			      size_t captured);

struct lb_outcome engine_decide(struct engine *engine, const struct lb_packet *packet,
				uint64_t now);

/* The same as another CPU would: `cpu` is a copy of engine_host(), with a clock of its own. */
struct lb_outcome engine_decide_on(const struct engine *engine, struct host *cpu,
				   struct lb_lane *lane, const struct lb_packet *packet);
const struct host *engine_host(const struct engine *engine);

/* In a simulation nobody replies to a SYN cookie. So the connection's next ACK in the capture is
 * taken to bring the cookie back. For such an ACK this returns true, and turns it into the SYN that
 * it proves. Call it before engine_decide(). */
bool engine_look_for_proof(struct engine *engine, struct lb_packet *packet, uint64_t now);
/* After a drop, this counts the answer if there would be one. */
void engine_answer(struct engine *engine, uint64_t now);

/* Parses and decides. */
struct lb_outcome engine_run(struct engine *engine, const struct lb_frame *frame, uint64_t now);

/* One limit's bucket for a packet. */
struct engine_bucket {
	uint64_t identity; /* a hash of the limit and the key */
	struct lb_key key;
	struct lb_step step; /* its terms, its place and the packet's cost */
	uint8_t limit;	     /* as in the image and the snapshot */
};

/* The buckets of the limits that apply to a packet, which it starts to fetch into the cache.
 * Returns their number. */
size_t engine_locate(struct engine *engine, const struct lb_packet *packet, uint64_t now,
		     struct engine_bucket buckets[LB_LIMITS]);

/* Nanoseconds from the packet's arrival until its bucket is empty. */
uint64_t engine_level(struct engine *engine, const struct engine_bucket *located);

int engine_snapshot(struct engine *engine, uint64_t now, struct snapshot *snapshot);
const struct lb_policy *engine_image(const struct engine *engine);
struct table_view engine_table(const struct engine *engine);
