/* Any bytes as a frame that a limit wants answered, which fuzzes the readers of DNS and of TCP's
 * options. The inputs are those of fuzz_packet.c. */
#include "fuzz.h"

#include "bpf/proof/answer.h"
#include "compile/host.h"

static struct lb_proofs proofs = {
	.secret = {{1, 2}},
	.keys = {3 * LB_GOLDEN, 5 * LB_GOLDEN, 7, 11, 13 * LB_GOLDEN, 17, 19, 23, 29, 31, 37},
};
static struct host host = {.proofs = &proofs, .now = ENGINE_EPOCH};

LB_INLINE bool read_frame(void *source, __u32 offset, void *to, __u32 size)
{
	const struct lb_frame *frame = source;

	if ((size_t)offset + size > (size_t)(frame->end - frame->data))
		return false;
	memcpy(to, frame->data + offset, size);
	return true;
}

static void offer_cookies(const struct lb_packet *packet)
{
	uint64_t hash = tables_finish(service_sum(&proofs, &packet->key, 0));

	*service_place(&proofs, hash) =
		(struct lb_service){hash, LB_NEVER, 1460, 64240, 7, 1, 1, {}};
}

static void answer(const struct lb_frame *frame, bool with_cookie, struct lb_lane *lane)
{
	*lane = (struct lb_lane){.asker = 1};
	engine_parse(frame, &lane->packet);
	offer_cookies(&lane->packet);
	examine_frame(read_frame, (void *)frame, &host, lane);
	if (lane->packet.proof || dns_may_be_query(&lane->packet))
		answer_frame(read_frame, (void *)frame, &host, lane, with_cookie);
}

static uint32_t sum_of(const uint8_t *bytes, size_t size, uint32_t sum)
{
	for (size_t i = 0; i < size; i++)
		sum += i % 2 ? bytes[i] : (uint32_t)bytes[i] << 8;
	return sum % 0xffff;
}

static void check_checksums(struct lb_lane *lane)
{
	const struct lb_key *key = &lane->packet.key;
	uint32_t sum = key->proto + (uint32_t)lane->draft.transport_bytes;

	sum = sum_of(key->src.bytes, sizeof(key->src),
		     sum_of(key->dst.bytes, sizeof(key->dst), sum));
	assert(!sum_of(draft_transport(&lane->draft), lane->draft.transport_bytes, sum));
	assert(key->family == LB_IPV6 ||
	       !sum_of((uint8_t *)draft_ipv4(&lane->draft), sizeof(struct lb_ipv4), 0));
}

/* The client's ACK must open the cookie, and get back no option that the SYN did not offer. */
static void check_cookie(const struct lb_frame *frame, struct lb_lane *lane)
{
	const struct lb_tcp_header *sent = draft_transport(&lane->draft);
	struct lb_tcp_header syn = {},
			     ack = {.sequence = sent->acknowledged,
				    .acknowledged = LB_SWAP32(LB_SWAP32(sent->sequence) + 1)};
	struct lb_offer offered, given, kept;

	memcpy(&syn, frame->data + lane->draft.header_bytes,
	       lane->packet.header_bytes - lane->draft.header_bytes);
	options_read_each(&syn, &offered);
	options_read(sent, &given);
	ack.words = (uint8_t)((LB_TCP_BYTES +
			       options_write(&ack, &(struct lb_offer){.echo = given.timestamp,
								      .scale = LB_NO_SCALE,
								      .has_timestamp =
									      given.has_timestamp}))
			      << 2);
	assert(cookie_open(&proofs.secret, &lane->packet.key, &ack, &kept, host.now + LB_SECOND));
	assert(kept.has_sack == offered.has_sack && given.has_sack == offered.has_sack);
	assert(kept.has_timestamp == offered.has_timestamp && given.echo == offered.timestamp);
	assert(kept.mss <= MAX(offered.mss, LB_LEAST_MSS_IPV6));
	assert((kept.scale == LB_NO_SCALE) == (given.scale == LB_NO_SCALE));
	if (offered.has_timestamp)
		assert(kept.scale == offered.scale);
	else
		assert(kept.scale == LB_NO_SCALE ||
		       (offered.scale != LB_NO_SCALE && kept.scale <= offered.scale));
	assert(!cookie_open(&proofs.secret, &lane->packet.key, &ack, &kept,
			    host.now + LB_SEAL_LIFE + LB_SECOND) ||
	       !offered.has_timestamp);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct lb_lane lane, second;

	if (size < 2)
		return 0;

	struct lb_frame frame = {data + 2, data + size, (uint32_t)size - 2,
				 .has_ethernet = data[0] & 1};

	answer(&frame, !(data[1] & 1), &lane);
	if (!lane.answer)
		return 0;
	assert(lane.draft.frame_bytes <= frame.length);
	assert(lane.draft.transport_bytes + draft_ip_bytes(&lane.packet) <= lane.packet.length);
	check_checksums(&lane);
	if (lane.answer == LB_ANSWER_COOKIE)
		check_cookie(&frame, &lane);

	/* Another host that gets the answer has nothing to say to it. */
	frame.data = draft_frame(&lane.draft);
	frame.length = lane.draft.frame_bytes;
	frame.end = frame.data + frame.length;
	answer(&frame, true, &second);
	assert(!second.answer && !second.packet.unread);
	assert(!memcmp(&second.packet.key.dst, &lane.packet.key.src, sizeof(union lb_address)));
	assert(second.packet.key.dport == lane.packet.key.sport);
	return 0;
}
